/* A log's signed head (https://c2sp.org/tlog-checkpoint), and the proof that an entry lies under
 * one (https://c2sp.org/tlog-proof), which is the receipt that a coordinator gives. */
#ifndef KRERUN_PROTOCOL_CHECKPOINT_H
#define KRERUN_PROTOCOL_CHECKPOINT_H

#include "keys/signed_note.h"
#include "protocol/merkle.h"

/* Room for witnesses' cosignatures. */
#define CHECKPOINT_LIMIT KIB(96)
#define LOG_PROOF_HEADER "c2sp.org/tlog-proof@v1\n"

/* The origin line is the key's name. Replaces the contents of `out`. */
void checkpoint_sign(const struct tree_head *head, const struct verifier_key *identity,
                     const struct secret_key *key, struct buffer *out);
bool checkpoint_open(const char *note, size_t size, const struct verifier_key *key,
                     struct tree_head *head, struct error *err);

struct log_proof {
    uint64_t index;
    struct merkle_proof path;
    struct tree_head head;
};

void log_proof_append(struct buffer *out, uint64_t index, const struct merkle_proof *path,
                      const struct buffer *checkpoint);
/* Checks the signature of the proof's checkpoint, but not what it includes. */
bool log_proof_open(const char *text, const struct verifier_key *key, struct log_proof *proof,
                    struct error *err);
/* Checks that `entry` is in the log that `key` signs. */
bool log_proof_check(const char *text, const struct verifier_key *key, const struct buffer *entry,
                     struct log_proof *proof, struct error *err);

#endif
