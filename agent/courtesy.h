/* Whether a GPU must be left to its owner. Decisions only: no clock and no I/O. */
#ifndef KRERUN_AGENT_COURTESY_H
#define KRERUN_AGENT_COURTESY_H

#include "base/util.h"

/* What NVML says of a GPU. What it cannot say is zero. */
struct sighting {
    bool has_answered, sees_programs, drives_display;
    /* With a CUDA context, ours among them. Only a count, as in a container NVML gives the host's
     * process ids, among which we cannot find our own. */
    unsigned programs;
    unsigned busy_percent; /* this also shows graphics, and programs that a container hides */
};

enum deference {
    DEFER_NOT,
    DEFER_TO_DISPLAY,
    DEFER_TO_PROGRAM,
    DEFER_TO_LOAD,
    DEFER_UNTIL_QUIET, /* the owner has stopped, but may be between two steps */
    DEFER_UNTIL_SEEN,  /* NVML used to answer, and no longer does */
};

struct courtesy {
    bool uses_display_gpu, never_yields;
    uint64_t resume_after_ms;
    /* These start at zero. */
    uint64_t ours_until_ms, loaded_since_ms, quiet_at_ms, seen_alone_ms;
    bool was_seen, had_display;
};

enum deference courtesy_judge(struct courtesy *courtesy, struct sighting sighting, bool has_job,
                              uint64_t now_ms);
/* Jobs that follow each other hide the owner's load behind their own. While this holds, the next
 * must wait, and be judged as no job. */
bool courtesy_wants_gap(const struct courtesy *courtesy, uint64_t now_ms);
/* `met_other_work` is the rerun's own finding, which is all there is without NVML. */
void courtesy_note_job_end(struct courtesy *courtesy, bool met_other_work, uint64_t now_ms);
/* A warning for a GPU that is lent though the sighting, once judged, cannot show its owner; or
 * NULL. */
const char *courtesy_blindness(const struct courtesy *courtesy, struct sighting sighting);
/* For people. Empty for DEFER_NOT. */
const char *deference_reason(enum deference deference);

#endif
