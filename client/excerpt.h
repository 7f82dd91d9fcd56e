/* One file with a run's statements, those of the operator that they rest on, and a proof for each
 * that it is in the log. It cannot show that nothing was left out. */
#ifndef KRERUN_CLIENT_EXCERPT_H
#define KRERUN_CLIENT_EXCERPT_H

#include "client/log_walk.h"
#include "protocol/facts.h"

#define EXCERPT_FORMAT "krerun-run-excerpt"
#define EXCERPT_LIMIT MIB(64)

/* `facts` are those of the whole tree, and `checkpoint` is the note that signs it. */
json_t *excerpt_make(const struct fact_storage *facts, const struct digest *run,
                     struct log_tree *tree, const struct buffer *checkpoint, struct error *err);
bool excerpt_write(const char *path, const json_t *excerpt, struct error *err);
/* Checks every signature, proof and rule. Returns {log, treeSize, entries, run}, the last being the
 * status that these statements alone give. */
json_t *excerpt_check(json_t *json, const struct verifier_key *log_key, struct error *err);

#endif
