/* The layout of a log as files, from https://c2sp.org/tlog-tiles. */
#ifndef KRERUN_PROTOCOL_TILE_H
#define KRERUN_PROTOCOL_TILE_H

#include "base/buffer.h"
#include "base/text.h"

#define TILE_HEIGHT 8
#define TILE_WIDTH 256
#define TILE_MAX_LEVEL 7
#define ENTRY_MAX_SIZE 65535

struct tile {
    bool holds_entries; /* the entries under a level 0 tile, rather than hashes */
    unsigned level;
    uint64_t index;
    size_t width;
};

/* The tile as a tree of `tree_size` has it. Its width is 0 if there is no such tile. */
struct tile tile_in_tree(uint64_t tree_size, unsigned level, uint64_t index);
/* Such as "tile/0/x001/234.p/5" or "tile/entries/000". */
struct label tile_path(const struct tile *tile);
bool tile_parse_path(const char *path, struct tile *tile);

void tile_append_entry(struct buffer *tile, const void *entry, size_t size);
/* Reads the entry at `*offset` and moves past it. False if the data ends first. */
bool tile_next_entry(const struct buffer *tile, size_t *offset, const uint8_t **entry,
                     size_t *size);

#endif
