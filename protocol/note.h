/* A remark on a run, which never changes its level. The log holds only a digest of the text, so
 * that the text can be taken down without breaking the log. */
#ifndef KRERUN_PROTOCOL_NOTE_H
#define KRERUN_PROTOCOL_NOTE_H

#include "base/digest.h"
#include "base/record.h"

/* KernelIndex's limit. */
#define NOTE_MAX_CHARACTERS 2000

/* KernelIndex's types. */
enum note_type {
    NOTE_ENVIRONMENT,
    NOTE_REPRODUCED,
    NOTE_COULD_NOT_REPRODUCE,
    NOTE_REGRESSION_OBSERVED
};
extern const char *const note_type_names[];

struct note {
    enum note_type type;
    struct digest text;
};
extern const struct field note_fields[];

/* The salt goes with the text, so a short text cannot be guessed from the log once it is gone. */
struct note_text {
    struct digest salt;
    char text[4 * NOTE_MAX_CHARACTERS + 1];
};
extern const struct field note_text_fields[];

/* Checks the text's length and characters, and copies it. */
bool note_text_set(struct note_text *note, const char *text, struct error *err);
struct digest note_text_digest(const struct note_text *note);

#endif
