/* Ed25519 keys for signing and X25519 keys for ZeroMQ's CURVE. One key never serves as both. */
#ifndef KRERUN_KEYS_KEY_H
#define KRERUN_KEYS_KEY_H

#include "base/error.h"
#include "base/text.h"

#define KEY_SIZE 32
#define SIGNATURE_SIZE 64

enum key_type { KEY_SIGNING, KEY_CURVE };

struct public_key {
    uint8_t bytes[KEY_SIZE];
};

/* Lives in guarded memory that is wiped when it is freed. */
struct secret_key;

struct secret_key *key_generate(enum key_type type);
struct secret_key *key_from_seed(enum key_type type, const uint8_t seed[KEY_SIZE]);
/* Accepts NULL, and clears the pointer. For SCOPED. */
void key_free(struct secret_key **key);

enum key_type key_type_of(const struct secret_key *key);
const struct public_key *key_public(const struct secret_key *key);
/* The Ed25519 seed or the X25519 scalar. For key files and libzmq; never print it. */
const uint8_t *key_secret_bytes(const struct secret_key *key);

void key_sign(const struct secret_key *key, const void *message, size_t size,
              uint8_t signature[SIGNATURE_SIZE]);
bool key_verify(const struct public_key *key, const void *message, size_t size,
                const uint8_t signature[SIGNATURE_SIZE]);

bool public_key_equal(const struct public_key *a, const struct public_key *b);
struct label public_key_text(const struct public_key *key);  /* 64 hex digits */
struct label public_key_short(const struct public_key *key); /* the first 12, for people */
/* Reads a signing key as a person types it, in either case. */
bool public_key_parse(const char *text, struct public_key *key, struct error *err);

#endif
