#include "client/log_walk.h"

#include <inttypes.h>
#include <string.h>

#include "protocol/log_layout.h"

#define BROKEN(err, ...)                                                                           \
    FAIL(err, ERR_FALSE, "Fetch or export the log again; if it stays so, do not trust it.",        \
         __VA_ARGS__)

bool log_read_head(const struct log_source *source, const struct verifier_key *key,
                   struct buffer *note, struct tree_head *head, struct error *err) {
    buffer_truncate(note, 0);
    return log_source_need(source, LOG_CHECKPOINT_PATH, CHECKPOINT_LIMIT, note, err) &&
           (checkpoint_open(buffer_text(note), note->size, key, head, err) ||
            FAIL_WITHIN(err, "the checkpoint"));
}

static bool read_hashes(const struct log_tree *tree, unsigned level, uint64_t index,
                        struct hash_tile *out, struct error *err) {
    out->tile = tile_in_tree(tree->head.size, level, index);
    size_t size = out->tile.width * DIGEST_SIZE;
    if (size == 0) return true;
    buffer_scoped data = {0};
    struct label path = tile_path(&out->tile);
    if (!log_source_need(tree->source, path.text, size, &data, err)) return false;
    if (data.size != size)
        return BROKEN(err, "%s has %zu bytes, not %zu", path.text, data.size, size);
    memcpy(out->hashes, data.data, size);
    return true;
}

/* A full tile is proved by its parent, and so in the end by the edge. NULL on failure. */
/* NOLINTNEXTLINE(misc-no-recursion): there are at most 8 levels. */
static const struct hash_tile *proved_tile(struct log_tree *tree, unsigned level, uint64_t index,
                                           struct error *err) {
    struct hash_tile *latest = &tree->latest[level];
    if (level == TILE_MAX_LEVEL || tree->edge[level].tile.index == index) return &tree->edge[level];
    if (latest->tile.width && latest->tile.index == index) return latest;
    struct hash_tile read;
    const struct hash_tile *parent = proved_tile(tree, level + 1, index / TILE_WIDTH, err);
    if (!parent || !read_hashes(tree, level, index, &read, err)) return NULL;
    struct digest root = merkle_root_of(read.hashes, TILE_WIDTH);
    if (!digest_equal(&root, &parent->hashes[index % TILE_WIDTH])) {
        (void)BROKEN(err, "%s is not the tile that the checkpoint signs",
                     tile_path(&read.tile).text);
        return NULL;
    }
    *latest = read;
    return latest;
}

/* A subtree's hash, from the one tile that holds a row of its descendants. */
static struct digest subtree_from_tiles(void *context, unsigned height, uint64_t index) {
    struct log_tree *tree = context;
    size_t count = (size_t)1 << (height % TILE_HEIGHT);
    uint64_t first = index * count;
    const struct hash_tile *holder =
        tree->failure.code
            ? NULL
            : proved_tile(tree, height / TILE_HEIGHT, first / TILE_WIDTH, &tree->failure);
    return holder ? merkle_root_of(holder->hashes + first % TILE_WIDTH, count) : (struct digest){0};
}

static bool tiles_were_read(const struct log_tree *tree, struct error *err) {
    if (tree->failure.code) *err = tree->failure;
    return !tree->failure.code;
}

bool log_tree_open(struct log_tree *tree, const struct log_source *source,
                   const struct tree_head *head, struct error *err) {
    *tree = (struct log_tree){.source = source, .head = *head};
    for (unsigned level = 0; level <= TILE_MAX_LEVEL; level++)
        if (!read_hashes(tree, level, (head->size >> (TILE_HEIGHT * level)) / TILE_WIDTH,
                         &tree->edge[level], err))
            return false;
    /* The root depends on every hash of every partial tile, and on nothing else. */
    struct digest root = merkle_root(&(struct merkle_source){subtree_from_tiles, tree}, head->size);
    return digest_equal(&root, &head->root) ||
           BROKEN(err, "the log's last tiles do not hash to the root that the checkpoint signs");
}

static bool walk_tile(const struct log_tree *tree, const struct hash_tile *leaves, uint64_t first,
                      uint64_t end, struct log_visitor visitor, struct error *err) {
    struct tile tile = leaves->tile;
    tile.holds_entries = true;
    struct label path = tile_path(&tile);
    buffer_scoped data = {0};
    if (!log_source_need(tree->source, path.text, tile.width * (2 + ENTRY_MAX_SIZE), &data, err))
        return false;
    size_t offset = 0;
    for (size_t i = 0; i < tile.width; i++) {
        uint64_t index = tile.index * TILE_WIDTH + i;
        const uint8_t *entry;
        size_t size;
        if (!tile_next_entry(&data, &offset, &entry, &size))
            return BROKEN(err, "%s ends before entry %" PRIu64 " does", path.text, index);
        if (index < first || index >= end) continue;
        struct digest hash = merkle_leaf_hash(entry, size);
        if (!digest_equal(&hash, &leaves->hashes[i]))
            return BROKEN(err, "entry %" PRIu64 " in %s is not the one that the checkpoint signs",
                          index, path.text);
        if (!visitor.visit(visitor.context, index, entry, size, err)) return false;
    }
    return offset == data.size || BROKEN(err, "%s goes on after its last entry", path.text);
}

bool log_walk(struct log_tree *tree, uint64_t first, uint64_t end, struct log_visitor visitor,
              struct error *err) {
    for (; first < end; first += TILE_WIDTH - first % TILE_WIDTH) {
        const struct hash_tile *leaves = proved_tile(tree, 0, first / TILE_WIDTH, err);
        if (!leaves || !walk_tile(tree, leaves, first, end, visitor, err)) return false;
    }
    return true;
}

bool log_prove_entry(struct log_tree *tree, uint64_t index, struct merkle_proof *path,
                     struct error *err) {
    merkle_prove_inclusion(&(struct merkle_source){subtree_from_tiles, tree}, index,
                           tree->head.size, path);
    return tiles_were_read(tree, err);
}

bool log_check_extends(struct log_tree *tree, const struct tree_head *old, struct error *err) {
    const struct tree_head *head = &tree->head;
    static const char keep_both[] = "Keep both checkpoints, which the log's key signed, and show "
                                    "them to its operator and its users.";
    if (old->size > head->size)
        return FAIL(err, ERR_FALSE,
                    "If this copy is not simply older than that checkpoint, the log was truncated.",
                    "the log has %" PRIu64 " entries, and the earlier checkpoint has %" PRIu64,
                    head->size, old->size);
    if (old->size == 0) return true;
    struct merkle_proof proof;
    merkle_prove_consistency(&(struct merkle_source){subtree_from_tiles, tree}, old->size,
                             head->size, &proof);
    return tiles_were_read(tree, err) && (merkle_check_consistency(old, head, &proof) ||
                                          FAIL(err, ERR_FALSE, keep_both,
                                               "the log forked: its first %" PRIu64
                                               " entries are not those of the earlier checkpoint",
                                               old->size));
}
