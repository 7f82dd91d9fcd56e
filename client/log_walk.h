/* Reads a log from the checkpoint downwards: tiles are checked against the signed root, and entries
 * against the tiles. So an entry is only ever seen once it is proved, and a fault has a name. */
#ifndef KRERUN_CLIENT_LOG_WALK_H
#define KRERUN_CLIENT_LOG_WALK_H

#include "client/log_source.h"
#include "protocol/checkpoint.h"
#include "protocol/tile.h"

/* Called for each entry in order. Returning false ends the walk with that error. */
struct log_visitor {
    bool (*visit)(void *context, uint64_t index, const uint8_t *entry, size_t size,
                  struct error *err);
    void *context;
};

struct hash_tile {
    struct tile tile;
    struct digest hashes[TILE_WIDTH];
};

/* A log at one checkpoint. It needs no freeing. */
struct log_tree {
    const struct log_source *source;
    struct tree_head head;
    struct hash_tile edge[TILE_MAX_LEVEL + 1];   /* the partial tile of each level, perhaps empty */
    struct hash_tile latest[TILE_MAX_LEVEL + 1]; /* the full tile of each level last proved */
    struct error failure;                        /* of a read on behalf of a merkle_source */
};

/* Reads the checkpoint into `note`, and checks its signature. */
bool log_read_head(const struct log_source *source, const struct verifier_key *key,
                   struct buffer *note, struct tree_head *head, struct error *err);
bool log_tree_open(struct log_tree *tree, const struct log_source *source,
                   const struct tree_head *head, struct error *err);
/* Visits the entries from `first` up to `end`, which is at most the tree's size. */
bool log_walk(struct log_tree *tree, uint64_t first, uint64_t end, struct log_visitor visitor,
              struct error *err);
bool log_prove_entry(struct log_tree *tree, uint64_t index, struct merkle_proof *path,
                     struct error *err);
/* Checks that the log begins with the log at `old`. If that fails and `tree->failure` is not set,
 * the two checkpoints themselves disagree. */
bool log_check_extends(struct log_tree *tree, const struct tree_head *old, struct error *err);

#endif
