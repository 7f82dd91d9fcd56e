#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Most buffers are built from many short pieces. */
#define SMALLEST_CAPACITY 256

uint8_t *buffer_extend(struct buffer *buffer, size_t size) {
    size_t needed = buffer->size + size + 1;
    if (needed > buffer->capacity) {
        buffer->capacity = max_u64(needed, max_u64(buffer->capacity * 2, SMALLEST_CAPACITY));
        buffer->data = reallocate(buffer->data, buffer->capacity);
    }
    uint8_t *start = buffer->data + buffer->size;
    buffer->size += size;
    buffer->data[buffer->size] = 0;
    return start;
}

void buffer_append(struct buffer *buffer, const void *data, size_t size) {
    uint8_t *start = buffer_extend(buffer, size);
    if (size) memcpy(start, data, size);
}

void buffer_append_text(struct buffer *buffer, const char *text) {
    buffer_append(buffer, text, strlen(text));
}

void buffer_format(struct buffer *buffer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    if (length < 0) return;
    va_start(arguments, format);
    vsnprintf((char *)buffer_extend(buffer, (size_t)length), (size_t)length + 1, format, arguments);
    va_end(arguments);
}

void buffer_truncate(struct buffer *buffer, size_t size) {
    if (size >= buffer->size) return;
    buffer->size = size;
    buffer->data[size] = 0;
}

const char *buffer_text(const struct buffer *buffer) {
    return buffer->data ? (const char *)buffer->data : "";
}

void buffer_free(struct buffer *buffer) {
    free(buffer->data);
    *buffer = (struct buffer){0};
}
