#include "protocol/definition.h"

#include <math.h>
#include <string.h>

#include "protocol/canonical.h"
#include "protocol/expression.h"
#include "protocol/operation.h"

/* The generators' largest normal value is below this many deviations. */
#define NORMAL_REACH 6

const struct field reference_bundle_fields[] = {
    FIELD(struct reference_bundle, bundle, "bundle", &digest_field),
    FIELD(struct reference_bundle, buffer_bytes, "bufferBytes", &integer_field),
    FIELD(struct reference_bundle, captured, "captured", &boolean_field),
    FIELDS_END,
};

static const char *const distribution_names[] = {"normal", "uniform", "integers", "bits", NULL};

#define DISTRIBUTION                                                                               \
    FIELD(struct drawing, distribution, "distribution", &enum_field, .detail = distribution_names)

static const struct field distribution_fields[] = {DISTRIBUTION, FIELDS_OPEN_END};

static const struct field drawing_fields[][4] = {
    [DRAW_NORMAL] = {DISTRIBUTION, FIELD(struct drawing, mean, "mean", &real_field),
                     FIELD(struct drawing, deviation, "deviation", &number_field), FIELDS_END},
    [DRAW_UNIFORM] = {DISTRIBUTION, FIELD(struct drawing, from, "low", &real_field),
                      FIELD(struct drawing, to, "high", &real_field), FIELDS_END},
    [DRAW_INTEGERS] = {DISTRIBUTION, FIELD(struct drawing, low, "low", &json_field),
                       FIELD(struct drawing, high, "high", &json_field), FIELDS_END},
    [DRAW_BITS] = {DISTRIBUTION, FIELDS_END},
};

static const struct field tolerance_fields[] = {
    FIELD(struct tolerance, relative, "relative", &number_field, .optional = true),
    FIELD(struct tolerance, neighbours, "neighbours", &number_field, .optional = true),
    FIELD(struct tolerance, absolute, "absolute", &number_field, .optional = true),
    FIELDS_END,
};

/* Of what a generator makes, which passes through an int32 or a float. */
static const struct {
    double least, greatest;
} ranges[] = {
    [DTYPE_BOOL] = {0, 1},
    [DTYPE_U8] = {0, UINT8_MAX},
    [DTYPE_I8] = {INT8_MIN, INT8_MAX},
    [DTYPE_I16] = {INT16_MIN, INT16_MAX},
    [DTYPE_U32] = {0, INT32_MAX},
    [DTYPE_I32] = {INT32_MIN, INT32_MAX},
    [DTYPE_I64] = {INT32_MIN, INT32_MAX},
    [DTYPE_FP8_E4M3] = {-448, 448},
    [DTYPE_FP8_E5M2] = {-57344, 57344},
    [DTYPE_FP16] = {-65504, 65504},
    [DTYPE_BF16] = {-1e38, 1e38},
    [DTYPE_FP32] = {-1e38, 1e38},
    [DTYPE_FP64] = {-1e38, 1e38},
};

bool definition_integer_range(const struct tensor *tensor, const struct axes *axes, int64_t *low,
                              int64_t *high, struct error *err) {
    int64_t least = (int64_t)fmax(ranges[tensor->dtype].least, INT32_MIN);
    int64_t greatest = (int64_t)fmin(ranges[tensor->dtype].greatest, INT32_MAX);
    if (!expression_read(tensor->drawing.low, axes, least, greatest, low, err))
        return FAIL_WITHIN(err, "the \"low\" of '%s'", tensor->name);
    return expression_read(tensor->drawing.high, axes, *low, greatest, high, err) ||
           FAIL_WITHIN(err, "the \"high\" of '%s'", tensor->name);
}

static bool read_drawing(json_t *object, struct tensor *tensor, struct error *err) {
    struct drawing *drawing = &tensor->drawing;
    if (!record_read(object, distribution_fields, drawing, err) ||
        !record_read(object, drawing_fields[drawing->distribution], drawing, err))
        return false;
    bool is_real = drawing->distribution <= DRAW_UNIFORM;
    if (DTYPE_IS_INTEGER(tensor->dtype) ? is_real : drawing->distribution == DRAW_BITS)
        return FAIL(
            err, ERR_MALFORMED,
            "Integers take \"integers\" or \"bits\"; floating point takes any but \"bits\".",
            "%s cannot be drawn as \"%s\"", dtype_name(tensor->dtype),
            distribution_names[drawing->distribution]);
    if (tensor->dtype == DTYPE_BOOL && drawing->distribution == DRAW_BITS)
        return FAIL(err, ERR_MALFORMED, "Draw \"integers\" from 0 to 1.",
                    "a bool is 0 or 1, not any bits");
    double reach = fabs(drawing->mean) + NORMAL_REACH * drawing->deviation +
                   fmax(fabs(drawing->from), fabs(drawing->to));
    if (reach > ranges[tensor->dtype].greatest)
        return FAIL(err, ERR_MALFORMED, "Draw smaller values.", "values up to %g do not fit %s",
                    reach, dtype_name(tensor->dtype));
    return drawing->distribution != DRAW_UNIFORM || drawing->from < drawing->to ||
           FAIL(err, ERR_MALFORMED, "Swap them.", "\"low\" must be below \"high\"");
}

static bool read_scalar(json_t *object, const char *dtype, struct error *err) {
    json_t *value = json_object_get(object, "value");
    int64_t whole;
    bool fits = text_equal(dtype, "bool") ? json_is_boolean(value)
                : strstr(dtype, "int")    ? json_to_integer(value, &whole)
                                          : dtype[0] && json_is_number(value);
    return (json_object_size(object) == 1 && fits) ||
           FAIL(err, ERR_MALFORMED, "Write it like {\"value\": 0.5}.",
                "a scalar takes one fixed value of its dtype, which is \"%.16s\"", dtype);
}

static bool read_rule(struct operation *operation, const json_t *declared, json_t *rule,
                      bool of_output, struct error *err) {
    for (size_t i = 0; i < operation->tensor_count; i++) {
        struct tensor *tensor = &operation->tensors[i];
        if (text_equal(tensor->name, json_text_at(declared, "name")))
            return of_output ? record_read(rule, tolerance_fields, &tensor->tolerance, err)
                             : read_drawing(rule, tensor, err);
    }
    return read_scalar(rule, json_text_at(declared, "scalar.dtype"), err);
}

/* `rules` has one member for each item of the OperationSpec's list at `path`. */
static bool read_rules(struct operation *operation, json_t *rules, const char *path,
                       bool of_outputs, struct error *err) {
    json_t *declared = json_at(operation->manifest, path);
    static const char advice[] = "Give one member for each of them, by its name.";
    size_t i;
    json_t *item;
    json_array_foreach (declared, i, item) {
        const char *name = json_text_at(item, "name");
        json_t *rule = json_object_get(rules, name);
        if (!rule) return FAIL(err, ERR_MALFORMED, advice, "lacks \"%.64s\" of %s", name, path);
        if (!read_rule(operation, item, rule, of_outputs, err)) return FAIL_AT_KEY(err, name);
    }
    return json_object_size(rules) == json_array_size(declared) ||
           FAIL(err, ERR_MALFORMED, advice, "has a member that is not in %s", path);
}

bool definition_read(struct operation *operation, struct error *err) {
    const char *precision = operation->reference_precision;
    if (precision[0] && !text_equal(precision, "fp64") && !text_equal(precision, "fp32"))
        return FAIL(err, ERR_MALFORMED, "Leave it out for fp64.",
                    "referencePrecision: must be fp64 or fp32");
    if (!read_rules(operation, operation->drawings, "spec.inputs", false, err))
        return FAIL_AT_KEY(err, "inputs");
    if (!read_rules(operation, operation->tolerances, "spec.outputs", true, err))
        return FAIL_AT_KEY(err, "tolerances");
    for (size_t i = 0; i < operation->tensor_count; i++)
        if (text_equal(precision, "fp32") && operation->tensors[i].dtype == DTYPE_FP64)
            return FAIL(err, ERR_MALFORMED, "Leave \"referencePrecision\" out.",
                        "'%s' is fp64, and the reference would be less precise",
                        operation->tensors[i].name);
    json_auto_t *written = record_write(operation_fields, operation);
    json_object_del(written, "admission");
    operation->definition_digest = canonical_digest(written);
    json_object_del(written, "reference");
    operation->rules_digest = canonical_digest(written);
    return true;
}

void definition_widen(struct operation *operation) {
    enum dtype wide = text_equal(operation->reference_precision, "fp32") ? DTYPE_FP32 : DTYPE_FP64;
    for (size_t i = 0; i < operation->tensor_count; i++) {
        struct tensor *tensor = &operation->tensors[i];
        if (tensor->is_output && !DTYPE_IS_INTEGER(tensor->dtype)) tensor->dtype = wide;
    }
}
