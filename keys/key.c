#include "keys/key.h"

#include <assert.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#include "base/encoding.h"

struct secret_key {
    uint8_t secret[crypto_sign_SECRETKEYBYTES]; /* begins with the seed or the scalar */
    struct public_key public_key;
    enum key_type type;
};

struct secret_key *key_from_seed(enum key_type type, const uint8_t seed[KEY_SIZE]) {
    struct secret_key *key = sodium_malloc(sizeof *key);
    if (!key) abort();
    key->type = type;
    if (type == KEY_SIGNING) {
        crypto_sign_seed_keypair(key->public_key.bytes, key->secret, seed);
    } else {
        memcpy(key->secret, seed, KEY_SIZE);
        crypto_scalarmult_base(key->public_key.bytes, key->secret);
    }
    return key;
}

struct secret_key *key_generate(enum key_type type) {
    uint8_t seed[KEY_SIZE];
    randombytes_buf(seed, sizeof seed);
    struct secret_key *key = key_from_seed(type, seed);
    sodium_memzero(seed, sizeof seed);
    return key;
}

void key_free(struct secret_key **key) {
    sodium_free(*key);
    *key = NULL;
}

enum key_type key_type_of(const struct secret_key *key) {
    return key->type;
}

const struct public_key *key_public(const struct secret_key *key) {
    return &key->public_key;
}

const uint8_t *key_secret_bytes(const struct secret_key *key) {
    return key->secret;
}

void key_sign(const struct secret_key *key, const void *message, size_t size,
              uint8_t signature[SIGNATURE_SIZE]) {
    assert(key->type == KEY_SIGNING);
    crypto_sign_detached(signature, NULL, message, size, key->secret);
}

bool key_verify(const struct public_key *key, const void *message, size_t size,
                const uint8_t signature[SIGNATURE_SIZE]) {
    return crypto_sign_verify_detached(signature, message, size, key->bytes) == 0;
}

bool public_key_equal(const struct public_key *a, const struct public_key *b) {
    return memcmp(a->bytes, b->bytes, KEY_SIZE) == 0;
}

struct label public_key_text(const struct public_key *key) {
    struct label label;
    hex_encode(label.text, key->bytes, KEY_SIZE);
    return label;
}

struct label public_key_short(const struct public_key *key) {
    struct label label;
    hex_encode(label.text, key->bytes, 6);
    return label;
}

bool public_key_parse(const char *text, struct public_key *key, struct error *err) {
    size_t decoded = 0;
    if (sodium_hex2bin(key->bytes, KEY_SIZE, text, strlen(text), NULL, &decoded, NULL) == 0 &&
        decoded == KEY_SIZE && crypto_core_ed25519_is_valid_point(key->bytes))
        return true;
    /* The text is not repeated, in case somebody pasted a secret key. */
    return FAIL(err, ERR_USAGE,
                "Use the 64 hex digits that `krerun-agent join` or `krerun keygen` printed.", "%s",
                strlen(text) == 2 * (size_t)KEY_SIZE ? "that is not an Ed25519 public key"
                                                     : "a public key has exactly 64 hex digits");
}
