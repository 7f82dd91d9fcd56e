/* One table of fields both reads a struct from JSON and writes it back. Each type of value has
 * one reader, which owns its bounds, so code that is handed a record need not check them again. */
#ifndef KRERUN_BASE_RECORD_H
#define KRERUN_BASE_RECORD_H

#include "base/json.h"

struct field;

struct field_type {
    bool (*read)(const struct field *field, json_t *value, void *out, struct error *err);
    json_t *(*write)(const struct field *field, const void *in);
};

struct field {
    const char *key;
    const struct field_type *type;
    size_t offset, size;
    bool optional;      /* may be absent, and is left out when zero or empty */
    uint64_t min, max;  /* of an integer; a `max` of 0 stands for JSON_SAFE_INTEGER */
    const void *detail; /* a record's fields, an enum's names, or a constant's text */
    /* Lists only. The members above then describe each item. */
    const struct field_type *item_type;
    size_t item_size, count_offset, min_count;
    bool ignores_unknown; /* set in the closing row only */
};

/* NOLINTNEXTLINE(bugprone-macro-parentheses): `owner` is a type. */
#define MEMBER_SIZE(owner, member) sizeof(__typeof__(((owner *)0)->member))

/* The arguments after the key are the type, then any other members: `&integer_field, .max = 9`. */
#define FIELD(owner, member, name, ...)                                                            \
    {                                                                                              \
        .key = (name), .offset = offsetof(owner, member), .size = MEMBER_SIZE(owner, member),      \
        .type = __VA_ARGS__                                                                        \
    }
/* An array member, with a size_t member that counts its items. */
#define FIELD_LIST(owner, member, count, name, ...)                                                \
    FIELD(owner, member, name, &list_field, .item_size = MEMBER_SIZE(owner, member[0]),            \
          .count_offset = offsetof(owner, count), .item_type = __VA_ARGS__)
/* A member that always holds this text, such as a format's name. */
#define FIELD_CONSTANT(name, text)                                                                 \
    { .key = (name), .type = &constant_field, .detail = (text) }
/* The "version" member of a stored or signed format. */
#define FIELD_VERSION(number)                                                                      \
    { .key = "version", .type = &version_field, .max = (number) }
/* Closes a table that refuses unknown members: a typing error or smuggled data. */
#define FIELDS_END                                                                                 \
    { .key = NULL }
/* Closes a table for a format that others may extend. */
#define FIELDS_OPEN_END                                                                            \
    { .ignores_unknown = true }

extern const struct field_type integer_field;  /* uint64_t */
extern const struct field_type number_field;   /* double, not negative */
extern const struct field_type real_field;     /* double */
extern const struct field_type boolean_field;  /* bool */
extern const struct field_type text_field;     /* char array: printable, not empty */
extern const struct field_type name_field;     /* char array: a-z, 0-9, '.', '_' and '-' */
extern const struct field_type hex_field;      /* any bytes, as lower-case hex */
extern const struct field_type digest_field;   /* struct digest, as "sha256:..." */
extern const struct field_type enum_field;     /* an enum; detail is its NULL-terminated names */
extern const struct field_type record_field;   /* a struct; detail is its fields */
extern const struct field_type json_field;     /* json_t *, borrowed from the value that was read */
extern const struct field_type list_field;     /* through FIELD_LIST */
extern const struct field_type constant_field; /* through FIELD_CONSTANT */
extern const struct field_type version_field;  /* through FIELD_VERSION */

/* Sets every member that `fields` names; an absent optional one becomes zero. */
bool record_read(json_t *object, const struct field *fields, void *out, struct error *err);
json_t *record_write(const struct field *fields, const void *in);
/* Whether a struct that was filled in by hand would be read back. */
bool record_validate(const struct field *fields, void *record, struct error *err);

#endif
