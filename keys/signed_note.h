/* Signed notes and their verifier keys, as in https://c2sp.org/signed-note. */
#ifndef KRERUN_KEYS_SIGNED_NOTE_H
#define KRERUN_KEYS_SIGNED_NOTE_H

#include "base/record.h"
#include "keys/key.h"

#define NOTE_NAME_SIZE 128

struct verifier_key {
    char name[NOTE_NAME_SIZE];
    struct public_key key;
};

/* "name+hash+base64" */
struct verifier_key_text {
    char text[NOTE_NAME_SIZE + 56];
};

extern const struct field_type verifier_key_field;

bool verifier_key_make(const char *name, const struct public_key *key, struct verifier_key *out,
                       struct error *err);
bool verifier_key_parse(const char *text, struct verifier_key *out, struct error *err);
/* Reads what a user gave for --log-key: the key itself, or the path of a file that holds it. */
bool verifier_key_from_argument(const char *argument, struct verifier_key *out, struct error *err);
struct verifier_key_text verifier_key_format(const struct verifier_key *key);
bool verifier_key_equal(const struct verifier_key *a, const struct verifier_key *b);

/* Appends a blank line and a signature line to `note`, whose text ends with a newline. */
void signed_note_sign(struct buffer *note, const struct verifier_key *identity,
                      const struct secret_key *key);
/* Checks the signature of `key`, ignoring those of others, and gives the length of the text. */
bool signed_note_open(const char *note, size_t size, const struct verifier_key *key,
                      size_t *text_size, struct error *err);

#endif
