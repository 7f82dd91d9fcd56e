#include "agent/executor/inspection.h"

#include <inttypes.h>
#include <math.h>

#include "agent/executor/recompute.h"
#include "kernels/element.h"

/* Secret positions that a costly check on the device looks at. */
#define DEVICE_SAMPLES 4096
/* Apart from the numbers of the CPU's windows and of the witnesses. */
#define SECRET_LAUNCH_NUMBER 0x40000000U

struct findings {
    struct finding output;
    struct finding regions[MAX_PLAN_BUFFERS][REGION_COUNT];
};

/* Two of a case's first samples are checked in full, and the first of the two more deeply on the
 * CPU. Returns 1 or 2 for those, and 0 for the rest. */
static unsigned secret_rank(const struct launch_id *id) {
    struct launch_id first = {id->seed, id->case_number, 0};
    uint64_t one = inputs_secret_position(&first, SECRET_LAUNCH_NUMBER, MIN_SAMPLES);
    uint64_t other =
        (one + 1 + inputs_secret_position(&first, SECRET_LAUNCH_NUMBER + 1, MIN_SAMPLES - 1)) %
        MIN_SAMPLES;
    if (id->launch == WARMUP_LAUNCHES + one) return 1;
    return id->launch == WARMUP_LAUNCHES + other ? 2 : 0;
}

static bool queue_output_check(const struct workspace *workspace, const struct launch_id *id,
                               bool in_full) {
    struct gpu *gpu = workspace->gpu;
    const struct builtin *builtin = workspace->operation->builtin;
    struct output output = output_of(workspace);
    struct check_arguments check = {.elements = output.elements,
                                    .finding = workspace->findings,
                                    .scratch = workspace->check_scratch,
                                    .secret = inputs_secret_stream(id)};
    for (size_t i = 0; i <= output.buffer; i++) check.tensors[i] = workspace->addresses[i];
    for (size_t i = 0; i < workspace->plan.axes.count; i++)
        check.axes[i] = workspace->plan.axes.items[i].value;
    uint64_t threads =
        max_u64(workspace->plan.buffers[0].bytes / sizeof(struct quad), output.elements / 4);
    if (builtin->check_style == CHECK_SAMPLED) {
        check.samples = in_full ? 0 : DEVICE_SAMPLES;
        threads = check.samples ? check.samples : output.elements;
    }
    char entry[NAME_SIZE + 8];
    TEXT_FORMAT(entry, "check_%s", builtin->name);
    bool ok = !check.scratch || CUDA(gpu, cuMemsetD8Async, check.scratch, 0,
                                     workspace->check_scratch_bytes, gpu->stream);
    for (; ok && check.pass <= builtin->extra_check_passes; check.pass++)
        ok = gpu_run_harness(gpu, entry, threads, &check);
    return ok;
}

/* The findings are cleared only now, so that nothing the kernel wrote there survives. */
static bool check_on_device(const struct workspace *workspace, const struct launch_id *id,
                            bool in_full, struct findings *findings) {
    struct gpu *gpu = workspace->gpu;
    size_t buffers = workspace->plan.buffer_count;
    size_t bytes = sizeof findings->output + buffers * sizeof findings->regions[0];
    findings->output = (struct finding)NO_FINDING;
    for (size_t i = 0; i < buffers; i++)
        for (size_t region = 0; region < REGION_COUNT; region++)
            findings->regions[i][region] = findings->output;
    if (!gpu_write(gpu, workspace->findings, findings, bytes)) return false;

    for (size_t i = 0; i < buffers; i++) {
        for (enum region region = 0; region < REGION_COUNT; region++) {
            struct span span = workspace_span(workspace, id, i, region);
            span.finding =
                workspace->findings + (1 + i * REGION_COUNT + region) * sizeof(struct finding);
            const char *entry = inputs_are_typed(span.stream) ? "defined_verify" : "harness_verify";
            if (span.to &&
                !gpu_run_harness(gpu, entry, (span.to - span.from) / sizeof(struct quad), &span))
                return false;
        }
    }
    return (!workspace->operation->builtin || queue_output_check(workspace, id, in_full)) &&
           gpu_read(gpu, findings, workspace->findings, bytes);
}

static bool report_changed_input(const struct workspace *workspace, const struct launch_id *id,
                                 size_t buffer, struct finding finding) {
    const struct tensor *tensor = &workspace->operation->operation.tensors[buffer];
    size_t size = dtype_size(tensor->dtype);
    uint64_t index = finding.first / size;
    uint64_t expected = 0;
    uint64_t actual = 0;
    inputs_generate(workspace_span(workspace, id, buffer, REGION_INPUT).stream, index * size, size,
                    &expected);
    if (!gpu_read(workspace->gpu, &actual, workspace->addresses[buffer] + index * size, size))
        return false;
    return GPU_FAIL(workspace->gpu, FAILURE_INPUT_CHANGED,
                    "the kernel changed its input: %s[%" PRIu64 "] was %s and is now %s",
                    tensor->name, index, element_text(tensor->dtype, &expected).text,
                    element_text(tensor->dtype, &actual).text);
}

static bool report_guard_hit(const struct workspace *workspace, const struct launch_id *id,
                             size_t index, enum region region, uint64_t offset) {
    const struct plan_buffer *buffer = &workspace->plan.buffers[index];
    struct span span = workspace_span(workspace, id, index, region);
    uint8_t expected;
    uint8_t actual;
    inputs_generate(span.stream, offset, 1, &expected);
    bool after = region == REGION_GUARD_AFTER;
    return gpu_read(workspace->gpu, &actual, span.base + offset, 1) &&
           GPU_FAIL(workspace->gpu, FAILURE_GUARD_HIT,
                    "the kernel wrote %s of '%s', which has %" PRIu64
                    " bytes, first at byte %" PRId64 ": it was 0x%02x and is now 0x%02x",
                    after ? "past the end" : "before the start", buffer->name, buffer->bytes,
                    (int64_t)offset - (after ? 0 : GUARD_BYTES), expected, actual);
}

static bool check_regions(const struct workspace *workspace, const struct launch_id *id,
                          const struct findings *findings) {
    for (size_t i = 0; i < workspace->plan.buffer_count; i++) {
        const struct finding *regions = findings->regions[i];
        if (regions[REGION_INPUT].count)
            return report_changed_input(workspace, id, i, regions[REGION_INPUT]);
        for (enum region region = REGION_GUARD_BEFORE; region <= REGION_GUARD_AFTER; region++)
            if (regions[region].count)
                return report_guard_hit(workspace, id, i, region, regions[region].first);
    }
    return true;
}

/* Nobody is accused on the GPU's word alone. */
static bool confirm_wrong_output(const struct workspace *workspace, const struct launch_id *id,
                                 struct finding finding) {
    struct gpu *gpu = workspace->gpu;
    struct output output = output_of(workspace);
    struct comparison comparison = {0};
    uint64_t suspect = min_u64(finding.first, output.elements - 1);
    if (workspace->operation->builtin->check_style != CHECK_WHOLE_ONLY) {
        if (!recompute_range(workspace, id, suspect, 1, &comparison)) return false;
    } else {
        /* Of two elements that are out of order, one is wrong. Each stretch of a search costs a
         * pass over the input, so a large output is searched only if that gives no answer. */
        bool try_pair = suspect > 0 && output.elements > ELEMENTS_AT_ONCE;
        if ((try_pair && !recompute_range(workspace, id, suspect - 1, 2, &comparison)) ||
            !recompute_range(workspace, id, 0, output.elements, &comparison))
            return false;
    }
    if (!comparison.differs) return comparison_unconfirmed(gpu, output.tensor, finding);
    bool counted = workspace->operation->builtin->check_style == CHECK_EVERY_ELEMENT;
    return comparison_fail(gpu, id, &comparison,
                           counted ? wrong_count_text(finding, output.elements).text : "");
}

bool inspect_regions(const struct workspace *workspace, const struct launch_id *id) {
    struct findings findings;
    return check_on_device(workspace, id, false, &findings) &&
           check_regions(workspace, id, &findings);
}

bool inspect_launch(const struct workspace *workspace, const struct launch_id *id,
                    double *max_error) {
    struct findings findings;
    struct comparison comparison = {0};
    bool in_full = secret_rank(id) || output_of(workspace).elements <= DEVICE_SAMPLES;
    if (!check_on_device(workspace, id, in_full, &findings) ||
        !check_regions(workspace, id, &findings))
        return false;
    if (findings.output.count) return confirm_wrong_output(workspace, id, findings.output);
    if (!recompute_some(workspace, id, secret_rank(id) == 1, &comparison)) return false;
    *max_error =
        fmax(*max_error, fmax(comparison.max_error,
                              isfinite(findings.output.max_error) ? findings.output.max_error : 0));
    return !comparison.differs ||
           comparison_fail(workspace->gpu, id, &comparison, PASSED_ON_THE_DEVICE);
}

static bool missed(const struct workspace *workspace, const char *check) {
    return GPU_FAIL(workspace->gpu, FAILURE_CONTROL_MISSED, "%s did not catch the negative control",
                    check);
}

bool inspect_changed_bytes(const struct workspace *workspace, const struct launch_id *id) {
    struct findings findings;
    for (enum region region = 0; region < REGION_COUNT; region++) {
        struct span span = workspace_span(workspace, id, 0, region);
        uint8_t byte;
        inputs_generate(span.stream, span.from, 1, &byte);
        byte ^= 1;
        if (!gpu_write(workspace->gpu, span.base + span.from, &byte, 1)) return false;
    }
    if (!check_on_device(workspace, id, true, &findings)) return false;
    for (enum region region = 0; region < REGION_COUNT; region++)
        if (findings.regions[0][region].count != 1)
            return missed(workspace, "the check of inputs and guards");
    return true;
}

bool inspect_control(const struct workspace *workspace, const struct launch_id *id) {
    struct findings full;
    struct findings sampled;
    struct comparison comparison = {0};
    if (!check_on_device(workspace, id, true, &full) ||
        !check_on_device(workspace, id, false, &sampled) ||
        !recompute_some(workspace, id, true, &comparison))
        return false;
    if (!full.output.count || !sampled.output.count)
        return missed(workspace, "the check on the GPU");
    return comparison.differs ? inspect_changed_bytes(workspace, id)
                              : missed(workspace, "the check on the CPU");
}

bool inspect_witnesses(const struct workspace *workspace, const struct launch_id *id,
                       struct case_result *result) {
    struct output output = output_of(workspace);
    for (result->witness_count = 0; result->witness_count < WITNESS_COUNT;
         result->witness_count++) {
        uint64_t bits = 0;
        uint64_t position = witness_position(id, result->witness_count, output.elements);
        if (!gpu_read(workspace->gpu, &bits, output.address + position * output.element_size,
                      output.element_size))
            return false;
        TEXT_COPY(result->witnesses[result->witness_count],
                  element_hex(output.tensor->dtype, &bits).text);
    }
    return true;
}
