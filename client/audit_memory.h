/* What audits of one log have proved so far: its checkpoint then, its facts and what was found. The
 * facts are on disk, so an audit's memory does not grow with the log. */
#ifndef KRERUN_CLIENT_AUDIT_MEMORY_H
#define KRERUN_CLIENT_AUDIT_MEMORY_H

#include "base/files.h"
#include "protocol/checkpoint.h"
#include "storage/facts_database.h"

/* A zeroed value can be closed. */
struct audit_memory {
    struct database *store;
    struct path stem; /* of its files; empty if it is temporary */
    struct verifier_key log_key;
    struct digest program; /* of this executable */
    /* After audit_memory_recall: */
    struct buffer checkpoint;
    struct tree_head head; /* of size 0 before the first audit */
    json_t *findings;      /* NULL if the entries must be read from the start */
};

/* Without a state folder, nothing outlasts the process. */
bool audit_memory_open(struct audit_memory *memory, const char *state,
                       const struct verifier_key *log_key, struct error *err);
void audit_memory_close(struct audit_memory *memory);

/* These need a write transaction of the store. The facts are dropped with `from_start`, if another
 * build of krerun derived them, or if `deep` is asked and they are not. The checkpoint never is.
 */
void audit_memory_recall(struct audit_memory *memory, bool from_start, bool deep);
void audit_memory_keep(struct audit_memory *memory, const struct buffer *checkpoint,
                       const json_t *findings);

/* Saves the remembered checkpoint beside one that contradicts it, and says where in the remedy. */
void audit_memory_save_conflict(const struct audit_memory *memory, const struct buffer *checkpoint,
                                struct error *err);

#endif
