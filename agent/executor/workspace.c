#include "agent/executor/workspace.h"

/* NaN in every floating-point type. As an integer it is -1, which may be the right answer, so those
 * get the other byte in every second launch. */
#define POISON_BYTE 0xFF
#define OTHER_POISON_BYTE 0xA5

void workspace_borrow(struct workspace *workspace, const struct workspace *lender) {
    for (; workspace->borrowed < lender->operation->operation.tensor_count; workspace->borrowed++)
        workspace->addresses[workspace->borrowed] = lender->addresses[workspace->borrowed];
}

bool workspace_open(struct workspace *workspace, struct gpu *gpu,
                    const struct known_operation *operation, const struct bundle *bundle,
                    size_t case_index) {
    workspace->gpu = gpu;
    workspace->operation = operation;
    workspace->bundle = bundle;
    struct plan *plan = &workspace->plan;
    struct error err;
    if (!plan_resolve(bundle, &operation->operation, case_index, plan, &err))
        return GPU_FAIL(gpu, FAILURE_BAD_PLAN, "%s", err.message);
    for (size_t i = workspace->borrowed; i < plan->buffer_count; i++) {
        uint64_t start = 0;
        uint64_t bytes = plan->buffers[i].bytes;
        /* The harness reads whole quads, the last of which may pass the end of the guard. */
        int result = gpu->cuda.cuMemAlloc_v2(&start, GUARD_BYTES + bytes + GUARD_BYTES +
                                                         sizeof(struct quad));
        if (result == CUDA_OUT_OF_MEMORY)
            return GPU_FAIL(gpu, FAILURE_OUT_OF_MEMORY, "the GPU has no room for the %s of '%s'",
                            text_bytes(bytes).text, plan->buffers[i].name);
        if (!gpu_check(gpu, result, "cuMemAlloc_v2")) return false;
        workspace->addresses[i] = start + GUARD_BYTES;
    }
    /* The histogram's check needs the constant part, and the scan's the rest. */
    workspace->check_scratch_bytes = KIB(128) + plan->buffers[0].bytes / 64;
    return (!operation->builtin || !operation->builtin->extra_check_passes ||
            CUDA(gpu, cuMemAlloc_v2, &workspace->check_scratch, workspace->check_scratch_bytes)) &&
           CUDA(gpu, cuMemAlloc_v2, &workspace->findings,
                (plan->buffer_count * REGION_COUNT + 1) * sizeof(struct finding));
}

void workspace_close(struct workspace *workspace) {
    for (size_t i = workspace->borrowed; i < MAX_PLAN_BUFFERS && workspace->addresses[i]; i++)
        workspace->gpu->cuda.cuMemFree_v2(workspace->addresses[i] - GUARD_BYTES);
    if (workspace->findings) workspace->gpu->cuda.cuMemFree_v2(workspace->findings);
    if (workspace->check_scratch) workspace->gpu->cuda.cuMemFree_v2(workspace->check_scratch);
    plan_free(&workspace->plan);
}

uint64_t workspace_address(const struct workspace *workspace, struct location location) {
    return workspace->addresses[location.buffer] + location.offset;
}

struct span workspace_span(const struct workspace *workspace, const struct launch_id *id,
                           size_t buffer, enum region region) {
    uint64_t address = workspace->addresses[buffer];
    uint64_t bytes = workspace->plan.buffers[buffer].bytes;
    if (region == REGION_GUARD_BEFORE)
        return (struct span){.base = address - GUARD_BYTES,
                             .to = GUARD_BYTES,
                             .stream = inputs_guard_stream(id, buffer)};
    if (region == REGION_GUARD_AFTER)
        return (struct span){.base = address,
                             .from = bytes,
                             .to = bytes + GUARD_BYTES,
                             .stream = inputs_guard_stream(id, buffer)};
    if (workspace->plan.buffers[buffer].role != ROLE_INPUT) return (struct span){0};
    return (struct span){
        .base = address,
        .to = bytes,
        .stream = operation_input(workspace->operation, &workspace->plan.axes, id, buffer)};
}

static bool reset_contents(const struct workspace *workspace, const struct launch_id *id,
                           size_t index) {
    struct gpu *gpu = workspace->gpu;
    const struct plan_buffer *buffer = &workspace->plan.buffers[index];
    uint64_t address = workspace->addresses[index];
    if (buffer->role == ROLE_INPUT) return true;
    if (buffer->role == ROLE_CONSTANT)
        return gpu_write(gpu, address,
                         bundle_find_blob(workspace->bundle, &buffer->blob)->data.data,
                         buffer->bytes);
    uint8_t fill = buffer->role == ROLE_OUTPUT ? POISON_BYTE : (uint8_t)buffer->fill;
    if (buffer->role == ROLE_OUTPUT && id->launch % 2 &&
        DTYPE_IS_INTEGER(workspace->operation->operation.tensors[index].dtype))
        fill = OTHER_POISON_BYTE;
    return CUDA(gpu, cuMemsetD8Async, address, fill, buffer->bytes, gpu->stream);
}

bool workspace_prepare(const struct workspace *workspace, const struct launch_id *id) {
    for (size_t i = 0; i < workspace->plan.buffer_count; i++) {
        if (!reset_contents(workspace, id, i)) return false;
        for (enum region region = 0; region < REGION_COUNT; region++) {
            struct span span = workspace_span(workspace, id, i, region);
            const char *entry = inputs_are_typed(span.stream) ? "defined_fill" : "harness_fill";
            if (span.to && !gpu_run_harness(workspace->gpu, entry,
                                            (span.to - span.from) / sizeof(struct quad), &span))
                return false;
        }
    }
    return true;
}
