#include "protocol/plan_arguments.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/encoding.h"
#include "protocol/expression.h"

#define ARGUMENT_ADVICE                                                                            \
    "An argument is {\"buffer\": NAME}, a scalar such as {\"u32\": 5} or {\"f32\": 0.5}, "         \
    "{\"tensorMap\": {...}} or {\"bytes\": HEX}."

struct location_source {
    char buffer[NAME_SIZE];
    json_t *offset;
};

static const struct field location_fields[] = {
    FIELD(struct location_source, buffer, "buffer", &text_field),
    FIELD(struct location_source, offset, "offset", &json_field, .optional = true),
    FIELDS_END,
};

static bool find_buffer(const struct plan *plan, const char *name, size_t *index,
                        struct error *err) {
    for (*index = 0; *index < plan->buffer_count; ++*index)
        if (text_equal(plan->buffers[*index].name, name)) return true;
    buffer_scoped known = {0};
    for (size_t i = 0; i < plan->buffer_count; i++)
        buffer_format(&known, "%s%s", i ? ", " : "", plan->buffers[i].name);
    error_set(err, ERR_MALFORMED, NULL, "there is no buffer '%s'", name);
    return FAIL_ADVISING(err, "Declare it under \"scratch\", or use one of: %s.",
                         buffer_text(&known));
}

bool plan_read_location(const struct plan *plan, json_t *object, uint64_t bytes,
                        struct location *location, struct error *err) {
    struct location_source source;
    *location = (struct location){0};
    if (!record_read(object, location_fields, &source, err) ||
        !find_buffer(plan, source.buffer, &location->buffer, err))
        return false;
    uint64_t size = plan->buffers[location->buffer].bytes;
    if (source.offset &&
        !expression_read_size(source.offset, &plan->axes, 0, size, &location->offset, err))
        return FAIL_AT_KEY(err, "offset");
    return bytes <= size - location->offset ||
           FAIL(err, ERR_MALFORMED, "Correct the offset or the length.",
                "%" PRIu64 " bytes at offset %" PRIu64 " pass the end of '%s', which has %" PRIu64
                " for %s",
                bytes, location->offset, source.buffer, size, axes_text(&plan->axes).text);
}

static bool read_numbers(const struct plan *plan, json_t *list, size_t min_count, size_t max_count,
                         uint64_t min, uint64_t max, uint64_t *extents, struct error *err) {
    size_t count = json_array_size(list);
    if (!json_is_array(list) || count < min_count || count > max_count)
        return FAIL(err, ERR_MALFORMED, "Write a list such as [256] or [\"size / 16\", 4].",
                    "must be a list of %zu to %zu extents", min_count, max_count);
    for (size_t i = 0; i < count; i++)
        if (!expression_read_size(json_array_get(list, i), &plan->axes, min, max, &extents[i], err))
            return FAIL_AT_INDEX(err, i);
    return true;
}

bool plan_read_extents(const struct plan *plan, json_t *list, size_t min_count, size_t max_count,
                       uint64_t max, uint64_t *extents, struct error *err) {
    return read_numbers(plan, list, min_count, max_count, 1, max, extents, err);
}

struct tensor_map_source {
    struct tensor_map map;
    json_t *base, *dimensions, *strides, *box, *element_strides;
};

/* In the order of CUDA's enumerations. */
static const char *const element_types[] = {"uint8",    "uint16", "uint32",   "int32", "uint64",
                                            "int64",    "fp16",   "fp32",     "fp64",  "bf16",
                                            "fp32_ftz", "tf32",   "tf32_ftz", NULL};
static const char *const interleaves[] = {"none", "16B", "32B", NULL};
static const char *const swizzles[] = {"none", "32B", "64B", "128B", NULL};
static const char *const promotions[] = {"none", "64B", "128B", "256B", NULL};
static const char *const fills[] = {"zero", "nan", NULL};

#define MAP_CHOICE(member, key, names)                                                             \
    FIELD(struct tensor_map_source, map.member, key, &enum_field, .detail = (names),               \
          .optional = true)

static const struct field tensor_map_fields[] = {
    FIELD(struct tensor_map_source, base, "base", &json_field),
    FIELD(struct tensor_map_source, map.element_type, "elementType", &enum_field,
          .detail = element_types),
    FIELD(struct tensor_map_source, dimensions, "dimensions", &json_field),
    FIELD(struct tensor_map_source, strides, "strides", &json_field),
    FIELD(struct tensor_map_source, box, "box", &json_field),
    FIELD(struct tensor_map_source, element_strides, "elementStrides", &json_field,
          .optional = true),
    MAP_CHOICE(interleave, "interleave", interleaves),
    MAP_CHOICE(swizzle, "swizzle", swizzles),
    MAP_CHOICE(l2_promotion, "l2Promotion", promotions),
    MAP_CHOICE(out_of_bounds_fill, "outOfBoundsFill", fills),
    FIELDS_END,
};

static bool read_tensor_map(const struct plan *plan, json_t *object, struct relocation *relocation,
                            struct error *err) {
    struct tensor_map_source source = {.map.element_strides = {1, 1, 1, 1, 1}};
    struct tensor_map *map = &source.map;
    if (!record_read(object, tensor_map_fields, &source, err)) return false;
    if (!plan_read_location(plan, source.base, 1, &relocation->target, err))
        return FAIL_AT_KEY(err, "base");
    if (!plan_read_extents(plan, source.dimensions, 1, MAX_TENSOR_MAP_RANK, UINT64_C(1) << 32,
                           map->dimensions, err))
        return FAIL_AT_KEY(err, "dimensions");
    size_t rank = map->rank = json_array_size(source.dimensions);
    if (!read_numbers(plan, source.strides, rank - 1, rank - 1, 0, MAX_BUFFER_BYTES, map->strides,
                      err))
        return FAIL_AT_KEY(err, "strides");
    if (!plan_read_extents(plan, source.box, rank, rank, 256, map->box, err))
        return FAIL_AT_KEY(err, "box");
    if (source.element_strides &&
        !plan_read_extents(plan, source.element_strides, rank, rank, 8, map->element_strides, err))
        return FAIL_AT_KEY(err, "elementStrides");
    relocation->tensor_map = *map;
    return true;
}

static json_t *extents_json(const uint64_t *extents, size_t count) {
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, json_integer((json_int_t)extents[i]));
    return list;
}

json_t *tensor_map_json(const struct tensor_map *map) {
    if (map->rank < 1 || map->rank > MAX_TENSOR_MAP_RANK ||
        map->element_type >= ARRAY_LEN(element_types) - 1 ||
        map->interleave >= ARRAY_LEN(interleaves) - 1 || map->swizzle >= ARRAY_LEN(swizzles) - 1 ||
        map->l2_promotion >= ARRAY_LEN(promotions) - 1 ||
        map->out_of_bounds_fill >= ARRAY_LEN(fills) - 1)
        return NULL;
    return json_pack(
        "{s:s, s:o, s:o, s:o, s:o, s:s, s:s, s:s, s:s}", "elementType",
        element_types[map->element_type], "dimensions", extents_json(map->dimensions, map->rank),
        "strides", extents_json(map->strides, map->rank - 1), "box",
        extents_json(map->box, map->rank), "elementStrides",
        extents_json(map->element_strides, map->rank), "interleave", interleaves[map->interleave],
        "swizzle", swizzles[map->swizzle], "l2Promotion", promotions[map->l2_promotion],
        "outOfBoundsFill", fills[map->out_of_bounds_fill]);
}

static size_t relocation_size(const struct relocation *relocation) {
    return relocation->tensor_map.rank ? TENSOR_MAP_SIZE : sizeof(uint64_t);
}

/* Reads a buffer's address or a tensor map: the two things that only the executor can fill in. */
static bool read_target(const struct plan *plan, json_t *object, struct relocation *relocation,
                        struct error *err) {
    json_t *tensor_map = json_object_get(object, "tensorMap");
    if (!tensor_map) return plan_read_location(plan, object, 0, &relocation->target, err);
    if (json_object_size(object) != 1)
        return FAIL(err, ERR_MALFORMED, ARGUMENT_ADVICE, "has members beside \"tensorMap\"");
    return read_tensor_map(plan, tensor_map, relocation, err) || FAIL_AT_KEY(err, "tensorMap");
}

/* `*free_from` is the first byte of the argument that no earlier relocation covers. */
static bool read_relocation(const struct plan *plan, json_t *object, size_t start,
                            uint64_t *free_from, struct launch *launch, struct error *err) {
    json_auto_t *target = json_copy(object);
    json_object_del(target, "at");
    struct relocation relocation = {0};
    if (!read_target(plan, target, &relocation, err)) return false;
    int64_t last = (int64_t)(launch->bytes.size - start) - (int64_t)relocation_size(&relocation);
    int64_t at;
    if (!expression_read(json_object_get(object, "at"), &plan->axes, (int64_t)*free_from, last, &at,
                         err)) {
        error_advise(err, "Relocations lie inside the bytes, in order, and do not overlap.");
        return FAIL_AT_KEY(err, "at");
    }
    relocation.at = start + (size_t)at;
    *free_from = (uint64_t)at + relocation_size(&relocation);
    buffer_append(&launch->relocations, &relocation, sizeof relocation);
    return true;
}

struct raw_source {
    json_t *bytes;
    json_t *relocations[MAX_ARGUMENTS];
    size_t relocation_count;
};

static const struct field raw_fields[] = {
    FIELD(struct raw_source, bytes, "bytes", &json_field),
    FIELD_LIST(struct raw_source, relocations, relocation_count, "relocations", &json_field,
               .optional = true),
    FIELDS_END,
};

static bool read_raw(const struct plan *plan, json_t *object, struct launch *launch,
                     struct error *err) {
    struct raw_source source;
    if (!record_read(object, raw_fields, &source, err)) return false;
    size_t start = launch->bytes.size;
    size_t length = json_string_length(source.bytes);
    if (length == 0 || !hex_decode(json_string_value(source.bytes), length,
                                   buffer_extend(&launch->bytes, length / 2), length / 2))
        return FAIL(err, ERR_MALFORMED, ARGUMENT_ADVICE,
                    "\"bytes\" must be pairs of lower-case hex digits");
    uint64_t free_from = 0;
    for (size_t i = 0; i < source.relocation_count; i++) {
        if (read_relocation(plan, source.relocations[i], start, &free_from, launch, err)) continue;
        error_at_index(err, i);
        return FAIL_AT_KEY(err, "relocations");
    }
    return true;
}

static bool read_float(json_t *value, bool single, struct buffer *bytes, struct error *err) {
    double wide = json_number_value(value);
    if (!json_is_number(value) || (single && fabs(wide) > FLT_MAX))
        return FAIL(err, ERR_MALFORMED, "Give infinities and NaN as {\"bytes\": HEX}.",
                    "must be a number that the type can hold");
    if (single)
        buffer_append(bytes, &(float){(float)wide}, sizeof(float));
    else
        buffer_append(bytes, &wide, sizeof wide);
    return true;
}

static bool read_scalar(const struct plan *plan, json_t *object, struct buffer *bytes,
                        struct error *err) {
    static const struct {
        const char *name;
        size_t size;
        int64_t min, max;
    } types[] = {
        {"u8", 1, 0, UINT8_MAX},   {"i8", 1, INT8_MIN, INT8_MAX},
        {"u16", 2, 0, UINT16_MAX}, {"i16", 2, INT16_MIN, INT16_MAX},
        {"u32", 4, 0, UINT32_MAX}, {"i32", 4, INT32_MIN, INT32_MAX},
        {"u64", 8, 0, INT64_MAX},  {"i64", 8, INT64_MIN, INT64_MAX},
    };
    const char *type =
        json_object_size(object) == 1 ? json_object_iter_key(json_object_iter(object)) : "";
    json_t *value = json_object_get(object, type);
    if (text_equal(type, "f32") || text_equal(type, "f64"))
        return read_float(value, text_equal(type, "f32"), bytes, err) || FAIL_AT_KEY(err, type);
    for (size_t i = 0; i < ARRAY_LEN(types); i++) {
        if (!text_equal(type, types[i].name)) continue;
        int64_t integer;
        if (!expression_read(value, &plan->axes, types[i].min, types[i].max, &integer, err))
            return FAIL_AT_KEY(err, type);
        buffer_append(bytes, &integer, types[i].size); /* CUDA's hosts are little-endian. */
        return true;
    }
    return FAIL(err, ERR_MALFORMED, ARGUMENT_ADVICE, "is not a kind of argument");
}

static bool read_argument(const struct plan *plan, json_t *object, struct launch *launch,
                          struct error *err) {
    if (json_object_get(object, "bytes")) return read_raw(plan, object, launch, err);
    if (!json_object_get(object, "buffer") && !json_object_get(object, "tensorMap"))
        return read_scalar(plan, object, &launch->bytes, err);
    struct relocation relocation = {.at = launch->bytes.size};
    if (!read_target(plan, object, &relocation, err)) return false;
    size_t size = relocation_size(&relocation);
    memset(buffer_extend(&launch->bytes, size), 0, size);
    buffer_append(&launch->relocations, &relocation, sizeof relocation);
    return true;
}

bool plan_read_arguments(const struct plan *plan, json_t *list, struct launch *launch,
                         struct error *err) {
    if (!json_is_array(list) || json_array_size(list) > MAX_ARGUMENTS)
        return FAIL(err, ERR_MALFORMED, ARGUMENT_ADVICE, "must be a list of at most %d arguments",
                    MAX_ARGUMENTS);
    for (size_t i = 0; i < json_array_size(list); i++) {
        struct argument argument = {.at = launch->bytes.size};
        if (!read_argument(plan, json_array_get(list, i), launch, err))
            return FAIL_AT_INDEX(err, i);
        if (launch->bytes.size > MAX_ARGUMENT_BYTES)
            return FAIL(err, ERR_TOO_LARGE, "Pass large data as a constant.",
                        "CUDA allows %d bytes of arguments", MAX_ARGUMENT_BYTES);
        argument.size = launch->bytes.size - argument.at;
        buffer_append(&launch->arguments, &argument, sizeof argument);
    }
    return true;
}

bool launch_check_parameters(const struct launch *launch, const size_t *sizes, size_t count,
                             struct error *err) {
    static const char advice[] =
        "Give one argument of the right type for each of the kernel's parameters.";
    size_t given = BUFFER_COUNT(struct argument, &launch->arguments);
    if (given != count)
        return FAIL(err, ERR_MALFORMED, advice,
                    "kernel '%.200s' takes %zu argument%s, and the plan gives %zu", launch->entry,
                    count, text_plural(count), given);
    for (size_t i = 0; i < count; i++) {
        size_t size = BUFFER_ITEMS(struct argument, &launch->arguments)[i].size;
        if (size != sizes[i])
            return FAIL(err, ERR_MALFORMED, advice,
                        "arguments[%zu] of kernel '%.200s' takes %zu bytes, and the plan gives %zu",
                        i, launch->entry, sizes[i], size);
    }
    return true;
}
