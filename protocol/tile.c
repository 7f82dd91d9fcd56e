#include "protocol/tile.h"

#include <assert.h>
#include <string.h>

struct tile tile_in_tree(uint64_t tree_size, unsigned level, uint64_t index) {
    uint64_t hashes = level > TILE_MAX_LEVEL ? 0 : tree_size >> (TILE_HEIGHT * level);
    struct tile tile = {.level = level, .index = index};
    if (index < hashes / TILE_WIDTH) tile.width = TILE_WIDTH;
    if (index == hashes / TILE_WIDTH) tile.width = hashes % TILE_WIDTH;
    return tile;
}

struct label tile_path(const struct tile *tile) {
    buffer_scoped path = {0};
    if (tile->holds_entries)
        buffer_append_text(&path, "tile/entries");
    else
        buffer_format(&path, "tile/%u", tile->level);
    uint64_t scale = 1;
    while (tile->index / scale >= 1000) scale *= 1000;
    for (; scale > 0; scale /= 1000)
        buffer_format(&path, "/%s%03u", scale > 1 ? "x" : "",
                      (unsigned)(tile->index / scale % 1000));
    if (tile->width < TILE_WIDTH) buffer_format(&path, ".p/%zu", tile->width);
    struct label label;
    TEXT_COPY(label.text, buffer_text(&path));
    return label;
}

/* Reads loosely, then accepts the path only if it is the one that those numbers give. */
bool tile_parse_path(const char *path, struct tile *tile) {
    *tile = (struct tile){.width = TILE_WIDTH,
                          .holds_entries = text_starts_with(path, "tile/entries/")};
    const char *at = text_starts_with(path, "tile/") ? strchr(path + 5, '/') : NULL;
    uint64_t level = 0;
    if (!at || (!tile->holds_entries && !text_to_u64(path + 5, (size_t)(at - path - 5), &level)))
        return false;
    for (; *at && *at != '.'; at++)
        if (*at >= '0' && *at <= '9') tile->index = tile->index * 10 + (uint64_t)(*at - '0');
    uint64_t width = TILE_WIDTH;
    if (text_starts_with(at, ".p/") && !text_to_u64(at + 3, strlen(at + 3), &width)) return false;
    if (level > TILE_MAX_LEVEL || width == 0 || width > TILE_WIDTH) return false;
    tile->level = (unsigned)level;
    tile->width = width;
    return text_equal(path, tile_path(tile).text);
}

void tile_append_entry(struct buffer *tile, const void *entry, size_t size) {
    assert(size <= ENTRY_MAX_SIZE);
    const uint8_t length[] = {(uint8_t)(size >> 8), (uint8_t)size};
    buffer_append(tile, length, sizeof length);
    buffer_append(tile, entry, size);
}

bool tile_next_entry(const struct buffer *tile, size_t *offset, const uint8_t **entry,
                     size_t *size) {
    if (tile->size - *offset < 2) return false;
    const uint8_t *at = tile->data + *offset;
    *size = (size_t)at[0] << 8 | at[1];
    if (tile->size - *offset - 2 < *size) return false;
    *entry = at + 2;
    *offset += 2 + *size;
    return true;
}
