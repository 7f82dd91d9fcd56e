/* Reads a log from the checkpoint downwards: tiles are checked against the signed root, and entries
 * against the tiles. So an entry is only ever seen once it is proved, and a fault has a name. */
#ifndef KRERUN_CLIENT_LOG_WALK_H
#define KRERUN_CLIENT_LOG_WALK_H

#include "client/log_source.h"
#include "protocol/checkpoint.h"

/* Called for each entry in order. Returning false ends the walk with that error. */
struct log_visitor {
    bool (*visit)(void *context, uint64_t index, const uint8_t *entry, size_t size,
                  struct error *err);
    void *context;
};

/* Reads the checkpoint and checks its signature. */
bool log_read_head(const struct log_source *source, const struct verifier_key *key,
                   struct tree_head *head, struct error *err);
bool log_walk(const struct log_source *source, const struct tree_head *head,
              struct log_visitor visitor, struct error *err);
/* Checks that the log at `head` begins with the log at `old`. */
bool log_check_extends(const struct log_source *source, const struct tree_head *old,
                       const struct tree_head *head, struct error *err);

#endif
