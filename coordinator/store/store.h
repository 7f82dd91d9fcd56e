/* Everything that the coordinator keeps, in SQLite or PostgreSQL alike. Only this folder knows the
 * schema. Every call but the first needs an open transaction, whose end reports any failure: see
 * database.h. Times are seconds of the service clock, which journal.h describes. */
#ifndef KRERUN_COORDINATOR_STORE_STORE_H
#define KRERUN_COORDINATOR_STORE_STORE_H

#include "protocol/checkpoint.h"
#include "protocol/policy.h"
#include "storage/database.h"

/* `location` is a postgresql:// URL or the path of a SQLite file. */
struct database *store_open(const char *location, bool create, struct error *err);
bool store_is_url(const char *location);
/* Copies every row into a store that has none. Each needs a transaction of its own. */
void store_copy(struct database *from, struct database *to);
/* Erases what follows from the entries alone: their tree, the facts, the levels, the open leases.
 */
void store_erase_indexes(struct database *store);

/* ---- The log ---- */

/* The one row that every transaction reads first. */
struct store_head {
    struct tree_head tree;
    uint64_t epoch; /* changes whenever any run's vacancy or any agent's standing may have */
    uint64_t clock_ms;
    uint64_t listens_until; /* after a restore, nothing is logged before this time */
    bool is_halted;         /* there is a checkpoint that the log does not extend */
    bool has_moved;         /* to another database, so that this one is only a copy */
    bool is_migrated;       /* and the root and the levels are yet to be derived */
};
struct store_head store_head(struct database *store);
void store_set_head(struct database *store, const struct store_head *head);

uint64_t store_count_entries(struct database *store);
void store_put_entry(struct database *store, uint64_t index, const struct buffer *entry,
                     const struct digest *topic);
/* Appends the entry's bytes. The index must be in the log. */
void store_log_entry(struct database *store, uint64_t index, struct buffer *out);
/* Calls `take` for each entry from `first` to just before `end`, which must be in the log. */
void store_each_entry(struct database *store, uint64_t first, uint64_t end,
                      void (*take)(void *context, const void *entry, size_t size), void *context);
/* Appends a struct digest for each entry from `first` on: the run or pair that it is about. */
void store_list_topics(struct database *store, uint64_t first, struct buffer *topics);
void store_put_subtree(struct database *store, unsigned height, uint64_t number,
                       const struct digest *hash);
struct digest store_subtree(struct database *store, unsigned height, uint64_t number);
/* Appends the hashes of so many subtrees in a row, which must be in the log. */
void store_list_subtrees(struct database *store, unsigned height, uint64_t first, uint64_t count,
                         struct buffer *hashes);

/* Checkpoints that the log's key signed, and that the log does not extend. */
void store_add_alarm(struct database *store, const struct tree_head *head,
                     const struct buffer *note);
/* Appends a struct tree_head for each, the largest first. */
void store_list_alarms(struct database *store, struct buffer *heads);
void store_alarm_note(struct database *store, const struct tree_head *head, struct buffer *note);
void store_remove_alarm(struct database *store, const struct tree_head *head);

/* The JSON of a struct note_text, by its note's entry. */
void store_put_note_text(struct database *store, uint64_t entry, const struct buffer *json);
bool store_note_text(struct database *store, uint64_t entry, struct buffer *json);
void store_erase_note_text(struct database *store, uint64_t entry);

/* ---- Each logged run's level, so that a list of them derives nothing ---- */

struct level_row {
    struct headline headline;
    uint64_t claimed_at;
    struct public_key publisher;
    bool is_confirmed;
};
/* What a list of runs can be narrowed by, besides the level. */
enum facet { FACET_OPERATION, FACET_GPU, FACET_SOURCE, FACET_COUNT };
void store_put_level(struct database *store, const struct level_row *row,
                     const char *const facets[FACET_COUNT]);
bool store_find_level(struct database *store, const struct digest *run, struct level_row *row);
/* Appends a struct level_row for up to `most` runs that were claimed after that entry, in order. */
void store_list_levels(struct database *store, uint64_t after, size_t most, struct buffer *levels);
/* These append a struct digest for each run. The first stops at two. */
void store_list_runs_between(struct database *store, const struct digest ends[2],
                             struct buffer *runs);
void store_list_runs_of(struct database *store, const struct public_key *publisher,
                        struct buffer *runs);
void store_list_latest_confirmed(struct database *store, size_t most, struct buffer *runs);

/* Any run, logged or only imported. Its texts last until `take` returns. */
struct directory_row {
    struct digest run;
    enum level level;
    bool is_disputed;
    const char *facets[FACET_COUNT];
    const char *title, *listed_words, *index_id; /* each may be empty */
};
/* The logged runs, the latest first, and then the others by operation and GPU. */
void store_each_run(struct database *store,
                    void (*take)(void *context, const struct directory_row *row), void *context);

/* ---- Each key's verdicts on each of its GPUs ---- */

struct card {
    struct public_key agent;
    struct digest gpu;
    uint64_t passes, failures, latest_entry;
};
/* Adds the card's counts to those that are stored. */
void store_credit_card(struct database *store, const struct card *card);
void store_erase_cards_of(struct database *store, const struct public_key *agent);
void store_erase_cards(struct database *store);
uint64_t store_count_cards(struct database *store);
/* Appends a struct card for each, those with the most verdicts first. */
void store_list_cards(struct database *store, uint64_t skipped, size_t most, struct buffer *cards);

/* ---- Blobs, kept in pieces so that none has to be in memory whole ---- */

#define BLOB_PIECE_BYTES KIB(256)
void store_blob_begin(struct database *store, const struct blob *blob, uint64_t now);
void store_blob_put_piece(struct database *store, const struct digest *digest, uint64_t number,
                          const struct buffer *piece);
/* 0 if there is no such blob. With `admitted_only`, one that no admitted bundle holds is absent. */
uint64_t store_blob_size(struct database *store, const struct digest *digest, bool admitted_only);
bool store_blob_piece(struct database *store, const struct digest *digest, uint64_t number,
                      struct buffer *out);
/* False for one that the log names, but that was lost with an earlier database. */
bool store_blob_has_pieces(struct database *store, const struct digest *digest);
void store_blob_put_whole(struct database *store, const struct digest *digest,
                          const struct buffer *data, uint64_t now);
void store_blob_read(struct database *store, const struct digest *digest, struct buffer *out);
void store_blob_admit(struct database *store, const struct digest *digest, bool is_manifest);
void store_blob_drop_unadmitted(struct database *store, uint64_t uploaded_before);
uint64_t store_unadmitted_bytes(struct database *store);
/* These are of the admitted bundles and of operations' references. The second appends digests. */
bool store_has_manifest(struct database *store, const struct digest *digest);
void store_list_manifests(struct database *store, struct buffer *digests);

/* ---- The queue of runs and pairs, both called `run` here, and the leases ---- */

/* With a zero requester it is the policy that wants a rerun, which nobody can cancel. */
struct queued_request {
    struct public_key requester;
    uint64_t entry, expires_at;
};
void store_enqueue(struct database *store, const struct digest *run,
                   const struct queued_request *request);
void store_put_request_in_lane(struct database *store, const struct digest *run,
                               const struct public_key *requester, const struct digest *lane);
/* Appends a struct queued_request for each that has not expired. One that was put in a lane has
 * that for its requester. */
void store_list_requests(struct database *store, const struct digest *run, uint64_t now,
                         struct buffer *requests);
/* These two are of one key's request, or with NULL of every key's. */
uint64_t store_count_requests(struct database *store, const struct digest *run,
                              const struct public_key *requester);
void store_cancel_requests(struct database *store, const struct digest *run,
                           const struct public_key *requester);
void store_dequeue(struct database *store, const struct digest *run);
void store_dequeue_requester(struct database *store, const struct public_key *requester);
/* These append a struct digest for each run. */
void store_drop_expired_requests(struct database *store, uint64_t now, struct buffer *runs);
void store_list_queue(struct database *store, struct buffer *runs);

/* Leases that are neither answered nor closed. An agent has at most one. */
struct open_lease {
    struct digest id;
    struct public_key agent;
    uint64_t entry, deadline, heard_at;
    char progress[128];
};
void store_add_open_lease(struct database *store, const struct open_lease *lease);
void store_remove_open_lease(struct database *store, const struct digest *id);
bool store_find_open_lease(struct database *store, const struct public_key *agent,
                           struct open_lease *lease);
uint64_t store_count_open_leases(struct database *store);
void store_hear_lease(struct database *store, const struct public_key *agent, const char *progress,
                      uint64_t now);
/* Appends up to `most` that are past their deadline, or were last heard of before that time. */
void store_list_lapsed_leases(struct database *store, uint64_t now, uint64_t heard_before,
                              size_t most, struct buffer *leases);

/* ---- Agents, other keys, and how they have behaved ---- */

/* False if another agent has that CURVE key. */
bool store_enrol(struct database *store, const struct public_key *agent,
                 const struct public_key *curve_key, uint64_t signed_at);
bool store_find_agent(struct database *store, const struct public_key *curve_key,
                      struct public_key *agent);

struct agent_record {
    struct public_key agent;
    uint64_t failures; /* in a row, each on another run than the last */
    uint64_t rests_until;
    struct digest last_failed;
};
/* Zero but for the key, if the agent is not enrolled. */
struct agent_record store_agent_record(struct database *store, const struct public_key *agent);
void store_put_agent_record(struct database *store, const struct agent_record *record);
void store_forgive_agent(struct database *store, const struct public_key *agent);
void store_list_resting_agents(struct database *store, uint64_t now, struct buffer *records);

/* All that decides whether an idle agent can be given a job, in one query. */
struct agent_standing {
    bool is_banned;
    uint64_t rests_until;
    uint64_t lease_entry; /* 0 if it holds none */
};
struct agent_standing store_agent_standing(struct database *store, const struct public_key *agent);

struct bundle_record {
    struct digest bundle;
    uint64_t faults; /* in a row, on trusted runners */
    struct public_key first_witness;
    bool is_quarantined;
};
struct bundle_record store_bundle_record(struct database *store, const struct digest *bundle);
void store_put_bundle_record(struct database *store, const struct bundle_record *record);
void store_forgive_bundle(struct database *store, const struct digest *bundle,
                          bool even_if_quarantined);
void store_list_quarantined(struct database *store, struct buffer *records);

struct ban {
    struct public_key key;
    char reason[REASON_SIZE];
};
void store_put_ban(struct database *store, const struct ban *ban);
bool store_find_ban(struct database *store, const struct public_key *key, struct ban *ban);
void store_remove_ban(struct database *store, const struct public_key *key);
void store_list_bans(struct database *store, struct buffer *bans);

/* When what has been charged to an account will have been paid off, in milliseconds; or 0. */
uint64_t store_debt(struct database *store, const struct digest *account);
void store_set_debt(struct database *store, const struct digest *account, uint64_t clear_at_ms);
void store_drop_paid_debts(struct database *store, uint64_t now_ms);
/* As JSON. False if the operator has set none. */
bool store_quotas(struct database *store, struct buffer *json);
void store_set_quotas(struct database *store, const struct buffer *json);

/* ---- What each coordinator tells the others of its agents ---- */

void store_put_census(struct database *store, const struct digest *coordinator,
                      const struct buffer *census, uint64_t revision, uint64_t now);
/* False if its census has been dropped meanwhile. */
bool store_renew_census(struct database *store, const struct digest *coordinator, uint64_t now);
void store_remove_census(struct database *store, const struct digest *coordinator,
                         uint64_t and_heard_before);
/* These are of all but that coordinator. The first changes whenever the second would. */
struct digest store_census_stamp(struct database *store, const struct digest *coordinator);
void store_read_censuses(struct database *store, const struct digest *coordinator,
                         struct buffer *joined);

#endif
