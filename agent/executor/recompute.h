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
    struct wrong_element element;
    double max_error;
};

#define PASSED_ON_THE_DEVICE ", although the check on the device passed it"

void comparison_note(struct comparison *comparison, const struct tensor *tensor, const void *actual,
                     const struct expectation *expected);
/* Such as "; 3 of 100 elements are wrong". */
struct label wrong_count_text(struct finding finding, uint64_t elements);
/* These record the rerun's failure and return false: an output that the CPU found wrong, with a
 * remark to follow, and one that only the GPU did. */
bool comparison_fail(struct gpu *gpu, const struct launch_id *id,
                     const struct comparison *comparison, const char *remark);
bool comparison_unconfirmed(struct gpu *gpu, const struct tensor *tensor, struct finding finding);

/* These fail only if the device cannot be read. */
bool recompute_range(const struct workspace *workspace, const struct launch_id *id, uint64_t first,
                     uint64_t count, struct comparison *comparison);
/* A small output whole, and a larger one at as many secret places as a fixed effort allows. With
 * `deeply` the effort is larger, and a reference that needs a pass over the input is always run. */
bool recompute_some(const struct workspace *workspace, const struct launch_id *id, bool deeply,
                    struct comparison *comparison);

#endif
