/* A library that reruns a bundle with the executor's own code in the caller's process, so that one
 * profiler can watch a replay and its original. */
#include <sodium.h>
#include <stdio.h>

#include "agent/executor/rerun.h"
#include "protocol/bundle_folder.h"

bool replay_here(const char *folder);

static void begin_case(size_t index) {
    (void)index;
}

/* Whether it passed. Only for a built-in operation. */
bool replay_here(const char *folder) {
    static struct gpu gpu;
    static struct measurement measurement;
    struct error err = {.message = "libsodium does not start"};
    gpu = (struct gpu){0};
    SCOPED(bundle_free)
    struct bundle *bundle = sodium_init() >= 0 ? bundle_folder_read(folder, &err) : NULL;
    SCOPED(known_operation_free) struct known_operation known = {0};
    measurement = (struct measurement){.seed = digest_random()};
    if (bundle && operation_by_name(bundle->operation_name, &known, &err) &&
        cuda_load(&gpu.cuda, &err) && gpu_identify(&gpu, 0, &err)) {
        rerun_bundle(&gpu, bundle, NULL, &known, begin_case, &measurement);
        if (measurement.correctness == CORRECTNESS_PASSED) return true;
    }
    fprintf(stderr, "%s\n", gpu.failure.reason ? gpu.failure.message : err.message);
    return false;
}
