#include "protocol/operation.h"

#include "protocol/expression.h"
#include "protocol/manifest.h"

static const char *const dtype_names[] = {"uint8", "uint32", "int32", "int64", "fp16",
                                          "bf16",  "fp32",   "fp64",  NULL};
static const uint8_t dtype_sizes[] = {1, 4, 4, 8, 2, 2, 4, 8};

static const struct field limit_fields[] = {
    FIELD(struct case_limit, expression, "notNegative", &json_field),
    FIELD(struct case_limit, text, "text", &text_field),
    FIELDS_END,
};

const struct field operation_fields[] = {
    FIELD(struct operation, name, "name", &name_field),
    FIELD(struct operation, manifest, "manifest", &json_field),
    FIELD(struct operation, bytes_read, "bytesRead", &json_field),
    FIELD(struct operation, bytes_written, "bytesWritten", &json_field),
    FIELD(struct operation, flops, "flops", &json_field),
    FIELD_LIST(struct operation, cases.items, cases.count, "cases", &axes_field, .min_count = 1),
    FIELD_LIST(struct operation, limits, limit_count, "limits", &record_field,
               .detail = limit_fields, .optional = true),
    FIELDS_END,
};

static const struct field tensor_name_fields[] = {
    FIELD(struct tensor, name, "name", &name_field),
    FIELDS_OPEN_END,
};

static const struct field tensor_type_fields[] = {
    FIELD(struct tensor, dtype, "dtype", &enum_field, .detail = dtype_names),
    FIELD_LIST(struct tensor, shape, rank, "shape", &json_field),
    FIELDS_OPEN_END,
};

const char *dtype_name(enum dtype dtype) {
    return dtype_names[dtype];
}

size_t dtype_size(enum dtype dtype) {
    return dtype_sizes[dtype];
}

/* A derived axis is in no case, so its expression stands for it in a shape. */
static json_t *expanded_shape(const struct operation *operation, json_t *extent) {
    json_t *axis =
        json_object_get(json_at(operation->manifest, "spec.axes"), json_string_value(extent));
    return json_object_get(axis, "expression") ? json_object_get(axis, "expression") : extent;
}

static bool read_tensors(struct operation *operation, const char *path, bool are_outputs,
                         struct error *err) {
    json_t *list = json_at(operation->manifest, path);
    size_t count = json_array_size(list);
    if (count == 0 || operation->tensor_count + count > MAX_TENSORS)
        return FAIL(err, ERR_MALFORMED, "Correct the operation.",
                    "an operation has inputs and outputs, at most %d in all", MAX_TENSORS);
    for (size_t i = 0; i < count; i++) {
        struct tensor *tensor = &operation->tensors[operation->tensor_count++];
        json_t *item = json_array_get(list, i);
        tensor->is_output = are_outputs;
        if (!record_read(item, tensor_name_fields, tensor, err) ||
            !record_read(json_object_get(item, "tensor"), tensor_type_fields, tensor, err))
            return FAIL_WITHIN(err, "%s[%zu]", path, i);
        for (size_t j = 0; j < tensor->rank; j++)
            tensor->shape[j] = expanded_shape(operation, tensor->shape[j]);
    }
    return true;
}

bool operation_read(json_t *definition, struct operation *operation, struct error *err) {
    operation->tensor_count = 0;
    if (!record_read(definition, operation_fields, operation, err) ||
        !manifest_digest(operation->manifest, "OperationSpec", &operation->digest, err) ||
        !read_tensors(operation, "spec.inputs", false, err) ||
        !read_tensors(operation, "spec.outputs", true, err))
        return false;
    for (size_t i = 0; i < operation->cases.count; i++)
        if (!operation_check_case(operation, &operation->cases.items[i], err)) return false;
    return true;
}

bool tensor_elements(const struct tensor *tensor, const struct axes *axes, uint64_t *elements,
                     struct error *err) {
    *elements = 1;
    for (size_t i = 0; i < tensor->rank; i++) {
        uint64_t extent;
        if (!expression_read_size(tensor->shape[i], axes, 1, INT64_MAX, &extent, err))
            return FAIL_WITHIN(err, "the shape of '%s'", tensor->name);
        if (__builtin_mul_overflow(*elements, extent, elements) ||
            *elements > MAX_BUFFER_BYTES / dtype_size(tensor->dtype))
            return FAIL(err, ERR_TOO_LARGE, "Use a smaller case.", "for %s, '%s' is larger than %s",
                        axes_text(axes).text, tensor->name, text_bytes(MAX_BUFFER_BYTES).text);
    }
    return true;
}

bool operation_check_case(const struct operation *operation, const struct axes *axes,
                          struct error *err) {
    json_t *declared = json_at(operation->manifest, "spec.axes");
    bool same = true;
    size_t given = 0;
    const char *name;
    json_t *axis;
    json_object_foreach (declared, name, axis) {
        if (json_object_get(axis, "expression")) continue;
        same = same && axes_find(axes, name);
        given++;
    }
    if (!same || given != axes->count) {
        error_set(err, ERR_MALFORMED, NULL, "the case %s does not have the axes of %s",
                  axes_text(axes).text, operation->name);
        return FAIL_ADVISING(err, "Its cases look like %s.",
                             axes_text(&operation->cases.items[0]).text);
    }
    for (size_t i = 0; i < operation->limit_count; i++) {
        int64_t margin;
        if (!expression_read(operation->limits[i].expression, axes, 0, INT64_MAX, &margin, err))
            return FAIL(err, ERR_MALFORMED, "Choose another case.",
                        "%s is not a case of %s, where %s", axes_text(axes).text, operation->name,
                        operation->limits[i].text);
    }
    uint64_t elements;
    for (size_t i = 0; i < operation->tensor_count; i++)
        if (!tensor_elements(&operation->tensors[i], axes, &elements, err)) return false;
    struct work work;
    return operation_work(operation, axes, &work, err);
}

bool operation_work(const struct operation *operation, const struct axes *axes, struct work *work,
                    struct error *err) {
    return (expression_read_size(operation->bytes_read, axes, 0, JSON_SAFE_INTEGER,
                                 &work->bytes_read, err) &&
            expression_read_size(operation->bytes_written, axes, 0, JSON_SAFE_INTEGER,
                                 &work->bytes_written, err) &&
            expression_read_size(operation->flops, axes, 0, JSON_SAFE_INTEGER, &work->flops,
                                 err)) ||
           FAIL_WITHIN(err, "the work of %s", operation->name);
}
