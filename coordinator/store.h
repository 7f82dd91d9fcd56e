/* Everything that the coordinator keeps. Only this and index_store.h know the schema. Every call
 * needs an open transaction, whose end reports any failure: see database.h. */
#ifndef KRERUN_COORDINATOR_STORE_H
#define KRERUN_COORDINATOR_STORE_H

#include "protocol/facts.h"
#include "protocol/merkle.h"
#include "storage/database.h"

struct database *store_open(const char *path, bool create, struct error *err);

/* The log. */
uint64_t store_log_size(struct database *store);
void store_log_append(struct database *store, const struct buffer *entry);
/* Appends the entry's bytes. The index must be in the log. */
void store_log_entry(struct database *store, uint64_t index, struct buffer *out);
struct merkle_source store_log_tree(struct database *store);
void store_set_checkpoint(struct database *store, const struct buffer *note);
void store_checkpoint(struct database *store, struct buffer *note);

/* Blobs are kept in pieces, so that none has to be in memory whole. */
#define BLOB_PIECE_BYTES KIB(256)
void store_blob_begin(struct database *store, const struct blob *blob, uint64_t now);
void store_blob_put_piece(struct database *store, const struct digest *digest, uint64_t number,
                          const struct buffer *piece);
/* 0 if there is no such blob. With `admitted_only`, one that no admitted bundle holds is absent. */
uint64_t store_blob_size(struct database *store, const struct digest *digest, bool admitted_only);
bool store_blob_piece(struct database *store, const struct digest *digest, uint64_t number,
                      struct buffer *out);
void store_blob_read(struct database *store, const struct digest *digest, struct buffer *out);
void store_blob_admit(struct database *store, const struct digest *digest, bool is_manifest);
void store_blob_drop_unadmitted(struct database *store, uint64_t uploaded_before);
uint64_t store_unadmitted_bytes(struct database *store);
/* These are of the admitted bundles and of operations' references. The second appends digests. */
bool store_has_manifest(struct database *store, const struct digest *digest);
void store_list_manifests(struct database *store, struct buffer *digests);

/* Enrolled agents. False if another agent has that CURVE key. */
bool store_enrol(struct database *store, const struct public_key *agent,
                 const struct public_key *curve_key, uint64_t signed_at);
bool store_find_agent(struct database *store, const struct public_key *curve_key,
                      struct public_key *agent);

/* Runs and pairs, both called `run` here, that want reruns, oldest request first. Without a
 * requester it is the policy that wants one, which nobody can cancel. */
void store_enqueue(struct database *store, const struct digest *run,
                   const struct public_key *requester, uint64_t entry, uint64_t expires_at);
/* These two are of one key's request, or with NULL of every key's. */
uint64_t store_count_requests(struct database *store, const struct digest *run,
                              const struct public_key *requester);
void store_cancel_requests(struct database *store, const struct digest *run,
                           const struct public_key *requester);
/* In Unix seconds; 0 if the run is not queued. */
uint64_t store_queue_expiry(struct database *store, const struct digest *run);
void store_dequeue(struct database *store, const struct digest *run);
void store_drop_expired_requests(struct database *store, uint64_t now);
/* From 1; 0 if the run is not queued. */
uint64_t store_queue_position(struct database *store, const struct digest *run);
/* Appends a struct digest for each. */
void store_list_queue(struct database *store, struct buffer *runs);

/* The JSON of a struct note_text, by its note's entry. */
void store_put_note_text(struct database *store, uint64_t entry, const struct buffer *json);
bool store_note_text(struct database *store, uint64_t entry, struct buffer *json);
void store_erase_note_text(struct database *store, uint64_t entry);

/* Leases that are neither answered nor closed. An agent has at most one. */
struct open_lease {
    struct digest id;
    struct public_key agent;
    uint64_t entry, deadline;
};
void store_add_open_lease(struct database *store, const struct open_lease *lease);
void store_remove_open_lease(struct database *store, const struct digest *id);
bool store_find_open_lease(struct database *store, const struct public_key *agent,
                           struct open_lease *lease);
void store_list_open_leases(struct database *store, struct buffer *leases);

#endif
