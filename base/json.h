/* The one way in for JSON. jansson alone lets through duplicate keys and some NUL bytes. */
#ifndef KRERUN_BASE_JSON_H
#define KRERUN_BASE_JSON_H

#include <jansson.h>

#include "base/buffer.h"
#include "base/error.h"

/* Above 2^53 other JSON readers round, so no format of ours holds a larger integer. */
#define JSON_SAFE_INTEGER ((UINT64_C(1) << 53) - 1)

/* Every number becomes a double, as RFC 8785 reads it. The caller has bounded `size`. */
json_t *json_parse(const void *data, size_t size, struct error *err);
/* The same for one line of a file, whose number only the caller knows. */
json_t *json_parse_line(const void *data, size_t size, struct error *err);
/* Reads a file that a person may have saved. Errors name the file. */
json_t *json_read_file(const char *path, size_t limit, struct error *err);
/* Writes indented text with a final newline. */
bool json_write_file(const char *path, const json_t *value, struct error *err);

/* These write whole numbers without a fraction, whichever way they were read. */
void json_append_compact(struct buffer *out, const json_t *value);
void json_append_indented(struct buffer *out, const json_t *value);

/* Follows a path such as "spec.timing.samples". NULL if any part is missing. */
json_t *json_at(const json_t *root, const char *path);
/* The string at a path, or "" if there is none. */
const char *json_text_at(const json_t *root, const char *path);
/* Whether value is a whole number that a double holds exactly. */
bool json_to_integer(const json_t *value, int64_t *integer);
/* The whole number at a path, or 0 if there is none or it is negative. */
uint64_t json_count_at(const json_t *root, const char *path);
/* A string from any bytes: what is not printable becomes '?'. */
json_t *json_printable(const char *text);

#endif
