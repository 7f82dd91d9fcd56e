#include "base/digest.h"

#include <sodium.h>
#include <string.h>

#include "base/encoding.h"

struct digest digest_of(const void *data, size_t size) {
    struct digest digest;
    crypto_hash_sha256(digest.bytes, size ? data : "", size);
    return digest;
}

struct digest digest_of_text(const char *text) {
    return digest_of(text, strlen(text));
}

struct digest digest_derive(const char *purpose, const void *data, size_t size) {
    struct digest digest;
    crypto_hash_sha256_state state;
    crypto_hash_sha256_init(&state);
    crypto_hash_sha256_update(&state, (const uint8_t *)purpose, strlen(purpose) + 1);
    crypto_hash_sha256_update(&state, data, size);
    crypto_hash_sha256_final(&state, digest.bytes);
    return digest;
}

struct digest digest_random(void) {
    struct digest digest;
    randombytes_buf(digest.bytes, sizeof digest.bytes);
    return digest;
}

bool digest_equal(const struct digest *a, const struct digest *b) {
    return memcmp(a->bytes, b->bytes, DIGEST_SIZE) == 0;
}

bool digest_is_zero(const struct digest *digest) {
    return digest_equal(digest, &(struct digest){0});
}

struct label digest_hex(const struct digest *digest) {
    struct label label;
    hex_encode(label.text, digest->bytes, DIGEST_SIZE);
    return label;
}

struct label digest_text(const struct digest *digest) {
    struct label label;
    TEXT_FORMAT(label.text, DIGEST_PREFIX "%s", digest_hex(digest).text);
    return label;
}

struct label digest_short(const struct digest *digest) {
    struct label label;
    hex_encode(label.text, digest->bytes, 6);
    return label;
}

bool digest_parse(const char *text, struct digest *digest) {
    if (!text || !text_starts_with(text, DIGEST_PREFIX)) return false;
    text += strlen(DIGEST_PREFIX);
    return hex_decode(text, strlen(text), digest->bytes, DIGEST_SIZE);
}
