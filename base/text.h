/* Bounded strings, and the short forms in which people read figures. */
#ifndef KRERUN_BASE_TEXT_H
#define KRERUN_BASE_TEXT_H

#include <stdarg.h>

#include "base/util.h"

/* Text returned by value. `f().text` lives until the end of the enclosing statement. */
struct label {
    char text[80];
};

/* These cut text that does not fit, never in the middle of a UTF-8 character. */
void text_vformat(char *out, size_t size, const char *format, va_list arguments) PRINTF_LIKE(3, 0);
void text_format(char *out, size_t size, const char *format, ...) PRINTF_LIKE(3, 4);
#define TEXT_FORMAT(array, ...) text_format(array, sizeof(array), __VA_ARGS__)
#define TEXT_COPY(array, source) text_format(array, sizeof(array), "%s", source)

bool text_equal(const char *a, const char *b);
/* Finds a name's place in a list that ends with NULL. Leaves `place` alone if it is not there. */
bool text_find_name(const char *const *names, const char *name, unsigned *place);
bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);
/* Whether text is valid UTF-8 that holds nothing a terminal would act on. */
bool text_is_printable(const char *text);
/* Replaces each byte that keeps text from being printable with '?'. */
void text_make_printable(char *text);
#define TEXT_COPY_PRINTABLE(array, source) (TEXT_COPY(array, source), text_make_printable(array))
/* Reads decimal digits and nothing else: no sign, space or leading zero. */
bool text_to_u64(const char *text, size_t length, uint64_t *value);

struct label text_duration(uint64_t nanoseconds); /* "523.1 µs" */
struct label text_bytes(uint64_t bytes);          /* "1.5 GiB" */
/* Pads to `width` characters, not bytes: on the right, or on the left if `width` is negative. */
struct label text_padded(const char *text, int width);
/* The ending of a noun after a count. */
const char *text_plural(uint64_t count);

#endif
