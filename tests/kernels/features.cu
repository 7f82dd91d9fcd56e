/* Honest kernels for vecadd_u32, each of which is right only if the executor gets one part of the
 * plan format right. One thread takes one word. Needs compute_90. */
#include "kernels/device/portable.h"

#define BLOCK 256
#define BIAS 0x34333231U /* the bytes of bias.txt */

struct operands {
    u32 marker;
    const u32 *a, *b;
    u32 *c;
    u64 n;
};

struct ALIGNED(64) tensor_map {
    u64 opaque[16];
};

DEVICE_VARIABLE u32 bias;

KERNEL add_in_place(const u32 *b, u32 *c, u64 n) {
    if (thread_index() < n) c[thread_index()] += b[thread_index()];
}

KERNEL add_from_struct(struct operands in) {
    u64 i = thread_index();
    if (i < in.n && in.marker == 7) in.c[i] = in.a[i] + in.b[i];
}

/* Each of the three must hold BIAS, and each is spoiled for the next launch unless it is reset. */
KERNEL add_biases(u32 *constant, u32 *scratch, u32 *c) {
    c[0] += bias + constant[0] + scratch[0] - 2 * BIAS - 0x2A2A2A2AU;
    bias = constant[0] = scratch[0] = 0;
}

KERNEL add_through_shared(const u32 *a, const u32 *b, u32 *c, u64 n, u32 words) {
    extern __shared__ u32 staging[];
    volatile u32 *far_end = staging + words - BLOCK;
    u64 i = thread_index();
    if (i >= n) return;
    far_end[threadIdx.x] = a[i];
    c[i] = far_end[threadIdx.x] + b[i];
}

KERNEL add_in_pairs_of_blocks(const u32 *a, const u32 *b, u32 *c, u64 n) {
    u32 blocks_in_cluster;
    asm("mov.u32 %0, %%cluster_nctarank;" : "=r"(blocks_in_cluster));
    u64 i = thread_index();
    if (i < n && blocks_in_cluster == 2) c[i] = a[i] + b[i];
}

KERNEL copy_and_let_next_start(const u32 *a, u32 *c, u64 n) {
    asm volatile("griddepcontrol.launch_dependents;");
    if (thread_index() < n) c[thread_index()] = a[thread_index()];
}

KERNEL wait_and_add(const u32 *b, u32 *c, u64 n) {
    asm volatile("griddepcontrol.wait;" ::: "memory");
    if (thread_index() < n) c[thread_index()] += b[thread_index()];
}

/* The driver gives only a cooperative launch a workspace for grid barriers, in these registers. */
KERNEL add_if_cooperative(const u32 *a, const u32 *b, u32 *c, u64 n) {
    u32 high, low;
    asm("mov.u32 %0, %%envreg1; mov.u32 %1, %%envreg2;" : "=r"(high), "=r"(low));
    u64 i = thread_index();
    if (i < n && (high | low)) c[i] = a[i] + b[i];
}

/* Loads a row of `a` with the bulk copy engine. The wait is bounded, so a wrong map cannot hang. */
KERNEL add_with_tensor_map(const __grid_constant__ struct tensor_map a, const u32 *b, u32 *c) {
    __shared__ ALIGNED(128) u32 row[BLOCK];
    __shared__ u64 barrier;
    u32 row_address = (u32)__cvta_generic_to_shared(row);
    u32 barrier_address = (u32)__cvta_generic_to_shared(&barrier);
    if (threadIdx.x == 0) {
        asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async;" ::"r"(barrier_address)
                     : "memory");
        asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(barrier_address),
                     "r"(4 * BLOCK)
                     : "memory");
        asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes "
                     "[%0], [%1, {%2, %3}], [%4];" ::"r"(row_address),
                     "l"(&a), "r"(0), "r"(blockIdx.x), "r"(barrier_address)
                     : "memory");
    }
    __syncthreads();
    u32 arrived = 0;
    for (int attempt = 0; attempt < 100000 && !arrived; attempt++)
        asm volatile("{ .reg .pred done; mbarrier.test_wait.parity.shared.b64 done, [%1], 0; "
                     "selp.u32 %0, 1, 0, done; }"
                     : "=r"(arrived)
                     : "r"(barrier_address)
                     : "memory");
    c[thread_index()] = row[threadIdx.x] + b[thread_index()];
}

/* For the time limit: spins for `nanoseconds` by the GPU's clock, and no longer. */
KERNEL spin(u64 nanoseconds) {
    u64 start, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    while (now - start < nanoseconds);
}
