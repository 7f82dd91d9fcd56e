#include "kernels/builtin.h"

#include <assert.h>
#include <math.h>
#include <string.h>

#include "base/encoding.h"
#include "kernels/packing.h"
#include "protocol/measurement.h"

/* Apart from the numbers of the windows that the CPU checks. */
#define FIRST_WITNESS_NUMBER 0x80000000U

/* The build embeds these files. */
extern const char controls_ptx[];
#define DECLARE_FILES(name) extern const char name##_definition[], name##_plan[], name##_ptx[]
DECLARE_FILES(identity);
DECLARE_FILES(vecadd_u32);
DECLARE_FILES(vectoradd);
DECLARE_FILES(vectorsum);
DECLARE_FILES(prefixsum);
DECLARE_FILES(histogram);
DECLARE_FILES(grayscale);
DECLARE_FILES(sort);
DECLARE_FILES(matmul);
DECLARE_FILES(conv2d);
DECLARE_FILES(gemm_nt);
DECLARE_FILES(gemm_nt_bf16);
#define FILES(name) #name, name##_definition, name##_plan, name##_ptx

/* A large shift would hide a kernel that sums only a sample, so every other launch has none. */
static void scale_and_shift(const struct launch_id *id, const uint64_t *axes,
                            struct stream *stream) {
    (void)axes;
    stream->scale = 0.1F + 9.9F * inputs_parameter(id, 0);
    stream->shift = id->launch % 2 ? 0 : 200 * inputs_parameter(id, 1) - 100;
}

static void add_contention(const struct launch_id *id, const uint64_t *axes,
                           struct stream *stream) {
    stream->hot_value = (u32)(256 * inputs_parameter(id, 0));
    stream->hot_chance = (u32)((256 * min_u64(axes[0], 100) + 50) / 100);
}

static void add_rising_rows(const struct launch_id *id, const uint64_t *axes,
                            struct stream *stream) {
    (void)id;
    stream->quads_per_row = (u64)ceil(sqrt((double)axes[0]) / 4);
}

static const struct builtin builtins[] = {
    {FILES(vecadd_u32), &addition_reference, "n=4099", GENERATE_BITS, .is_addition = true},
    {FILES(vectoradd), &addition_reference, "size=65", GENERATE_NORMAL_FP16, .is_addition = true},
    {FILES(identity), &identity_reference, "size=1027", GENERATE_NORMAL_FP32},
    {FILES(vectorsum), &vectorsum_reference, "size=35", GENERATE_NORMAL_FP32, 1,
     .shape_input = scale_and_shift},
    {FILES(prefixsum), &prefixsum_reference, "size=515", GENERATE_NORMAL_FP32, 2},
    {FILES(histogram), &histogram_reference, "contention=10,size=1003", GENERATE_BYTES, 1,
     .shape_input = add_contention},
    {FILES(grayscale), &grayscale_reference, "size=33", GENERATE_UNIFORM_FP32},
    {FILES(sort), &sort_reference, "size=259", GENERATE_NORMAL_FP32, 1, CHECK_WHOLE_ONLY,
     .shape_input = add_rising_rows},
    {FILES(matmul), &matmul_reference, "m=19,n=21,k=35", GENERATE_UNIFORM_FP16, 0, CHECK_SAMPLED},
    {FILES(conv2d), &conv2d_reference, "batch=2,channels=3,kernelsize=3,size=9",
     GENERATE_NORMAL_FP32, 0, CHECK_SAMPLED},
    {FILES(gemm_nt), &gemm_nt_reference, "m=19,n=21,k=35", GENERATE_NORMAL_FP16, 0, CHECK_SAMPLED},
    {FILES(gemm_nt_bf16), &gemm_nt_reference, "m=19,n=21,k=35", GENERATE_NORMAL_BF16, 0,
     CHECK_SAMPLED},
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
    bundle_free(&known->reference);
    *known = (struct known_operation){0};
}

const struct tensor *operation_output(const struct known_operation *known) {
    return &known->operation.tensors[known->operation.tensor_count - 1];
}

struct problem operation_problem(const struct known_operation *known, const struct axes *axes,
                                 const struct launch_id *id) {
    const struct builtin *builtin = known->builtin;
    struct problem problem = {.dtype = known->operation.tensors[0].dtype};
    for (size_t i = 0; i < axes->count && i < ARRAY_LEN(problem.axes); i++)
        problem.axes[i] = axes->items[i].value;
    for (size_t i = 0; i < ARRAY_LEN(problem.inputs); i++)
        problem.inputs[i] = inputs_stream(id, i, builtin->generator);
    if (builtin->shape_input) builtin->shape_input(id, problem.axes, &problem.inputs[0]);
    return problem;
}

struct stream operation_input(const struct known_operation *known, const struct axes *axes,
                              const struct launch_id *id, size_t tensor) {
    return known->builtin
               ? operation_problem(known, axes, id).inputs[tensor]
               : inputs_drawn_stream(id, tensor, &known->operation.tensors[tensor], axes);
}

/* Over many elements, TF32's largest error is above 0.001 of a typical output, and fp32's far
 * below. */
const char *operation_precision(const struct known_operation *known, const struct axes *axes,
                                double max_error) {
    if (!known->builtin || known->builtin->reference != &conv2d_reference) return NULL;
    double typical = (double)axes_find(axes, "kernelsize")->value *
                     sqrt((double)axes_find(axes, "channels")->value);
    return max_error < 2.5e-4 * typical ? "fp32" : "TF32 or fp16";
}

struct launch_id witness_launch(const struct digest *seed, size_t case_number,
                                size_t sample_count) {
    return (struct launch_id){*seed, (uint32_t)case_number,
                              (uint32_t)(WARMUP_LAUNCHES + sample_count - 1)};
}

uint64_t witness_position(const struct launch_id *id, size_t number, uint64_t elements) {
    return inputs_secret_position(id, FIRST_WITNESS_NUMBER + (uint32_t)number, elements);
}

static bool read_embedded(const void *text, const char *name, struct buffer *data,
                          struct error *err) {
    (void)name, (void)err;
    buffer_append_text(data, text);
    return true;
}

static json_t *shipped_source(const struct builtin *builtin, bool small) {
    struct error unused;
    json_t *source = json_parse(builtin->plan, strlen(builtin->plan), &unused);
    if (small)
        json_object_set_new(
            source, "cases",
            json_pack("[{s:o}]", "axes", axes_json_from_text(builtin->control_case, &unused)));
    return source;
}

struct bundle *operation_shipped(const struct known_operation *known, bool small,
                                 struct error *err) {
    json_auto_t *source = shipped_source(known->builtin, small);
    return pack_bundle(source, &known->operation,
                       &(struct file_source){read_embedded, known->builtin->ptx}, err);
}

/* The launch of a kernel of device/controls.cu, with its flaw. */
static json_t *plain_step(const struct known_operation *known, json_t *axes_object) {
    const struct operation *operation = &known->operation;
    struct axes axes;
    struct error unused;
    axes_field.read(NULL, axes_object, &axes, &unused);
    uint64_t shape[5] = {[4] = 1};
    for (size_t i = 0; i < axes.count; i++) shape[i] = axes.items[i].value;
    char hex[2 * sizeof shape + 1];
    hex_encode(hex, shape, sizeof shape);
    return json_pack("{s:s, s:s+, s:[i], s:[i], s:[{s:s}, {s:s}, {s:s}, {s:s}]}", "type", "launch",
                     "entry", "plain_", operation->name, "grid", 4, "block", 64, "arguments",
                     "buffer", operation->tensors[0].name, "buffer",
                     operation->tensors[operation->tensor_count - 2].name, "buffer",
                     operation_output(known)->name, "bytes", hex);
}

struct bundle *operation_control(const struct known_operation *known, struct error *err) {
    const struct builtin *builtin = known->builtin;
    json_auto_t *source = shipped_source(builtin, true);
    if (builtin->is_addition) {
        json_t *step =
            json_array_get(json_at(json_array_get(json_at(source, "plans"), 0), "steps"), 0);
        json_object_set_new(step, "entry", json_sprintf("%s_control", builtin->name));
    } else {
        json_t *step =
            plain_step(known, json_at(json_array_get(json_at(source, "cases"), 0), "axes"));
        json_object_set_new(source, "plans", json_pack("[{s:[o]}]", "steps", step));
    }
    return pack_bundle(
        source, &known->operation,
        &(struct file_source){read_embedded, builtin->is_addition ? builtin->ptx : controls_ptx},
        err);
}
