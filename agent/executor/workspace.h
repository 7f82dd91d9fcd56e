/* The device memory of one case. Every buffer lies between two guard bands. */
#ifndef KRERUN_AGENT_EXECUTOR_WORKSPACE_H
#define KRERUN_AGENT_EXECUTOR_WORKSPACE_H

#include "agent/executor/gpu.h"
#include "kernels/builtin.h"
#include "kernels/device/harness.h"
#include "protocol/plan.h"

#define GUARD_BYTES 4096

/* The parts of a buffer whose contents the harness knows. */
enum region { REGION_GUARD_BEFORE, REGION_GUARD_AFTER, REGION_INPUT, REGION_COUNT };

struct workspace {
    struct gpu *gpu;
    const struct known_operation *operation;
    const struct bundle *bundle;
    struct plan plan;
    uint64_t addresses[MAX_PLAN_BUFFERS];
    size_t borrowed; /* how many of those, from the first, are another workspace's */
    uint64_t check_scratch, check_scratch_bytes;
    uint64_t findings; /* room for a struct finding for each region of each buffer, and one more */
};

/* Makes a zeroed value use the lender's inputs and outputs, once it is opened for the same case. */
void workspace_borrow(struct workspace *workspace, const struct workspace *lender);
/* Fills a zeroed value, which needs workspace_close whether or not this succeeds. */
bool workspace_open(struct workspace *workspace, struct gpu *gpu,
                    const struct known_operation *operation, const struct bundle *bundle,
                    size_t case_index);
void workspace_close(struct workspace *workspace);

/* Queues fresh inputs and guards, poisoned outputs, and scratch and constants as declared. */
bool workspace_prepare(const struct workspace *workspace, const struct launch_id *id);
/* What a region holds before the launch. Empty for REGION_INPUT of any other kind of buffer. */
struct span workspace_span(const struct workspace *workspace, const struct launch_id *id,
                           size_t buffer, enum region region);
uint64_t workspace_address(const struct workspace *workspace, struct location location);

#endif
