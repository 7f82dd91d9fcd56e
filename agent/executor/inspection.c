#include "agent/executor/inspection.h"

#include <inttypes.h>
#include <math.h>

#include "kernels/element.h"

/* The CPU checks a small output whole, and a larger one in secret windows and at its end. */
#define WHOLE_CHECK_ELEMENTS 65536
#define WINDOW_COUNT 16
#define WINDOW_ELEMENTS 256

struct output {
    size_t buffer;
    const struct tensor *tensor;
    uint64_t address, elements;
    size_t element_size;
};

struct mismatch {
    bool found;
    uint64_t index;
    struct label expected, actual;
};

struct findings {
    struct finding output;
    struct finding regions[MAX_PLAN_BUFFERS][REGION_COUNT];
};

static struct output output_of(const struct workspace *workspace) {
    struct output output = {.buffer = workspace->operation->operation.tensor_count - 1,
                            .tensor = operation_output(workspace->operation)};
    output.address = workspace->addresses[output.buffer];
    output.element_size = dtype_size(output.tensor->dtype);
    output.elements = workspace->plan.buffers[output.buffer].bytes / output.element_size;
    return output;
}

/* The findings are cleared only now, so that nothing the kernel wrote there survives. */
static bool check_on_device(const struct workspace *workspace, const struct launch_id *id,
                            struct findings *findings) {
    struct gpu *gpu = workspace->gpu;
    size_t buffers = workspace->plan.buffer_count;
    size_t bytes = sizeof findings->output + buffers * sizeof findings->regions[0];
    findings->output = (struct finding){NOTHING_FOUND, 0};
    for (size_t i = 0; i < buffers; i++)
        for (size_t region = 0; region < REGION_COUNT; region++)
            findings->regions[i][region] = findings->output;
    if (!gpu_write(gpu, workspace->findings, findings, bytes)) return false;

    for (size_t i = 0; i < buffers; i++) {
        for (enum region region = 0; region < REGION_COUNT; region++) {
            struct span span = workspace_span(workspace, id, i, region);
            span.finding =
                workspace->findings + (1 + i * REGION_COUNT + region) * sizeof(struct finding);
            if (span.to && !gpu_run_harness(gpu, "harness_verify",
                                            (span.to - span.from) / sizeof(struct quad), &span))
                return false;
        }
    }
    struct output output = output_of(workspace);
    struct check_arguments check = {.elements = output.elements, .finding = workspace->findings};
    for (size_t i = 0; i <= output.buffer; i++) check.tensors[i] = workspace->addresses[i];
    return gpu_run_harness(gpu, workspace->operation->builtin->check_entry,
                           output.elements * output.element_size / sizeof(struct quad), &check) &&
           gpu_read(gpu, findings, workspace->findings, bytes);
}

static bool compare_window(const struct workspace *workspace, const struct launch_id *id,
                           uint64_t first, size_t count, struct mismatch *mismatch,
                           double *max_error) {
    struct output output = output_of(workspace);
    enum dtype dtype = output.tensor->dtype;
    SCOPED(free_indirect) uint8_t *expected = allocate(count, output.element_size);
    SCOPED(free_indirect) uint8_t *actual = allocate(count, output.element_size);
    if (!gpu_read(workspace->gpu, actual, output.address + first * output.element_size,
                  count * output.element_size))
        return false;
    operation_expect(workspace->operation, id, first, count, expected);
    for (size_t i = 0; i < count && !mismatch->found; i++) {
        size_t at = i * output.element_size;
        double error =
            fabs(element_value(dtype, actual + at) - element_value(dtype, expected + at));
        if (error == 0) continue; /* NaN is not 0, so it never passes. */
        if (error > *max_error) *max_error = error;
        *mismatch = (struct mismatch){true, first + i, element_text(dtype, expected + at),
                                      element_text(dtype, actual + at)};
    }
    return true;
}

static bool check_on_cpu(const struct workspace *workspace, const struct launch_id *id,
                         struct mismatch *mismatch, double *max_error) {
    uint64_t elements = output_of(workspace).elements;
    if (elements <= WHOLE_CHECK_ELEMENTS)
        return compare_window(workspace, id, 0, elements, mismatch, max_error);
    uint64_t last_start = elements - WINDOW_ELEMENTS;
    for (uint32_t i = 0; i <= WINDOW_COUNT; i++) {
        uint64_t first =
            i < WINDOW_COUNT ? inputs_secret_position(id, i, last_start + 1) : last_start;
        if (!compare_window(workspace, id, first, WINDOW_ELEMENTS, mismatch, max_error))
            return false;
    }
    return true;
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

static bool check_regions(const struct workspace *workspace, const struct launch_id *id,
                          const struct findings *findings) {
    for (size_t i = 0; i < workspace->plan.buffer_count; i++) {
        const struct plan_buffer *buffer = &workspace->plan.buffers[i];
        const struct finding *regions = findings->regions[i];
        if (regions[REGION_INPUT].count)
            return report_changed_input(workspace, id, i, regions[REGION_INPUT]);
        if (regions[REGION_GUARD_BEFORE].count)
            return GPU_FAIL(workspace->gpu, FAILURE_GUARD_HIT,
                            "the kernel wrote before the start of '%s', first at byte -%llu",
                            buffer->name, GUARD_BYTES - regions[REGION_GUARD_BEFORE].first);
        if (regions[REGION_GUARD_AFTER].count)
            return GPU_FAIL(workspace->gpu, FAILURE_GUARD_HIT,
                            "the kernel wrote past the end of '%s', which has %" PRIu64
                            " bytes, first at byte %llu",
                            buffer->name, buffer->bytes, regions[REGION_GUARD_AFTER].first);
    }
    return true;
}

bool inspect_launch(const struct workspace *workspace, const struct launch_id *id,
                    double *max_error) {
    struct gpu *gpu = workspace->gpu;
    struct output output = output_of(workspace);
    struct findings findings;
    struct mismatch mismatch = {0};
    if (!check_on_device(workspace, id, &findings) || !check_regions(workspace, id, &findings))
        return false;
    if (!findings.output.count) {
        if (!check_on_cpu(workspace, id, &mismatch, max_error)) return false;
        return !mismatch.found ||
               GPU_FAIL(gpu, FAILURE_WRONG_OUTPUT,
                        "%s[%" PRIu64 "] is %s, not %s, although the check on the device passed it",
                        output.tensor->name, mismatch.index, mismatch.actual.text,
                        mismatch.expected.text);
    }
    /* Nobody is accused on the GPU's word alone. */
    if (findings.output.first < output.elements &&
        !compare_window(workspace, id, findings.output.first, 1, &mismatch, max_error))
        return false;
    if (!mismatch.found)
        return GPU_FAIL(gpu, FAILURE_CHECKERS_DISAGREE,
                        "the GPU finds %s[%llu] wrong, and the CPU does not", output.tensor->name,
                        findings.output.first);
    return GPU_FAIL(gpu, FAILURE_WRONG_OUTPUT,
                    "%s[%" PRIu64 "] is %s, not %s; %llu of %" PRIu64 " elements %s wrong",
                    output.tensor->name, mismatch.index, mismatch.actual.text,
                    mismatch.expected.text, findings.output.count, output.elements,
                    findings.output.count == 1 ? "is" : "are");
}

bool inspect_control(const struct workspace *workspace, const struct launch_id *id) {
    struct findings findings;
    struct mismatch mismatch = {0};
    double max_error = 0;
    if (!check_on_device(workspace, id, &findings) ||
        !check_on_cpu(workspace, id, &mismatch, &max_error))
        return false;
    return (findings.output.count && mismatch.found) ||
           GPU_FAIL(workspace->gpu, FAILURE_CONTROL_MISSED,
                    "the check on the %s did not catch the negative control",
                    mismatch.found ? "GPU" : "CPU");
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
