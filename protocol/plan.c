#include "protocol/plan.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "protocol/expression.h"
#include "protocol/plan_arguments.h"

#define MAX_SYMBOL_LENGTH 8192 /* Mangled template names run to thousands of characters. */
#define MAX_BLOCK_THREADS 1024
#define MAX_GRID_YZ 65535

struct scratch_source {
    char name[NAME_SIZE];
    json_t *bytes;
    uint64_t fill;
};

struct global_source {
    char module[NAME_SIZE], constant[NAME_SIZE];
    json_t *symbol;
};

struct plan_source {
    struct scratch_source scratch[MAX_SCRATCH];
    struct global_source globals[MAX_GLOBALS];
    json_t *steps[MAX_STEPS];
    size_t scratch_count, global_count, step_count;
};

struct step_source {
    struct step step;
    char module[NAME_SIZE];
    json_t *entry, *grid, *block, *cluster, *shared_memory, *carveout, *arguments, *to, *from,
        *bytes;
};

static const struct field scratch_fields[] = {
    FIELD(struct scratch_source, name, "name", &name_field),
    FIELD(struct scratch_source, bytes, "bytes", &json_field),
    FIELD(struct scratch_source, fill, "fill", &integer_field, .max = UINT8_MAX),
    FIELDS_END,
};

static const struct field global_fields[] = {
    FIELD(struct global_source, module, "module", &name_field, .optional = true),
    FIELD(struct global_source, symbol, "symbol", &json_field),
    FIELD(struct global_source, constant, "constant", &name_field),
    FIELDS_END,
};

static const struct field plan_fields[] = {
    FIELD_LIST(struct plan_source, scratch, scratch_count, "scratch", &record_field,
               .detail = scratch_fields, .optional = true),
    FIELD_LIST(struct plan_source, globals, global_count, "globals", &record_field,
               .detail = global_fields, .optional = true),
    FIELD_LIST(struct plan_source, steps, step_count, "steps", &json_field, .min_count = 1),
    FIELDS_END,
};

static const char *const step_types[] = {"launch", "memset", "copy", NULL};

static const char *const cluster_schedulings[] = {"default", "spread", "balanced", NULL};

#define STEP_TYPE FIELD(struct step_source, step.type, "type", &enum_field, .detail = step_types)
#define STEP_AFTER                                                                                 \
    FIELD_LIST(struct step_source, step.after, step.after_count, "after", &integer_field,          \
               .optional = true)

static const struct field step_type_fields[] = {STEP_TYPE, FIELDS_OPEN_END};

static const struct field launch_fields[] = {
    STEP_TYPE,
    STEP_AFTER,
    FIELD(struct step_source, module, "module", &name_field, .optional = true),
    FIELD(struct step_source, entry, "entry", &json_field),
    FIELD(struct step_source, grid, "grid", &json_field),
    FIELD(struct step_source, block, "block", &json_field),
    FIELD(struct step_source, shared_memory, "sharedMemory", &json_field, .optional = true),
    FIELD(struct step_source, cluster, "cluster", &json_field, .optional = true),
    FIELD(struct step_source, step.launch.cluster_scheduling, "clusterScheduling", &enum_field,
          .detail = cluster_schedulings, .optional = true),
    FIELD(struct step_source, carveout, "sharedMemoryCarveout", &json_field, .optional = true),
    FIELD(struct step_source, step.launch.cooperative, "cooperative", &boolean_field,
          .optional = true),
    FIELD(struct step_source, step.launch.programmatic_serialization, "programmaticSerialization",
          &boolean_field, .optional = true),
    FIELD(struct step_source, arguments, "arguments", &json_field),
    FIELDS_END,
};

static const struct field memset_fields[] = {
    STEP_TYPE,
    STEP_AFTER,
    FIELD(struct step_source, to, "to", &json_field),
    FIELD(struct step_source, bytes, "bytes", &json_field),
    FIELD(struct step_source, step.value, "value", &integer_field, .max = UINT32_MAX),
    FIELD(struct step_source, step.value_bytes, "valueBytes", &integer_field, .min = 1, .max = 4,
          .optional = true),
    FIELDS_END,
};

static const struct field copy_fields[] = {
    STEP_TYPE,
    STEP_AFTER,
    FIELD(struct step_source, to, "to", &json_field),
    FIELD(struct step_source, from, "from", &json_field),
    FIELD(struct step_source, bytes, "bytes", &json_field),
    FIELDS_END,
};

static bool add_buffer(struct plan *plan, const char *name, struct plan_buffer buffer,
                       struct error *err) {
    for (size_t i = 0; i < plan->buffer_count; i++)
        if (text_equal(plan->buffers[i].name, name))
            return FAIL(err, ERR_MALFORMED,
                        "Tensors, scratch and constants share one set of names.",
                        "two buffers are named '%s'", name);
    TEXT_COPY(buffer.name, name);
    plan->buffers[plan->buffer_count++] = buffer;
    return true;
}

static bool add_buffers(const struct bundle *bundle, const struct operation *operation,
                        const struct plan_source *source, struct plan *plan, struct error *err) {
    for (size_t i = 0; i < operation->tensor_count; i++) {
        const struct tensor *tensor = &operation->tensors[i];
        struct plan_buffer buffer = {.role = tensor->is_output ? ROLE_OUTPUT : ROLE_INPUT};
        if (!tensor_elements(tensor, &plan->axes, &buffer.bytes, err)) return false;
        buffer.bytes *= dtype_size(tensor->dtype);
        if (!add_buffer(plan, tensor->name, buffer, err)) return false;
    }
    for (size_t i = 0; i < source->scratch_count; i++) {
        const struct scratch_source *scratch = &source->scratch[i];
        struct plan_buffer buffer = {.role = ROLE_SCRATCH, .fill = scratch->fill};
        if (!expression_read_size(scratch->bytes, &plan->axes, 1, MAX_BUFFER_BYTES, &buffer.bytes,
                                  err))
            return FAIL_WITHIN(err, "the size of scratch '%s'", scratch->name);
        if (!add_buffer(plan, scratch->name, buffer, err)) return false;
    }
    for (size_t i = 0; i < bundle->constant_count; i++) {
        const struct constant *constant = &bundle->constants[i];
        struct plan_buffer buffer = {
            .role = ROLE_CONSTANT, .bytes = constant->blob.bytes, .blob = constant->blob.digest};
        if (!add_buffer(plan, constant->name, buffer, err)) return false;
    }
    return true;
}

/* The name may be left out when there is only one module. */
static bool find_module(const struct bundle *bundle, const char *name, size_t *index,
                        struct error *err) {
    for (*index = 0; *index < bundle->module_count; ++*index)
        if (name[0] ? text_equal(bundle->modules[*index].name, name) : bundle->module_count == 1)
            return true;
    static const char advice[] = "Name one of the entries under \"modules\".";
    if (name[0]) return FAIL(err, ERR_MALFORMED, advice, "there is no module '%s'", name);
    return FAIL(err, ERR_MALFORMED, advice, "lacks \"module\", and the bundle has %zu",
                bundle->module_count);
}

static bool read_symbol(json_t *value, const char **symbol, struct error *err) {
    *symbol = json_string_value(value);
    if (*symbol && **symbol && strlen(*symbol) <= MAX_SYMBOL_LENGTH && text_is_printable(*symbol))
        return true;
    return FAIL(err, ERR_MALFORMED, "Use the name as it stands in the PTX or the cubin.",
                "must be a symbol's name, of at most %d bytes", MAX_SYMBOL_LENGTH);
}

static bool read_global(const struct bundle *bundle, const struct global_source *source,
                        struct global *global, struct error *err) {
    if (!find_module(bundle, source->module, &global->module, err)) return false;
    if (!read_symbol(source->symbol, &global->symbol, err)) return FAIL_AT_KEY(err, "symbol");
    for (global->constant = 0; global->constant < bundle->constant_count; global->constant++)
        if (text_equal(bundle->constants[global->constant].name, source->constant)) return true;
    return FAIL(err, ERR_MALFORMED, "Declare it under \"constants\".", "there is no constant '%s'",
                source->constant);
}

static bool read_shape(const struct plan *plan, json_t *list, uint64_t max, uint64_t shape[3],
                       struct error *err) {
    shape[1] = shape[2] = 1;
    return plan_read_extents(plan, list, 1, 3, max, shape, err);
}

static bool check_geometry(const struct plan *plan, const struct launch *launch,
                           struct error *err) {
    static const char advice[] = "CUDA refuses such a launch; change its shape.";
    struct label axes = axes_text(&plan->axes);
    uint64_t threads = launch->block[0] * launch->block[1] * launch->block[2];
    if (threads > MAX_BLOCK_THREADS)
        return FAIL(err, ERR_MALFORMED, advice,
                    "a block has %" PRIu64 " threads for %s, more than %d", threads, axes.text,
                    MAX_BLOCK_THREADS);
    if (launch->grid[1] > MAX_GRID_YZ || launch->grid[2] > MAX_GRID_YZ)
        return FAIL(err, ERR_MALFORMED, advice, "the grid's y or z is above %d for %s", MAX_GRID_YZ,
                    axes.text);
    for (size_t i = 0; i < 3; i++)
        if (launch->cluster[i] && launch->grid[i] % launch->cluster[i])
            return FAIL(err, ERR_MALFORMED, advice,
                        "the grid is not a multiple of the cluster for %s", axes.text);
    return true;
}

static bool read_launch(const struct bundle *bundle, const struct plan *plan,
                        const struct step_source *source, struct launch *launch,
                        struct error *err) {
    if (!find_module(bundle, source->module, &launch->module, err)) return false;
    if (!read_symbol(source->entry, &launch->entry, err)) return FAIL_AT_KEY(err, "entry");
    if (!read_shape(plan, source->grid, INT32_MAX, launch->grid, err))
        return FAIL_AT_KEY(err, "grid");
    if (!read_shape(plan, source->block, MAX_BLOCK_THREADS, launch->block, err))
        return FAIL_AT_KEY(err, "block");
    if (source->cluster && !read_shape(plan, source->cluster, 16, launch->cluster, err))
        return FAIL_AT_KEY(err, "cluster");
    if (source->shared_memory && !expression_read_size(source->shared_memory, &plan->axes, 0,
                                                       MIB(1), &launch->shared_memory, err))
        return FAIL_AT_KEY(err, "sharedMemory");
    int64_t carveout = -1;
    if (source->carveout && !expression_read(source->carveout, &plan->axes, 0, 100, &carveout, err))
        return FAIL_AT_KEY(err, "sharedMemoryCarveout");
    launch->carveout = (int)carveout;
    if (!plan_read_arguments(plan, source->arguments, launch, err))
        return FAIL_AT_KEY(err, "arguments");
    return check_geometry(plan, launch, err);
}

static bool check_memset(struct step *step, struct error *err) {
    if (!step->value_bytes) step->value_bytes = 1;
    uint64_t width = step->value_bytes;
    if (width == 3 || step->value >> (8 * width) || step->bytes % width || step->to.offset % width)
        return FAIL(err, ERR_MALFORMED, "Correct \"valueBytes\", which is 1 unless given.",
                    "\"valueBytes\" must be 1, 2 or 4, hold the value, and divide the offset and "
                    "the length");
    return true;
}

static bool read_transfer(const struct plan *plan, const struct step_source *source,
                          struct step *step, struct error *err) {
    if (!expression_read_size(source->bytes, &plan->axes, 1, MAX_BUFFER_BYTES, &step->bytes, err))
        return FAIL_AT_KEY(err, "bytes");
    if (!plan_read_location(plan, source->to, step->bytes, &step->to, err))
        return FAIL_AT_KEY(err, "to");
    const struct plan_buffer *written = &plan->buffers[step->to.buffer];
    if (written->role == ROLE_INPUT || written->role == ROLE_CONSTANT)
        return FAIL(err, ERR_MALFORMED, "Write to an output or to scratch.", "'%s' is read-only",
                    written->name);
    if (step->type == STEP_MEMSET) return check_memset(step, err);
    if (!plan_read_location(plan, source->from, step->bytes, &step->from, err))
        return FAIL_AT_KEY(err, "from");
    if (step->from.buffer == step->to.buffer && step->from.offset < step->to.offset + step->bytes &&
        step->to.offset < step->from.offset + step->bytes)
        return FAIL(err, ERR_MALFORMED, "Copy by way of scratch.", "the two ranges overlap");
    return true;
}

static bool read_step(const struct bundle *bundle, struct plan *plan, size_t index, json_t *object,
                      struct error *err) {
    static const struct field *const fields[] = {launch_fields, memset_fields, copy_fields};
    struct step_source source = {0};
    if (!record_read(object, step_type_fields, &source, err) ||
        !record_read(object, fields[source.step.type], &source, err))
        return false;
    struct step *step = &plan->steps[index];
    *step = source.step;
    if (index > 0 && !json_object_get(object, "after"))
        step->after[step->after_count++] = index - 1;
    for (size_t i = 0; i < step->after_count; i++)
        if (step->after[i] >= index)
            return FAIL(err, ERR_MALFORMED,
                        "Steps are numbered from 0, and depend only on earlier ones.",
                        "cannot come after step %" PRIu64, step->after[i]);
    return step->type == STEP_LAUNCH ? read_launch(bundle, plan, &source, &step->launch, err)
                                     : read_transfer(plan, &source, step, err);
}

static bool read_plan(const struct bundle *bundle, const struct operation *operation,
                      json_t *object, struct plan *plan, struct error *err) {
    struct plan_source source;
    if (!record_read(object, plan_fields, &source, err) ||
        !add_buffers(bundle, operation, &source, plan, err))
        return false;
    plan->global_count = source.global_count;
    for (size_t i = 0; i < source.global_count; i++) {
        if (read_global(bundle, &source.globals[i], &plan->globals[i], err)) continue;
        error_at_index(err, i);
        return FAIL_AT_KEY(err, "globals");
    }
    plan->step_count = source.step_count;
    plan->steps = allocate(source.step_count, sizeof *plan->steps);
    for (size_t i = 0; i < source.step_count; i++) {
        if (read_step(bundle, plan, i, source.steps[i], err)) continue;
        error_at_index(err, i);
        return FAIL_AT_KEY(err, "steps");
    }
    return true;
}

bool plan_resolve(const struct bundle *bundle, const struct operation *operation, size_t case_index,
                  struct plan *plan, struct error *err) {
    const struct bundle_case *item = &bundle->cases[case_index];
    plan->axes = item->axes;
    if (!operation_check_case(operation, &item->axes, err)) return false;
    if (read_plan(bundle, operation, bundle->plans[item->plan], plan, err)) return true;
    error_at_index(err, item->plan);
    return FAIL_AT_KEY(err, "plans");
}

void plan_free(struct plan *plan) {
    for (size_t i = 0; i < plan->step_count; i++) {
        buffer_free(&plan->steps[i].launch.bytes);
        buffer_free(&plan->steps[i].launch.arguments);
        buffer_free(&plan->steps[i].launch.relocations);
    }
    free(plan->steps);
    memset(plan, 0, sizeof *plan);
}

uint64_t plan_bytes(const struct plan *plan) {
    uint64_t total = 0;
    for (size_t i = 0; i < plan->buffer_count; i++) total += plan->buffers[i].bytes;
    return total;
}

bool bundle_check_plans(const struct bundle *bundle, const struct operation *operation,
                        uint64_t *buffer_bytes, struct error *err) {
    *buffer_bytes = 0;
    if (!text_equal(bundle->operation_name, operation->name) ||
        !digest_equal(&bundle->operation, &operation->digest))
        return FAIL(err, ERR_MALFORMED, "Pack the bundle again with this version of krerun.",
                    "the bundle is for another definition of '%s'", bundle->operation_name);
    for (size_t i = 0; i < bundle->case_count; i++) {
        SCOPED(plan_free) struct plan plan = {0};
        if (!plan_resolve(bundle, operation, i, &plan, err)) return false;
        *buffer_bytes = max_u64(*buffer_bytes, plan_bytes(&plan));
    }
    return true;
}
