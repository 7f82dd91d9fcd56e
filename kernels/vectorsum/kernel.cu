/* Each block sums a share of x. The block that finishes last sums their sums, in a fixed order. */
#include "kernels/device/block.h"

#define LOADS_IN_FLIGHT 4

KERNEL vectorsum(const float *__restrict__ x, volatile float *parts, u32 *finished, float *y,
                 u64 n) {
    __shared__ bool is_last;
    const float4 *quads = (const float4 *)x;
    float mine = 0, total;
    u64 i = thread_index();
    for (; i + (LOADS_IN_FLIGHT - 1) * thread_count() < n / 4;
         i += LOADS_IN_FLIGHT * thread_count()) {
        float4 values[LOADS_IN_FLIGHT];
        for (int j = 0; j < LOADS_IN_FLIGHT; j++)
            values[j] = __ldcs(quads + i + j * thread_count());
        for (int j = 0; j < LOADS_IN_FLIGHT; j++) mine += sum_four(values[j]);
    }
    for (; 4 * i < n; i += thread_count()) mine += sum_four(load_four(x, 4 * i, n));
    block_scan(mine, &total);
    if (threadIdx.x == 0) {
        parts[blockIdx.x] = total;
        __threadfence();
        is_last = atomicAdd(finished, 1) == gridDim.x - 1;
    }
    __syncthreads();
    if (!is_last) return;
    mine = 0;
    for (u32 part = threadIdx.x; part < gridDim.x; part += BLOCK) mine += parts[part];
    block_scan(mine, &total);
    if (threadIdx.x == 0) *y = total;
}
