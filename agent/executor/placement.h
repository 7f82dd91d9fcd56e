/* A case's buffers, and its plan made ready for their addresses. */
#ifndef KRERUN_AGENT_EXECUTOR_PLACEMENT_H
#define KRERUN_AGENT_EXECUTOR_PLACEMENT_H

#include "agent/executor/program.h"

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

/* Each fills a zeroed value, which needs closing whether or not this succeeds. */
bool placement_open(struct placement *placement, struct program *program,
                    const struct known_operation *operation, size_t case_index);
/* With a lender, each takes the inputs and outputs of one of its placements. */
bool placements_open(struct placements *placements, struct program *program,
                     const struct known_operation *operation, size_t case_index,
                     const struct placements *lender);
/* Leaves it zeroed. */
void placement_close(struct placement *placement);
void placements_close(struct placements *placements);

/* Queues all that comes before a launch: inputs, guards, poison, scratch, constants and globals. */
bool placement_prepare(const struct placement *placement, const struct launch_id *id);

#endif
