#include "agent/executor/oracle.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "agent/executor/inspection.h"
#include "agent/executor/recompute.h"
#include "kernels/device/typed.h"
#include "kernels/element.h"

/* How many runs of each output the CPU compares: the last, and the rest at secret places. */
#define CPU_RUNS 17
/* No kernel is given the inputs of launches from about here on. */
#define OTHER_INPUTS 0x40000000U

/* A small or discrete output may well be zero, or the same for other inputs, in one draw. */
#define CONTROL_DRAWS 16

enum control { CONTROL_OTHER_INPUTS, CONTROL_ZEROS, CONTROL_CONSTANT, CONTROL_COUNT };

static bool blame_reference(struct gpu *gpu) {
    struct failure bare = gpu->failure;
    TEXT_FORMAT(gpu->failure.message, "the operation's reference: %s", bare.message);
    return false;
}

bool oracle_open(struct oracle *oracle, struct gpu *gpu, const struct known_operation *operation) {
    oracle->widened = *operation;
    definition_widen(&oracle->widened.operation);
    return program_open(&oracle->program, gpu, operation->reference) || blame_reference(gpu);
}

void oracle_close(struct oracle *oracle) {
    placement_close(&oracle->placement);
    program_close(&oracle->program);
}

bool oracle_begin_case(struct oracle *oracle, const struct axes *axes) {
    const struct bundle *reference = oracle->program.bundle;
    size_t index = 0;
    while (index + 1 < reference->case_count && !axes_equal(&reference->cases[index].axes, axes))
        index++;
    placement_close(&oracle->placement);
    return placement_open(&oracle->placement, &oracle->program, &oracle->widened, index) ||
           blame_reference(oracle->program.gpu);
}

static bool run_reference(struct oracle *oracle, const struct launch_id *id) {
    struct gpu *gpu = oracle->program.gpu;
    return (placement_prepare(&oracle->placement, id) && replay_queue(oracle->placement.replay) &&
            gpu_wait(gpu)) ||
           blame_reference(gpu);
}

static struct typed_check check_of(const struct oracle *oracle, const struct workspace *workspace,
                                   size_t output) {
    const struct tensor *tensor = &workspace->operation->operation.tensors[output];
    return (struct typed_check){.output = workspace->addresses[output],
                                .expected = oracle->placement.workspace.addresses[output],
                                .elements = workspace->plan.buffers[output].bytes /
                                            dtype_size(tensor->dtype),
                                .dtype = tensor->dtype,
                                .expected_dtype = oracle->widened.operation.tensors[output].dtype,
                                .relative = tensor->tolerance.relative,
                                .neighbours = tensor->tolerance.neighbours,
                                .absolute = tensor->tolerance.absolute,
                                .finding = workspace->findings};
}

static bool compare_on_device(struct gpu *gpu, struct typed_check check, struct finding *finding) {
    *finding = (struct finding)NO_FINDING;
    return gpu_write(gpu, check.finding, finding, sizeof *finding) &&
           gpu_run_harness(gpu, "check_defined", check.elements / RUN_ELEMENTS, &check) &&
           gpu_read(gpu, finding, check.finding, sizeof *finding);
}

struct run_copy {
    struct typed_check check; /* of the copy */
    uint64_t first;
    uint64_t output[RUN_ELEMENTS], expected[RUN_ELEMENTS];
};

/* Of the run that holds element `index`. */
static bool copy_run(struct gpu *gpu, struct typed_check check, uint64_t index,
                     struct run_copy *run) {
    run->first = index - index % RUN_ELEMENTS;
    run->check = check;
    run->check.output = (u64)run->output;
    run->check.expected = (u64)run->expected;
    run->check.elements = min_u64(RUN_ELEMENTS, check.elements - run->first);
    size_t size = typed_size(check.dtype);
    size_t expected_size = typed_size(check.expected_dtype);
    return gpu_read(gpu, run->output, check.output + run->first * size,
                    run->check.elements * size) &&
           gpu_read(gpu, run->expected, check.expected + run->first * expected_size,
                    run->check.elements * expected_size);
}

static bool compare_on_cpu(struct gpu *gpu, struct typed_check check, const struct tensor *tensor,
                           uint64_t index, struct comparison *comparison) {
    struct run_copy run;
    if (!copy_run(gpu, check, index, &run)) return false;
    double shared = typed_shared_tolerance(run.check, 0, run.check.elements);
    for (uint64_t i = 0; i < run.check.elements && !comparison->differs; i++) {
        struct expectation expected = {run.first + i, typed_expected(run.check, i)};
        expected.tolerance = typed_tolerance(run.check, shared, expected.value);
        if (isnan(expected.value))
            return GPU_FAIL(gpu, FAILURE_CHECKERS_DISAGREE,
                            "the operation's reference gives NaN for %s[%" PRIu64 "]", tensor->name,
                            expected.index);
        if (!(typed_error(run.check, i) <= expected.tolerance))
            comparison_note(comparison, tensor,
                            (const uint8_t *)run.output + i * dtype_size(tensor->dtype), &expected);
    }
    return true;
}

/* Nobody is accused on the word of the GPU's comparison alone. */
static bool confirm(struct gpu *gpu, struct typed_check check, const struct tensor *tensor,
                    struct finding finding, struct comparison *comparison) {
    return compare_on_cpu(gpu, check, tensor, min_u64(finding.first, check.elements - 1),
                          comparison) &&
           (comparison->differs || comparison_unconfirmed(gpu, tensor, finding));
}

static bool judge_output(struct oracle *oracle, const struct workspace *workspace, size_t output,
                         const struct launch_id *id, double *max_error) {
    struct gpu *gpu = workspace->gpu;
    const struct tensor *tensor = &workspace->operation->operation.tensors[output];
    struct typed_check check = check_of(oracle, workspace, output);
    struct finding finding;
    struct comparison comparison = {0};
    if (!compare_on_device(gpu, check, &finding)) return false;
    if (finding.count)
        return confirm(gpu, check, tensor, finding, &comparison) &&
               comparison_fail(gpu, id, &comparison,
                               wrong_count_text(finding, check.elements).text);
    for (uint32_t i = 0; i < CPU_RUNS && (uint64_t)i * RUN_ELEMENTS < check.elements; i++) {
        uint64_t index = i ? inputs_secret_position(id, i, check.elements) : check.elements - 1;
        if (!compare_on_cpu(gpu, check, tensor, index, &comparison)) return false;
    }
    *max_error = fmax(*max_error, isfinite(finding.max_error) ? finding.max_error : 0);
    return !comparison.differs || comparison_fail(gpu, id, &comparison, PASSED_ON_THE_DEVICE);
}

bool oracle_judge(struct oracle *oracle, const struct workspace *workspace,
                  const struct launch_id *id, double *max_error) {
    const struct operation *operation = &workspace->operation->operation;
    if (!run_reference(oracle, id)) return false;
    for (size_t i = 0; i < operation->tensor_count; i++)
        if (operation->tensors[i].is_output && !judge_output(oracle, workspace, i, id, max_error))
            return false;
    return true;
}

static int compare_doubles(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static bool read_spread(struct gpu *gpu, struct typed_check check, double values[ORACLE_SPREAD]) {
    uint64_t addresses[ORACLE_SPREAD];
    uint64_t raw[ORACLE_SPREAD];
    size_t size = typed_size(check.expected_dtype);
    for (uint64_t i = 0; i < ORACLE_SPREAD; i++)
        addresses[i] = check.expected + check.elements * i / ORACLE_SPREAD * size;
    if (!gpu_read_pieces(gpu, raw, addresses, ORACLE_SPREAD, size)) return false;
    for (size_t i = 0; i < ORACLE_SPREAD; i++) {
        double value = element_value(check.expected_dtype, (const uint8_t *)raw + i * size);
        values[i] = fabs(value) < 0x1p62 ? value : 0;
    }
    return true;
}

/* The constant with the best chance: the median of a spread of the expected values. */
static bool find_typical_value(struct gpu *gpu, struct typed_check check, double *typical) {
    double values[ORACLE_SPREAD];
    if (!read_spread(gpu, check, values)) return false;
    qsort(values, ORACLE_SPREAD, sizeof *values, compare_doubles);
    *typical = values[ORACLE_SPREAD / 2];
    return true;
}

/* `*share` receives the share of the elements that is refused. */
static bool try_control(struct gpu *gpu, struct typed_check check, const struct tensor *tensor,
                        enum control control, double *share) {
    struct finding finding;
    struct comparison comparison = {0};
    if (control == CONTROL_ZEROS) check.constant = 0;
    check.is_constant = true;
    if ((control != CONTROL_OTHER_INPUTS &&
         !gpu_run_harness(gpu, "defined_imitate", check.elements, &check)) ||
        !compare_on_device(gpu, check, &finding))
        return false;
    *share = (double)finding.count / (double)check.elements;
    return !finding.count || confirm(gpu, check, tensor, finding, &comparison);
}

/* Tries the controls that no earlier draw has refused. Uses the inputs of `id` and of the next
 * launch. */
static bool draw_controls(struct oracle *oracle, const struct workspace *workspace,
                          struct launch_id id, double shares[MAX_TENSORS][CONTROL_COUNT]) {
    struct gpu *gpu = workspace->gpu;
    const struct operation *operation = &workspace->operation->operation;
    struct typed_check checks[MAX_TENSORS] = {{0}};
    if (!run_reference(oracle, &id)) return false;
    for (size_t i = 0; i < operation->tensor_count; i++) {
        if (!operation->tensors[i].is_output) continue;
        checks[i] = check_of(oracle, workspace, i);
        if (!find_typical_value(gpu, checks[i], &checks[i].constant) ||
            !gpu_run_harness(gpu, "defined_imitate", checks[i].elements, &checks[i]))
            return false;
    }
    id.launch++;
    if (!run_reference(oracle, &id)) return false;
    for (size_t i = 0; i < operation->tensor_count; i++)
        for (enum control control = 0; checks[i].elements && control < CONTROL_COUNT; control++)
            if (shares[i][control] == 0 &&
                !try_control(gpu, checks[i], &operation->tensors[i], control, &shares[i][control]))
                return false;
    if (inspect_regions(&oracle->placement.workspace, &id)) return true;
    if (correctness_blames_kernel(failure_correctness(gpu->failure.reason)))
        gpu->failure.reason = FAILURE_CHECKERS_DISAGREE;
    return blame_reference(gpu);
}

/* Returns the name of an output for which `*missed` has not been refused, or NULL. */
static const char *summarize(const struct operation *operation,
                             double shares[MAX_TENSORS][CONTROL_COUNT], struct refusals *refusals,
                             enum control *missed) {
    *refusals = (struct refusals){1, 1, 1};
    double *const least[] = {&refusals->other_inputs, &refusals->zeros, &refusals->constant};
    for (size_t i = 0; i < operation->tensor_count; i++) {
        for (*missed = 0; operation->tensors[i].is_output && *missed < CONTROL_COUNT; ++*missed) {
            if (shares[i][*missed] == 0) return operation->tensors[i].name;
            *least[*missed] = fmin(*least[*missed], shares[i][*missed]);
        }
    }
    return NULL;
}

bool oracle_try_controls(struct oracle *oracle, const struct workspace *workspace,
                         const struct launch_id *id, struct refusals *refusals) {
    static const char *const names[] = {"the answer to other inputs", "zeros", "a constant"};
    double shares[MAX_TENSORS][CONTROL_COUNT] = {{0}};
    const char *output = NULL;
    enum control missed = 0;
    for (uint32_t draw = 0; draw < CONTROL_DRAWS; draw++) {
        struct launch_id fresh = {id->seed, id->case_number,
                                  OTHER_INPUTS + 2 * (id->launch * CONTROL_DRAWS + draw)};
        if (!draw_controls(oracle, workspace, fresh, shares)) return false;
        output = summarize(&workspace->operation->operation, shares, refusals, &missed);
        if (!output) return true;
    }
    return GPU_FAIL(workspace->gpu, FAILURE_CONTROL_MISSED,
                    "the tolerance of '%s' does not refuse %s", output, names[missed]);
}

bool oracle_check_itself(struct oracle *oracle, const struct workspace *workspace,
                         const struct digest *seed) {
    const struct operation *operation = &workspace->operation->operation;
    if (!run_reference(oracle, &(struct launch_id){*seed, CONTROL_CASE, OTHER_INPUTS - 1}))
        return false;
    for (size_t i = 0; i < operation->tensor_count; i++) {
        double now[ORACLE_SPREAD];
        double largest = 0;
        double change = 0;
        if (!operation->tensors[i].is_output) continue;
        if (!read_spread(workspace->gpu, check_of(oracle, workspace, i), now)) return false;
        if (!oracle->has_answered) memcpy(oracle->first_answers[i], now, sizeof now);
        for (size_t j = 0; j < ORACLE_SPREAD; j++) {
            largest = fmax(largest, fabs(oracle->first_answers[i][j]));
            change = fmax(change, fabs(now[j] - oracle->first_answers[i][j]));
        }
        /* A reference that adds with atomics moves a little by itself. */
        if (change > 1e-5 * largest)
            return GPU_FAIL(
                workspace->gpu, FAILURE_CONTROL_MISSED,
                "the operation's reference gives another '%s' than before the bundle ran",
                operation->tensors[i].name);
    }
    oracle->has_answered = true;
    return true;
}
