#include "kernels/builtin.h"

#include <assert.h>
#include <string.h>

#include "kernels/packing.h"
#include "protocol/measurement.h"

/* Apart from the numbers of the windows that the CPU checks. */
#define FIRST_WITNESS_NUMBER 0x80000000U

/* The build embeds these files. */
extern const char vecadd_u32_definition[], vecadd_u32_plan[], vecadd_u32_ptx[];
extern const char vectoradd_definition[], vectoradd_plan[], vectoradd_ptx[];

static void reference_vecadd_u32(const struct stream *inputs, uint64_t first, size_t count,
                                 void *out) {
    uint32_t *sum = out;
    SCOPED(free_indirect) uint32_t *b = allocate(count, sizeof *b);
    inputs_generate(inputs[0], first * sizeof *b, count * sizeof *b, sum);
    inputs_generate(inputs[1], first * sizeof *b, count * sizeof *b, b);
    for (size_t i = 0; i < count; i++) sum[i] += b[i];
}

/* The sum of two halves is exact in a double, so this rounds once. */
static void reference_vectoradd(const struct stream *inputs, uint64_t first, size_t count,
                                void *out) {
    uint16_t *sum = out;
    SCOPED(free_indirect) uint16_t *b = allocate(count, sizeof *b);
    inputs_generate(inputs[0], first * sizeof *b, count * sizeof *b, sum);
    inputs_generate(inputs[1], first * sizeof *b, count * sizeof *b, b);
    for (size_t i = 0; i < count; i++)
        sum[i] = half_from_double((double)half_to_float(sum[i]) + half_to_float(b[i]));
}

static const struct builtin builtins[] = {
    {
        .name = "vecadd_u32",
        .definition = vecadd_u32_definition,
        .plan = vecadd_u32_plan,
        .ptx = vecadd_u32_ptx,
        .control_entry = "vecadd_u32_control",
        .control_case = "n=4099",
        .check_entry = "check_vecadd_u32",
        .generators = {GENERATE_BITS, GENERATE_BITS},
        .reference = reference_vecadd_u32,
    },
    {
        .name = "vectoradd",
        .definition = vectoradd_definition,
        .plan = vectoradd_plan,
        .ptx = vectoradd_ptx,
        .control_entry = "vectoradd_control",
        .control_case = "size=65",
        .check_entry = "check_vectoradd",
        .generators = {GENERATE_NORMAL_FP16, GENERATE_NORMAL_FP16},
        .reference = reference_vectoradd,
    },
};

const struct builtin *builtin_at(size_t index) {
    return index < ARRAY_LEN(builtins) ? &builtins[index] : NULL;
}

static void load(const struct builtin *builtin, struct known_operation *known) {
    struct error err;
    known->builtin = builtin;
    known->definition = json_parse(builtin->definition, strlen(builtin->definition), &err);
    bool valid = operation_read(known->definition, &known->operation, &err);
    assert(valid);
    (void)valid;
}

bool operation_by_name(const char *name, struct known_operation *known, struct error *err) {
    buffer_scoped names = {0};
    for (size_t i = 0; i < ARRAY_LEN(builtins); i++) {
        buffer_format(&names, "%s%s", i ? ", " : "", builtins[i].name);
        if (!text_equal(builtins[i].name, name)) continue;
        load(&builtins[i], known);
        return true;
    }
    error_set(err, ERR_NOT_FOUND, NULL, "there is no operation '%s'", name);
    return FAIL_ADVISING(err, "This version of krerun has: %s.", buffer_text(&names));
}

bool operation_by_digest(const struct digest *digest, struct known_operation *known) {
    for (size_t i = 0; i < ARRAY_LEN(builtins); i++) {
        load(&builtins[i], known);
        if (digest_equal(&known->operation.digest, digest)) return true;
        known_operation_free(known);
    }
    return false;
}

void known_operation_free(struct known_operation *known) {
    json_decref(known->definition);
    known->definition = NULL;
}

const struct tensor *operation_output(const struct known_operation *known) {
    return &known->operation.tensors[known->operation.tensor_count - 1];
}

void operation_expect(const struct known_operation *known, const struct launch_id *id,
                      uint64_t first, size_t count, void *out) {
    struct stream inputs[MAX_TENSORS];
    for (size_t i = 0; i + 1 < known->operation.tensor_count; i++)
        inputs[i] = inputs_stream(id, i, known->builtin->generators[i]);
    known->builtin->reference(inputs, first, count, out);
}

struct launch_id witness_launch(const struct digest *seed, size_t case_number,
                                size_t sample_count) {
    return (struct launch_id){*seed, (uint32_t)case_number,
                              (uint32_t)(WARMUP_LAUNCHES + sample_count - 1)};
}

uint64_t witness_position(const struct launch_id *id, size_t number, uint64_t elements) {
    return inputs_secret_position(id, FIRST_WITNESS_NUMBER + (uint32_t)number, elements);
}

static bool read_shipped_ptx(const void *context, const char *name, struct buffer *data,
                             struct error *err) {
    (void)name, (void)err;
    buffer_append_text(data, ((const struct builtin *)context)->ptx);
    return true;
}

struct bundle *operation_control(const struct known_operation *known, struct error *err) {
    const struct builtin *builtin = known->builtin;
    json_auto_t *source = json_parse(builtin->plan, strlen(builtin->plan), err);
    json_t *step = json_array_get(json_at(json_array_get(json_at(source, "plans"), 0), "steps"), 0);
    json_object_set_new(step, "entry", json_string(builtin->control_entry));
    json_object_set_new(
        source, "cases",
        json_pack("[{s:o}]", "axes", axes_json_from_text(builtin->control_case, err)));
    return pack_bundle(source, &(struct file_source){read_shipped_ptx, builtin}, err);
}
