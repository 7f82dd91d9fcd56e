#include "agent/executor/recompute.h"

#include <inttypes.h>
#include <math.h>

#include "kernels/element.h"

/* In input elements generated, of which a core makes about 100 million a second. */
#define EFFORT (UINT64_C(1) << 17)
#define DEEP_EFFORT (UINT64_C(1) << 21)
#define WINDOWS 17 /* the last is at the output's end */
#define LONGEST_WINDOW 256
#define FEWEST_ELEMENTS 3

struct output output_of(const struct workspace *workspace) {
    struct output output = {.buffer = workspace->operation->operation.tensor_count - 1,
                            .tensor = operation_output(workspace->operation)};
    output.address = workspace->addresses[output.buffer];
    output.element_size = dtype_size(output.tensor->dtype);
    output.elements = workspace->plan.buffers[output.buffer].bytes / output.element_size;
    return output;
}

void comparison_note(struct comparison *comparison, const struct tensor *tensor, const void *actual,
                     const struct expectation *expected) {
    comparison->differs = true;
    TEXT_FORMAT(comparison->text, "%s[%" PRIu64 "] is %s, not %s", tensor->name, expected->index,
                element_text(tensor->dtype, actual).text, expectation_text(expected).text);
    comparison->element = (struct wrong_element){
        .index = expected->index, .expected = expected->value, .tolerance = expected->tolerance};
    TEXT_COPY(comparison->element.tensor, tensor->name);
    TEXT_COPY(comparison->element.actual, element_hex(tensor->dtype, actual).text);
}

struct label wrong_count_text(struct finding finding, uint64_t elements) {
    struct label label;
    TEXT_FORMAT(label.text, "; %llu of %" PRIu64 " elements %s wrong", finding.count, elements,
                finding.count == 1 ? "is" : "are");
    return label;
}

bool comparison_fail(struct gpu *gpu, const struct launch_id *id,
                     const struct comparison *comparison, const char *remark) {
    struct wrong_element element = comparison->element;
    element.case_number = id->case_number;
    element.launch = id->launch;
    if (isfinite(element.expected + element.tolerance)) gpu->failure.element = element;
    return GPU_FAIL(gpu, FAILURE_WRONG_OUTPUT, "%s%s", comparison->text, remark);
}

bool comparison_unconfirmed(struct gpu *gpu, const struct tensor *tensor, struct finding finding) {
    return GPU_FAIL(gpu, FAILURE_CHECKERS_DISAGREE,
                    "the GPU finds %s[%llu] wrong, and the CPU does not", tensor->name,
                    finding.first);
}

/* `starts` are in ascending order, of windows that do not overlap. */
static bool compare_windows(const struct workspace *workspace, const struct problem *problem,
                            const uint64_t *starts, size_t windows, size_t length,
                            struct comparison *comparison) {
    struct output output = output_of(workspace);
    size_t count = windows * length;
    SCOPED(free_indirect) struct expectation *expected = allocate(count, sizeof *expected);
    SCOPED(free_indirect) uint8_t *actual = allocate(count, output.element_size);
    uint64_t addresses[WINDOWS];
    for (size_t i = 0; i < windows; i++)
        addresses[i] = output.address + starts[i] * output.element_size;
    if (!gpu_read_pieces(workspace->gpu, actual, addresses, windows, length * output.element_size))
        return false;
    for (size_t i = 0; i < count; i++) expected[i].index = starts[i / length] + i % length;
    reference_compute(workspace->operation->builtin->reference, problem, expected, count);
    for (size_t i = 0; i < count && !comparison->differs; i++) {
        const uint8_t *bytes = actual + i * output.element_size;
        double value = element_value(output.tensor->dtype, bytes);
        if (!element_matches(value, &expected[i]))
            comparison_note(comparison, output.tensor, bytes, &expected[i]);
        else
            comparison->max_error = fmax(comparison->max_error, fabs(value - expected[i].value));
    }
    return true;
}

bool recompute_range(const struct workspace *workspace, const struct launch_id *id, uint64_t first,
                     uint64_t count, struct comparison *comparison) {
    struct problem problem = operation_problem(workspace->operation, &workspace->plan.axes, id);
    for (uint64_t start = first; start < first + count && !comparison->differs;
         start += ELEMENTS_AT_ONCE)
        if (!compare_windows(workspace, &problem, &start, 1,
                             min_u64(ELEMENTS_AT_ONCE, first + count - start), comparison))
            return false;
    return true;
}

bool recompute_some(const struct workspace *workspace, const struct launch_id *id, bool deeply,
                    struct comparison *comparison) {
    struct problem problem = operation_problem(workspace->operation, &workspace->plan.axes, id);
    struct reference_cost cost = workspace->operation->builtin->reference->cost(&problem);
    uint64_t elements = output_of(workspace).elements;
    if (cost.per_call > EFFORT && !deeply) return true;
    uint64_t affordable =
        max_u64((deeply ? DEEP_EFFORT : EFFORT) / max_u64(cost.per_element, 2), FEWEST_ELEMENTS);
    if (elements <= affordable) return recompute_range(workspace, id, 0, elements, comparison);

    /* One window lies in each equal stretch of the output. */
    size_t windows = min_u64(affordable, WINDOWS);
    size_t length = min_u64(affordable / windows, LONGEST_WINDOW);
    uint64_t stretch = (elements - length) / (windows - 1);
    uint64_t starts[WINDOWS];
    for (uint32_t i = 0; i + 1 < windows; i++)
        starts[i] = i * stretch + inputs_secret_position(id, i, stretch - length + 1);
    starts[windows - 1] = elements - length;
    return compare_windows(workspace, &problem, starts, windows, length, comparison);
}
