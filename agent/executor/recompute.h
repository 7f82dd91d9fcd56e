/* The CPU's check of an output: values from the seed, against raw device memory. */
#ifndef KRERUN_AGENT_EXECUTOR_RECOMPUTE_H
#define KRERUN_AGENT_EXECUTOR_RECOMPUTE_H

#include "agent/executor/workspace.h"

/* The most that a range holds in memory at a time. */
#define ELEMENTS_AT_ONCE (UINT64_C(1) << 22)

struct output {
    size_t buffer;
    const struct tensor *tensor;
    uint64_t address, elements;
    size_t element_size;
};

struct output output_of(const struct workspace *workspace);

/* Starts zeroed. */
struct comparison {
    bool differs;
    char text[256]; /* the first wrong element, with its actual and expected values */
    double max_error;
};

/* These fail only if the device cannot be read. */
bool recompute_range(const struct workspace *workspace, const struct launch_id *id, uint64_t first,
                     uint64_t count, struct comparison *comparison);
/* A small output whole, and a larger one at as many secret places as a fixed effort allows. With
 * `deeply` the effort is larger, and a reference that needs a pass over the input is always run. */
bool recompute_some(const struct workspace *workspace, const struct launch_id *id, bool deeply,
                    struct comparison *comparison);

#endif
