/* Usage: many_seeds BUNDLE COUNT
 * Judges a bundle of a built-in operation on the launches that every rerun has, for COUNT random
 * seeds, and prints each false alarm and then their number. It is the executor's own code in one
 * process, since a process for each seed would spend most of its time starting. */
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>

#include "agent/executor/inspection.h"
#include "agent/executor/placement.h"
#include "protocol/bundle_folder.h"

static struct gpu gpu;

static bool passes(const struct placement *placement, struct launch_id id) {
    double max_error = 0;
    for (; id.launch < WARMUP_LAUNCHES + MIN_SAMPLES; id.launch++)
        if (!placement_prepare(placement, &id) || !replay_queue(placement->replay) ||
            !inspect_launch(&placement->workspace, &id, &max_error))
            return false;
    return true;
}

static bool count_alarms(struct program *program, const struct known_operation *known,
                         uint64_t seeds) {
    static struct placement placements[MAX_CASES];
    size_t alarms = 0;
    for (size_t i = 0; i < program->bundle->case_count; i++)
        if (!placement_open(&placements[i], program, known, i)) return false;
    for (uint64_t done = 0; done < seeds; done++) {
        struct launch_id id = {digest_random()};
        while (id.case_number < program->bundle->case_count &&
               passes(&placements[id.case_number], id))
            id.case_number++;
        if (gpu.failure.reason == FAILURE_NONE) continue;
        printf("seed %s: %s\n", digest_hex(&id.seed).text, gpu.failure.message);
        gpu.failure = (struct failure){FAILURE_NONE};
        alarms++;
    }
    printf("%zu\n", alarms);
    return true;
}

int main(int argc, char **argv) {
    struct error err = {.message = "usage: many_seeds BUNDLE COUNT"};
    SCOPED(bundle_free)
    struct bundle *bundle =
        argc == 3 && sodium_init() >= 0 ? bundle_folder_read(argv[1], &err) : NULL;
    SCOPED(known_operation_free) struct known_operation known = {0};
    SCOPED(program_close) struct program program = {0};
    if (bundle && operation_by_name(bundle->operation_name, &known, &err) &&
        cuda_load(&gpu.cuda, &err) && gpu_identify(&gpu, 0, &err) && gpu_start(&gpu) &&
        (known.builtin->is_addition ||
         gpu_load_module(&gpu, checks_ptx, "checks", FAILURE_DRIVER, &gpu.checks)) &&
        program_open(&program, &gpu, bundle) &&
        count_alarms(&program, &known, strtoull(argv[2], NULL, 10)))
        return 0;
    fprintf(stderr, "%s\n", gpu.failure.reason ? gpu.failure.message : err.message);
    return 3;
}
