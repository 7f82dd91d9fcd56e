#include "agent/executor/placement.h"

bool placement_open(struct placement *placement, struct program *program,
                    const struct known_operation *operation, size_t case_index) {
    if (workspace_open(&placement->workspace, program->gpu, operation, program->bundle, case_index))
        placement->replay = replay_open(program, &placement->workspace);
    return placement->replay;
}

bool placements_open(struct placements *placements, struct program *program,
                     const struct known_operation *operation, size_t case_index,
                     const struct placements *lender) {
    const struct plan *plan = &placements->items[0].workspace.plan;
    do {
        struct placement *placement = &placements->items[placements->count];
        if (lender)
            workspace_borrow(&placement->workspace, &lender->items[placements->count].workspace);
        placements->count++;
        if (!placement_open(placement, program, operation, case_index)) return false;
    } while (placements->count <
             min_u64(device_placements(&program->gpu->device, plan_bytes(plan), plan->buffer_count),
                     lender ? lender->count : MAX_PLACEMENTS));
    return true;
}

void placement_close(struct placement *placement) {
    replay_close(&placement->replay);
    workspace_close(&placement->workspace);
    *placement = (struct placement){0};
}

void placements_close(struct placements *placements) {
    for (size_t i = 0; i < placements->count; i++) placement_close(&placements->items[i]);
}

bool placement_prepare(const struct placement *placement, const struct launch_id *id) {
    return workspace_prepare(&placement->workspace, id) && replay_reset_globals(placement->replay);
}
