/* DSSE v1 envelopes that carry an in-toto statement under exactly one Ed25519 signature. */
#ifndef KRERUN_KEYS_ENVELOPE_H
#define KRERUN_KEYS_ENVELOPE_H

#include "base/json.h"
#include "keys/key.h"

#define ENVELOPE_PAYLOAD_TYPE "application/vnd.in-toto+json"

struct envelope {
    struct buffer payload;
    struct public_key signer;
    uint8_t signature[SIGNATURE_SIZE];
};

/* Signs the payload that the caller has put in the envelope. */
void envelope_sign(struct envelope *envelope, const struct secret_key *key);
/* Succeeds only if the signature verifies under the key that `keyid` names. */
bool envelope_open(json_t *json, struct envelope *envelope, struct error *err);
/* Appends the envelope's RFC 8785 form: the one spelling that enters a log. */
void envelope_encode(const struct envelope *envelope, struct buffer *out);
/* True only for the very bytes that envelope_encode writes, with a signature that verifies. A log's
 * entries are such, and an audit is spared parsing them as JSON. */
bool envelope_open_canonical(const char *text, size_t size, struct envelope *envelope);
void envelope_free(struct envelope *envelope);

#endif
