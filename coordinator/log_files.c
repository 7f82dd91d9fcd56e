#include "coordinator/log_files.h"

#include "protocol/log_layout.h"
#include "protocol/status.h"

static bool read_tile(struct database *store, const struct tile *tile, struct buffer *out) {
    /* An auditor may hold an older checkpoint, so any narrower tile is served too. */
    if (tile->width > tile_in_tree(store_log_size(store), tile->level, tile->index).width)
        return false;
    struct merkle_source tree = store_log_tree(store);
    buffer_scoped entry = {0};
    for (uint64_t i = tile->index * TILE_WIDTH; i < tile->index * TILE_WIDTH + tile->width; i++) {
        if (!tile->holds_entries) {
            buffer_append(out, tree.subtree(tree.context, TILE_HEIGHT * tile->level, i).bytes,
                          DIGEST_SIZE);
            continue;
        }
        buffer_truncate(&entry, 0);
        store_log_entry(store, i, &entry);
        tile_append_entry(out, entry.data, min_u64(entry.size, ENTRY_MAX_SIZE));
    }
    return true;
}

static bool read_manifest(struct journal *journal, const char *path, struct buffer *out) {
    struct digest digest;
    if (!log_parse_bundle_path(path, &digest) || !store_has_manifest(journal->store, &digest))
        return false;
    store_blob_read(journal->store, &digest, out);
    return true;
}

bool log_file_read(struct journal *journal, const char *path, struct log_file *file,
                   struct buffer *out) {
    struct tile tile;
    *file = (struct log_file){.content_type = "application/json"};
    if (text_equal(path, LOG_CHECKPOINT_PATH)) {
        file->content_type = "text/plain; charset=utf-8";
        store_checkpoint(journal->store, out);
        return true;
    }
    if (text_equal(path, LOG_LEVELS_PATH)) {
        json_auto_t *levels = status_of_all_runs(&journal->facts, store_log_size(journal->store));
        /* Strangers write the titles, and must not be able to swell this file with them. */
        size_t i;
        json_t *run;
        json_array_foreach (json_at(levels, "runs"), i, run) json_object_del(run, "title");
        json_append_compact(out, levels);
        return true;
    }
    file->immutable = true;
    if (!tile_parse_path(path, &tile)) return read_manifest(journal, path, out);
    file->content_type = "application/octet-stream";
    return read_tile(journal->store, &tile, out);
}

static void add_path(struct buffer *paths, struct label path) {
    buffer_append(paths, &path, sizeof path);
}

void log_file_list(struct journal *journal, struct buffer *paths) {
    uint64_t size = store_log_size(journal->store);
    for (unsigned level = 0; level <= TILE_MAX_LEVEL; level++) {
        for (struct tile tile = tile_in_tree(size, level, 0); tile.width;
             tile = tile_in_tree(size, level, tile.index + 1)) {
            add_path(paths, tile_path(&tile));
            tile.holds_entries = true;
            if (level == 0) add_path(paths, tile_path(&tile));
        }
    }
    buffer_scoped bundles = {0};
    store_list_manifests(journal->store, &bundles);
    FOR_EACH_ITEM (struct digest, bundle, &bundles) add_path(paths, log_bundle_path(bundle));
    add_path(paths, (struct label){LOG_LEVELS_PATH});
    add_path(paths, (struct label){LOG_CHECKPOINT_PATH});
}
