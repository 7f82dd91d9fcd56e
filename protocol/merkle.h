/* RFC 6962 Merkle trees: roots, and proofs of inclusion and of consistency. */
#ifndef KRERUN_PROTOCOL_MERKLE_H
#define KRERUN_PROTOCOL_MERKLE_H

#include "base/digest.h"

#define MERKLE_MAX_PROOF 65

struct merkle_proof {
    struct digest hashes[MERKLE_MAX_PROOF];
    size_t count;
};

struct tree_head {
    uint64_t size;
    struct digest root;
};

/* Gives the hash of the complete subtree of 2^height leaves that starts at index * 2^height. */
struct merkle_source {
    struct digest (*subtree)(void *context, unsigned height, uint64_t index);
    void *context;
};

struct digest merkle_leaf_hash(const void *entry, size_t size);
struct digest merkle_node_hash(const struct digest *left, const struct digest *right);
/* The root over hashes that are in memory. */
struct digest merkle_root_of(const struct digest *hashes, size_t count);
struct digest merkle_root(const struct merkle_source *source, uint64_t size);

/* Needs index < size. */
void merkle_prove_inclusion(const struct merkle_source *source, uint64_t index, uint64_t size,
                            struct merkle_proof *proof);
bool merkle_check_inclusion(const struct tree_head *head, uint64_t index, const struct digest *leaf,
                            const struct merkle_proof *proof);

/* Needs 0 < old_size <= size. */
void merkle_prove_consistency(const struct merkle_source *source, uint64_t old_size, uint64_t size,
                              struct merkle_proof *proof);
bool merkle_check_consistency(const struct tree_head *old, const struct tree_head *head,
                              const struct merkle_proof *proof);

#endif
