/* Times device work between two CUDA events, with a cold L2 and without the host's latency. */
#ifndef KRERUN_AGENT_EXECUTOR_TIMER_H
#define KRERUN_AGENT_EXECUTOR_TIMER_H

#include "agent/executor/gpu.h"

struct timer {
    struct gpu *gpu;
    struct cuda_event *start, *stop;
    volatile uint32_t *gate; /* host memory that the stream waits on */
    uint64_t gate_address;
    uint64_t flush_address, flush_bytes; /* followed by as many bytes again, for calibration */
    int most_persisting_bytes;           /* 0 before Ampere, and under MIG */
};

/* Queues device work on the GPU's stream, or on streams that join it again. */
struct timed_work {
    bool (*queue)(void *context);
    void *context;
};

bool timer_open(struct timer *timer, struct gpu *gpu);
/* With `gated`, the work is queued whole before the GPU begins it. The first run of any work must
 * not be gated: the driver may load code then, and would wait for the gate that it is behind. */
bool timer_measure(struct timer *timer, struct timed_work work, bool gated, uint32_t *ns);
/* Times a copy and an empty kernel, which show a busy or throttled GPU. */
bool timer_calibrate(struct timer *timer, struct calibration *calibration);

#endif
