#include "keys/envelope.h"

#include <string.h>

#include "base/encoding.h"

#define NOT_AN_ENVELOPE(err, reason)                                                               \
    FAIL(err, ERR_MALFORMED, "Check that this is a statement that krerun signed.",                 \
         "not a signed statement: %s", reason)

/* DSSE's pre-authentication encoding, which binds the payload's type into what is signed. */
static void append_signed_bytes(struct buffer *out, const struct buffer *payload) {
    buffer_format(out, "DSSEv1 %zu %s %zu ", strlen(ENVELOPE_PAYLOAD_TYPE), ENVELOPE_PAYLOAD_TYPE,
                  payload->size);
    buffer_append(out, payload->data, payload->size);
}

void envelope_sign(struct envelope *envelope, const struct secret_key *key) {
    buffer_scoped message = {0};
    append_signed_bytes(&message, &envelope->payload);
    key_sign(key, message.data, message.size, envelope->signature);
    envelope->signer = *key_public(key);
}

static bool decode_member(const json_t *object, const char *key, struct buffer *out) {
    const char *text = json_text_at(object, key);
    return text[0] && base64_decode_any(text, strlen(text), out);
}

static bool verify(const struct envelope *envelope, struct error *err) {
    buffer_scoped message = {0};
    append_signed_bytes(&message, &envelope->payload);
    return key_verify(&envelope->signer, message.data, message.size, envelope->signature) ||
           FAIL(err, ERR_FALSE, "It was changed after it was signed; do not trust it.",
                "the signature of key %s does not verify",
                public_key_short(&envelope->signer).text);
}

bool envelope_open(json_t *json, struct envelope *envelope, struct error *err) {
    if (!text_equal(json_text_at(json, "payloadType"), ENVELOPE_PAYLOAD_TYPE))
        return NOT_AN_ENVELOPE(err, "its payloadType is not " ENVELOPE_PAYLOAD_TYPE);
    if (!decode_member(json, "payload", &envelope->payload))
        return NOT_AN_ENVELOPE(err, "its payload is not base64");
    json_t *signatures = json_object_get(json, "signatures");
    if (json_array_size(signatures) != 1)
        return NOT_AN_ENVELOPE(err, "it does not have exactly one signature");
    json_t *entry = json_array_get(signatures, 0);
    const char *key_id = json_text_at(entry, "keyid");
    if (!hex_decode(key_id, strlen(key_id), envelope->signer.bytes, KEY_SIZE))
        return NOT_AN_ENVELOPE(err, "its keyid is not 64 lower-case hex digits");
    buffer_scoped signature = {0};
    if (!decode_member(entry, "sig", &signature) || signature.size != SIGNATURE_SIZE)
        return NOT_AN_ENVELOPE(err, "its sig is not 64 bytes of base64");
    memcpy(envelope->signature, signature.data, SIGNATURE_SIZE);
    return verify(envelope, err);
}

/* The canonical form is these, around the payload, the key and the signature. */
#define BEFORE_PAYLOAD "{\"payload\":\""
#define BEFORE_KEY "\",\"payloadType\":\"" ENVELOPE_PAYLOAD_TYPE "\",\"signatures\":[{\"keyid\":\""
#define BEFORE_SIGNATURE "\",\"sig\":\""
#define AFTER_SIGNATURE "\"}]}"
#define KEY_DIGITS ((size_t)2 * KEY_SIZE)
#define SIGNATURE_DIGITS ((size_t)(SIGNATURE_SIZE + 2) / 3 * 4)

void envelope_encode(const struct envelope *envelope, struct buffer *out) {
    buffer_append_text(out, BEFORE_PAYLOAD);
    base64_append(out, envelope->payload.data, envelope->payload.size);
    buffer_format(out, BEFORE_KEY "%s" BEFORE_SIGNATURE, public_key_text(&envelope->signer).text);
    base64_append(out, envelope->signature, SIGNATURE_SIZE);
    buffer_append_text(out, AFTER_SIGNATURE);
}

static bool ends_with(const char *end, const char *expected) {
    return memcmp(end - strlen(expected), expected, strlen(expected)) == 0;
}

bool envelope_open_canonical(const char *text, size_t size, struct envelope *envelope) {
    size_t frame = strlen(BEFORE_PAYLOAD BEFORE_KEY BEFORE_SIGNATURE AFTER_SIGNATURE) + KEY_DIGITS +
                   SIGNATURE_DIGITS;
    if (size <= frame) return false;
    const char *payload = text + strlen(BEFORE_PAYLOAD);
    const char *key = payload + (size - frame) + strlen(BEFORE_KEY);
    const char *signature = key + KEY_DIGITS + strlen(BEFORE_SIGNATURE);
    struct error ignored;
    return ends_with(payload, BEFORE_PAYLOAD) && ends_with(key, BEFORE_KEY) &&
           ends_with(signature, BEFORE_SIGNATURE) && ends_with(text + size, AFTER_SIGNATURE) &&
           base64_decode(payload, size - frame, &envelope->payload) &&
           hex_decode(key, KEY_DIGITS, envelope->signer.bytes, KEY_SIZE) &&
           base64_decode_exact(signature, SIGNATURE_DIGITS, envelope->signature, SIGNATURE_SIZE) &&
           verify(envelope, &ignored);
}

void envelope_free(struct envelope *envelope) {
    buffer_free(&envelope->payload);
}
