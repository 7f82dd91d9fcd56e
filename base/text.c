#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static bool is_continuation(char byte) {
    return ((uint8_t)byte & 0xC0) == 0x80;
}

/* The length of the UTF-8 character at `text`, or 0 if the bytes there are not one. */
static size_t decode_character(const char *text, uint32_t *point) {
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    uint8_t lead = (uint8_t)text[0];
    *point = lead;
    if (lead < 0x80) return 1;
    if (lead < 0xC0 || lead > 0xF4) return 0;
    size_t length = 2 + (size_t)(lead >= 0xE0) + (size_t)(lead >= 0xF0);
    *point = lead & (0x7FU >> length);
    for (size_t i = 1; i < length; i++) {
        if (!is_continuation(text[i])) return 0;
        *point = *point << 6 | ((uint8_t)text[i] & 0x3F);
    }
    bool surrogate = *point >= 0xD800 && *point <= 0xDFFF;
    return *point < smallest[length] || *point > 0x10FFFF || surrogate ? 0 : length;
}

static size_t printable_length(const char *text) {
    uint32_t point;
    size_t length = decode_character(text, &point);
    bool control = point < 0x20 || (point >= 0x7F && point < 0xA0);
    /* Line separators and direction overrides can make one line read as another. */
    bool reorders = (point >= 0x2028 && point <= 0x202E) || (point >= 0x2066 && point <= 0x2069);
    return control || reorders ? 0 : length;
}

void text_vformat(char *out, size_t size, const char *format, va_list arguments) {
    int length = vsnprintf(out, size, format, arguments);
    if (length < 0) out[0] = 0;
    if (length < 0 || (size_t)length < size || size < 2) return;
    size_t last = size - 2;
    while (last > 0 && is_continuation(out[last])) last--;
    uint32_t point;
    if (!decode_character(out + last, &point)) out[last] = 0;
}

void text_format(char *out, size_t size, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    text_vformat(out, size, format, arguments);
    va_end(arguments);
}

bool text_equal(const char *a, const char *b) {
    return a && b && strcmp(a, b) == 0;
}

bool text_find_name(const char *const *names, const char *name, unsigned *place) {
    for (unsigned i = 0; names[i]; i++) {
        if (!text_equal(names[i], name)) continue;
        *place = i;
        return true;
    }
    return false;
}

bool text_starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix) {
    size_t length = strlen(text);
    size_t tail = strlen(suffix);
    return length >= tail && strcmp(text + length - tail, suffix) == 0;
}

bool text_is_printable(const char *text) {
    while (*text) {
        size_t length = printable_length(text);
        if (!length) return false;
        text += length;
    }
    return true;
}

void text_make_printable(char *text) {
    while (*text) {
        size_t length = printable_length(text);
        if (!length) *text = '?';
        text += length ? length : 1;
    }
}

bool text_to_u64(const char *text, size_t length, uint64_t *value) {
    if (length == 0 || (length > 1 && text[0] == '0')) return false;
    *value = 0;
    for (size_t i = 0; i < length; i++) {
        if (text[i] < '0' || text[i] > '9' || __builtin_mul_overflow(*value, 10, value) ||
            __builtin_add_overflow(*value, (uint64_t)(text[i] - '0'), value))
            return false;
    }
    return true;
}

struct label text_duration(uint64_t nanoseconds) {
    struct label label;
    double microseconds = (double)nanoseconds / 1e3;
    if (microseconds < 100)
        TEXT_FORMAT(label.text, "%.2f µs", microseconds);
    else if (microseconds < 1e4)
        TEXT_FORMAT(label.text, "%.1f µs", microseconds);
    else
        TEXT_FORMAT(label.text, "%.2f ms", microseconds / 1e3);
    return label;
}

struct label text_bytes(uint64_t bytes) {
    static const char *const units[] = {"KiB", "MiB", "GiB", "TiB"};
    struct label label;
    TEXT_FORMAT(label.text, "%" PRIu64 " byte%s", bytes, text_plural(bytes));
    double scaled = (double)bytes;
    for (size_t i = 0; i < ARRAY_LEN(units) && scaled >= 1024; i++) {
        scaled /= 1024;
        TEXT_FORMAT(label.text, "%.4g %s", scaled, units[i]);
    }
    return label;
}

struct label text_padded(const char *text, int width) {
    int extra_bytes = 0;
    for (const char *at = text; *at; at++) extra_bytes += is_continuation(*at);
    struct label label;
    TEXT_FORMAT(label.text, "%*s", width < 0 ? extra_bytes - width : -extra_bytes - width, text);
    return label;
}

const char *text_plural(uint64_t count) {
    return count == 1 ? "" : "s";
}
