#include "agent/executor/rerun.h"

#include <inttypes.h>

#include "agent/executor/inspection.h"
#include "agent/executor/program.h"
#include "agent/executor/timer.h"
#include "base/clock.h"

/* Back to back, a large kernel heats the chip and its time wanders. So the GPU rests before each
 * launch, for a multiple of the last one's time. */
#define REST_MULTIPLE 10
#define LONGEST_REST_NS 2000000
/* The time, shared among the cases, for samples beyond the first MIN_SAMPLES of each. */
#define EXTRA_SAMPLING_MS 1000

struct rerun {
    struct gpu *gpu;
    struct timer timer;
    struct known_operation operation;
    struct measurement *measurement;
};

/* A case's buffers, and its plan made ready for their addresses. */
struct placement {
    struct workspace workspace;
    struct replay *replay;
};

/* Where the buffers happen to lie moves a short kernel's time by up to 3%. So a case that is small
 * enough is allocated several times over, and its launches take the copies in turn. */
struct placements {
    struct placement items[MAX_PLACEMENTS];
    size_t count;
};

static bool add_placement(struct rerun *rerun, struct program *program, size_t case_index,
                          struct placements *placements) {
    struct placement *added = &placements->items[placements->count++];
    if (workspace_open(&added->workspace, rerun->gpu, &rerun->operation, program->bundle,
                       case_index))
        added->replay = replay_open(program, &added->workspace);
    return added->replay;
}

static bool place_case(struct rerun *rerun, struct program *program, size_t case_index,
                       struct placements *placements) {
    if (!add_placement(rerun, program, case_index, placements)) return false;
    const struct plan *plan = &placements->items[0].workspace.plan;
    size_t wanted = device_placements(&rerun->gpu->device, plan_bytes(plan), plan->buffer_count);
    while (placements->count < wanted)
        if (!add_placement(rerun, program, case_index, placements)) return false;
    return true;
}

static void placements_close(struct placements *placements) {
    for (size_t i = 0; i < placements->count; i++) {
        replay_close(&placements->items[i].replay);
        workspace_close(&placements->items[i].workspace);
    }
}

/* `*ns` holds the last launch's time, or 0, and receives this one's. */
static bool launch_once(struct rerun *rerun, const struct placement *placement,
                        const struct launch_id *id, uint32_t *ns) {
    struct replay *replay = placement->replay;
    if (!workspace_prepare(&placement->workspace, id) || !replay_reset_globals(replay) ||
        !gpu_wait(rerun->gpu))
        return false;
    clock_sleep_ns(min_u64(REST_MULTIPLE * (uint64_t)*ns, LONGEST_REST_NS));
    rerun->gpu->bundle_is_running = id->case_number != CONTROL_CASE;
    bool ok =
        timer_measure(&rerun->timer, (struct timed_work){replay_queue, replay}, id->launch > 0, ns);
    rerun->gpu->bundle_is_running = false;
    return ok;
}

static bool catch_control(struct rerun *rerun, struct program *control, uint32_t round) {
    SCOPED(placements_close) struct placements placements = {0};
    struct launch_id id = {rerun->measurement->seed, CONTROL_CASE, round};
    uint32_t ns = 0;
    return add_placement(rerun, control, 0, &placements) &&
           launch_once(rerun, &placements.items[0], &id, &ns) &&
           inspect_control(&placements.items[0].workspace, &id);
}

static bool sample_case(struct rerun *rerun, struct program *program, struct launch_id *id,
                        struct case_result *result) {
    SCOPED(placements_close) struct placements placements = {0};
    if (!place_case(rerun, program, id->case_number, &placements)) return false;
    const struct placement *placement;
    struct samples *samples = &result->samples;
    size_t most = min_u64(MAX_SAMPLES, MAX_TOTAL_SAMPLES / program->bundle->case_count);
    uint64_t patience_ends = 0;
    for (uint32_t ns = 0;; id->launch++) {
        placement = &placements.items[id->launch % placements.count];
        if (!launch_once(rerun, placement, id, &ns) ||
            !inspect_launch(&placement->workspace, id, &result->max_error))
            return false;
        if (id->launch >= WARMUP_LAUNCHES) samples->ns[samples->count++] = ns;
        if (samples->count == MIN_SAMPLES)
            patience_ends = clock_monotonic_ms() + EXTRA_SAMPLING_MS / program->bundle->case_count;
        if (samples->count >= MIN_SAMPLES &&
            (samples->count >= most || statistics_steady(samples) ||
             clock_monotonic_ms() > patience_ends))
            break;
    }
    result->summary = statistics_summarize(samples);
    result->sm_mhz = telemetry_clock_mhz(&rerun->gpu->telemetry, CLOCK_SM);
    result->memory_mhz = telemetry_clock_mhz(&rerun->gpu->telemetry, CLOCK_MEMORY);
    /* The driver wipes freed memory in the background, which slows a copy by a tenth. So the last
     * calibration comes while the last case still holds its buffers. */
    bool is_last = id->case_number + 1 == program->bundle->case_count;
    return inspect_witnesses(&placement->workspace, id, result) &&
           (!is_last || timer_calibrate(&rerun->timer, &rerun->measurement->after));
}

static bool run_cases(struct rerun *rerun, const struct bundle *bundle,
                      void (*begin_case)(size_t index)) {
    struct measurement *measurement = rerun->measurement;
    SCOPED(program_close) struct program program = {0};
    if (!program_open(&program, rerun->gpu, bundle)) return false;
    for (; measurement->case_count < bundle->case_count; measurement->case_count++) {
        struct launch_id id = {measurement->seed, (uint32_t)measurement->case_count, 0};
        struct case_result *result = &measurement->cases[id.case_number];
        result->axes = bundle->cases[id.case_number].axes;
        begin_case(id.case_number);
        if (sample_case(rerun, &program, &id, result)) continue;
        struct failure *failure = &rerun->gpu->failure;
        struct failure bare = *failure;
        if (correctness_blames_kernel(failure_correctness(bare.reason)))
            TEXT_FORMAT(failure->message, "%s, launch %" PRIu32 ": %s",
                        axes_text(&result->axes).text, id.launch, bare.message);
        else
            TEXT_FORMAT(failure->message, "%s: %s", axes_text(&result->axes).text, bare.message);
        return false;
    }
    return true;
}

/* Known before any work is done, rather than at the last and largest case. */
static bool has_room(struct rerun *rerun, const struct bundle *bundle) {
    struct gpu *gpu = rerun->gpu;
    struct error err;
    uint64_t buffer_bytes;
    size_t free_bytes;
    size_t total_bytes;
    if (!bundle_check_plans(bundle, &rerun->operation.operation, &buffer_bytes, &err))
        return GPU_FAIL(gpu, FAILURE_BAD_PLAN, "%s", err.message);
    uint64_t needed = device_memory_for(&gpu->device, buffer_bytes);
    return CUDA(gpu, cuMemGetInfo_v2, &free_bytes, &total_bytes) &&
           (needed <= free_bytes ||
            GPU_FAIL(gpu, FAILURE_OUT_OF_MEMORY,
                     "the GPU has no room for this: it needs %s with the harness, and %s is free",
                     text_bytes(needed).text, text_bytes(free_bytes).text));
}

static bool load_checks(struct rerun *rerun) {
    return rerun->operation.builtin->is_addition ||
           gpu_load_module(rerun->gpu, checks_ptx, "checks", FAILURE_DRIVER, &rerun->gpu->checks);
}

/* The control runs before the bundle's code is loaded, to show that the checks can fail, and again
 * after it, to show that the bundle did not disable them. */
static bool run_all(struct rerun *rerun, const struct bundle *bundle,
                    void (*begin_case)(size_t index)) {
    struct gpu *gpu = rerun->gpu;
    struct measurement *measurement = rerun->measurement;
    if (!operation_by_digest(&bundle->operation, &rerun->operation))
        return GPU_FAIL(gpu, FAILURE_UNSUPPORTED_CODE,
                        "krerun " KRERUN_VERSION
                        " does not have this definition of the operation '%s'",
                        bundle->operation_name);
    struct error err;
    SCOPED(bundle_free) struct bundle *control_bundle = operation_control(&rerun->operation, &err);
    if (!control_bundle)
        return GPU_FAIL(gpu, FAILURE_EXECUTOR, "the negative control: %s", err.message);
    SCOPED(program_close) struct program control = {0};
    measurement->control_caught = gpu_start(gpu) && has_room(rerun, bundle) && load_checks(rerun) &&
                                  timer_open(&rerun->timer, gpu) &&
                                  program_open(&control, gpu, control_bundle) &&
                                  catch_control(rerun, &control, 0);
    return measurement->control_caught && timer_calibrate(&rerun->timer, &measurement->before) &&
           run_cases(rerun, bundle, begin_case) && catch_control(rerun, &control, 1);
}

void rerun_bundle(struct gpu *gpu, const struct bundle *bundle, void (*begin_case)(size_t index),
                  struct measurement *measurement) {
    struct rerun rerun = {.gpu = gpu, .measurement = measurement};
    if (!run_all(&rerun, bundle, begin_case))
        gpu_fail(gpu, FAILURE_EXECUTOR, "the rerun stopped for no recorded reason");
    known_operation_free(&rerun.operation);
    measurement->failure = gpu->failure;
    measurement->correctness = failure_correctness(gpu->failure.reason);
    if (gpu->failure.reason == FAILURE_CONTROL_MISSED) measurement->control_caught = false;
}
