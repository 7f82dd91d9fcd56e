/* A coordinator's folder, opened: its keys, its store, and the one way into its log. A statement,
 * what it establishes and the checkpoint over it are committed together or not at all. */
#ifndef KRERUN_COORDINATOR_JOURNAL_H
#define KRERUN_COORDINATOR_JOURNAL_H

#include "base/files.h"
#include "coordinator/store.h"

#define DATABASE_NAME "coordinator.sqlite"
#define OPERATOR_KEY_NAME "operator.key"
#define COORDINATOR_KEY_NAME "coordinator.key"
#define LOG_KEY_NAME "log.key"
#define CURVE_KEY_NAME "curve.key"
#define VERIFIER_KEY_NAME "log.vkey"

struct journal {
    struct path folder;
    struct database *store;
    struct fact_storage facts;
    struct network network;
    struct secret_key *coordinator_key, *log_key;
    bool refuses_nvidia_code;
    bool has_grown; /* in the open transaction */
};

/* The file of the CURVE key that the operator logged at an entry, or for 0 of the first one. */
struct path journal_curve_key_path(const struct journal *journal,
                                   const struct curve_key_fact *logged);

/* Fills a zeroed value, which needs journal_close whether or not this succeeds. */
bool journal_open(struct journal *journal, const char *folder, struct error *err);
void journal_close(struct journal *journal);

void journal_begin(struct journal *journal, enum access access);
/* Commits if `ok`, and otherwise rolls back. Returns `ok`, unless the store failed: that error then
 * replaces the caller's, which may only have been its symptom. */
bool journal_end(struct journal *journal, bool ok, struct error *err);

/* Appends a statement if the ledger's rules allow it. */
bool journal_append(struct journal *journal, const struct statement *statement, uint64_t *index,
                    struct error *err);
/* Dates a draft, signs it for this network and appends it. `statement` needs statement_free. */
bool journal_sign_and_append(struct journal *journal, struct draft draft,
                             const struct secret_key *key, struct statement *statement,
                             uint64_t *index, struct error *err);
/* Appends the tlog-proof of an entry. Only after journal_end may it be shown to anyone. */
void journal_prove(struct journal *journal, uint64_t index, struct buffer *proof);

#endif
