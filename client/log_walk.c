#include "client/log_walk.h"

#include <inttypes.h>
#include <string.h>

#include "protocol/log_layout.h"

#define BROKEN(err, ...)                                                                           \
    FAIL(err, ERR_FALSE, "Fetch or export the log again; if it stays so, do not trust it.",        \
         __VA_ARGS__)

struct hash_tile {
    struct tile tile;
    struct digest hashes[TILE_WIDTH];
};

struct walk {
    const struct log_source *source;
    const struct tree_head *head;
    struct log_visitor visitor;
    struct hash_tile edge[TILE_MAX_LEVEL + 1]; /* the partial tile of each level, perhaps empty */
    struct error failure;                      /* of a read on behalf of a merkle_source */
};

bool log_read_head(const struct log_source *source, const struct verifier_key *key,
                   struct tree_head *head, struct error *err) {
    buffer_scoped note = {0};
    return log_source_need(source, LOG_CHECKPOINT_PATH, CHECKPOINT_LIMIT, &note, err) &&
           (checkpoint_open(buffer_text(&note), note.size, key, head, err) ||
            FAIL_WITHIN(err, "the checkpoint"));
}

static bool read_hashes(const struct walk *walk, unsigned level, uint64_t index,
                        struct hash_tile *out, struct error *err) {
    out->tile = tile_in_tree(walk->head->size, level, index);
    size_t size = out->tile.width * DIGEST_SIZE;
    if (size == 0) return true;
    buffer_scoped data = {0};
    struct label path = tile_path(&out->tile);
    if (!log_source_need(walk->source, path.text, size, &data, err)) return false;
    if (data.size != size)
        return BROKEN(err, "%s has %zu bytes, not %zu", path.text, data.size, size);
    memcpy(out->hashes, data.data, size);
    return true;
}

static bool read_edge(struct walk *walk, struct error *err) {
    for (unsigned level = 0; level <= TILE_MAX_LEVEL; level++)
        if (!read_hashes(walk, level, (walk->head->size >> (TILE_HEIGHT * level)) / TILE_WIDTH,
                         &walk->edge[level], err))
            return false;
    return true;
}

/* A subtree's hash, from the one tile that holds a row of its descendants. */
static struct digest subtree_from_tiles(void *context, unsigned height, uint64_t index) {
    struct walk *walk = context;
    unsigned level = height / TILE_HEIGHT;
    size_t count = (size_t)1 << (height % TILE_HEIGHT);
    uint64_t first = index * count;
    struct hash_tile full;
    const struct hash_tile *holder = &walk->edge[level];
    if (holder->tile.index != first / TILE_WIDTH) {
        if (walk->failure.code ||
            !read_hashes(walk, level, first / TILE_WIDTH, &full, &walk->failure))
            return (struct digest){0};
        holder = &full;
    }
    return merkle_root_of(holder->hashes + first % TILE_WIDTH, count);
}

static bool walk_entries(const struct walk *walk, const struct hash_tile *leaves,
                         struct error *err) {
    struct tile tile = leaves->tile;
    tile.holds_entries = true;
    struct label path = tile_path(&tile);
    buffer_scoped data = {0};
    if (!log_source_need(walk->source, path.text, tile.width * (2 + ENTRY_MAX_SIZE), &data, err))
        return false;
    size_t offset = 0;
    for (size_t i = 0; i < tile.width; i++) {
        uint64_t index = tile.index * TILE_WIDTH + i;
        const uint8_t *entry;
        size_t size;
        if (!tile_next_entry(&data, &offset, &entry, &size))
            return BROKEN(err, "%s ends before entry %" PRIu64 " does", path.text, index);
        struct digest hash = merkle_leaf_hash(entry, size);
        if (!digest_equal(&hash, &leaves->hashes[i]))
            return BROKEN(err, "entry %" PRIu64 " in %s is not the one that the checkpoint signs",
                          index, path.text);
        if (!walk->visitor.visit(walk->visitor.context, index, entry, size, err)) return false;
    }
    return offset == data.size || BROKEN(err, "%s goes on after its last entry", path.text);
}

/* NOLINTNEXTLINE(misc-no-recursion): there are at most 8 levels. */
static bool walk_below(const struct walk *walk, const struct hash_tile *proved, struct error *err) {
    if (proved->tile.level == 0) return proved->tile.width == 0 || walk_entries(walk, proved, err);
    for (size_t i = 0; i < proved->tile.width; i++) {
        struct hash_tile child;
        if (!read_hashes(walk, proved->tile.level - 1, proved->tile.index * TILE_WIDTH + i, &child,
                         err))
            return false;
        struct digest root = merkle_root_of(child.hashes, TILE_WIDTH);
        if (!digest_equal(&root, &proved->hashes[i]))
            return BROKEN(err, "%s is not the tile that the checkpoint signs",
                          tile_path(&child.tile).text);
        if (!walk_below(walk, &child, err)) return false;
    }
    return true;
}

bool log_walk(const struct log_source *source, const struct tree_head *head,
              struct log_visitor visitor, struct error *err) {
    struct walk walk = {.source = source, .head = head, .visitor = visitor};
    if (!read_edge(&walk, err)) return false;
    /* The root depends on every hash of every partial tile, and on nothing else. */
    struct digest root =
        merkle_root(&(struct merkle_source){subtree_from_tiles, &walk}, head->size);
    if (!digest_equal(&root, &head->root))
        return BROKEN(err,
                      "the log's last tiles do not hash to the root that the checkpoint signs");
    for (unsigned level = TILE_MAX_LEVEL + 1; level-- > 0;)
        if (!walk_below(&walk, &walk.edge[level], err)) return false;
    return true;
}

bool log_check_extends(const struct log_source *source, const struct tree_head *old,
                       const struct tree_head *head, struct error *err) {
    static const char keep_both[] = "Keep both checkpoints, which the log's key signed, and show "
                                    "them to its operator and its users.";
    if (old->size > head->size)
        return FAIL(err, ERR_FALSE,
                    "If this copy is not simply older than that checkpoint, the log was truncated.",
                    "the log has %" PRIu64 " entries, and the earlier checkpoint has %" PRIu64,
                    head->size, old->size);
    if (old->size == 0) return true;
    struct walk walk = {.source = source, .head = head};
    struct merkle_proof proof;
    if (!read_edge(&walk, err)) return false;
    merkle_prove_consistency(&(struct merkle_source){subtree_from_tiles, &walk}, old->size,
                             head->size, &proof);
    if (walk.failure.code) *err = walk.failure;
    return !walk.failure.code && (merkle_check_consistency(old, head, &proof) ||
                                  FAIL(err, ERR_FALSE, keep_both,
                                       "the log forked: its first %" PRIu64
                                       " entries are not those of the earlier checkpoint",
                                       old->size));
}
