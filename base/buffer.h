/* A growable run of bytes. A zeroed buffer is empty and valid. */
#ifndef KRERUN_BASE_BUFFER_H
#define KRERUN_BASE_BUFFER_H

#include "base/util.h"

struct buffer {
    uint8_t *data; /* followed by a NUL that `size` does not count */
    size_t size, capacity;
};

/* Declares a buffer that is freed with its scope: `buffer_scoped text = {0};`. */
#define buffer_scoped SCOPED(buffer_free) struct buffer

/* Grows the buffer by `size` bytes, which the caller fills, and returns the first. */
uint8_t *buffer_extend(struct buffer *buffer, size_t size);
void buffer_append(struct buffer *buffer, const void *data, size_t size);
void buffer_append_text(struct buffer *buffer, const char *text);
void buffer_format(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);
void buffer_truncate(struct buffer *buffer, size_t size);
/* The contents as a C string, never NULL. */
const char *buffer_text(const struct buffer *buffer);
void buffer_free(struct buffer *buffer);

/* A buffer also serves as an array of one type. */
#define BUFFER_ITEMS(type, buffer) ((type *)(void *)(buffer)->data)
#define BUFFER_COUNT(type, buffer) ((buffer)->size / sizeof(type))
/* NOLINTBEGIN(bugprone-macro-parentheses): `type` and `item` make a declaration. */
#define FOR_EACH_ITEM(type, item, buffer)                                                          \
    for (type *item = BUFFER_ITEMS(type, buffer);                                                  \
         item && (const uint8_t *)item < (buffer)->data + (buffer)->size; item++)
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
