/* Sums across a warp or a block of 256 threads, for shipped kernels. CUDA only. */
#ifndef KRERUN_KERNELS_DEVICE_BLOCK_H
#define KRERUN_KERNELS_DEVICE_BLOCK_H

#include "kernels/device/portable.h"

#define WARP 32
#define BLOCK 256
#define ALL_LANES 0xFFFFFFFFU

/* The sum of this lane's value and those of the lanes below it. */
#define DEFINE_WARP_SCAN(type)                                                                     \
    DEVICE_FUNCTION type warp_scan(type value) {                                                   \
        for (u32 step = 1; step < WARP; step *= 2) {                                               \
            type below = __shfl_up_sync(ALL_LANES, value, step);                                   \
            if (threadIdx.x % WARP >= step) value += below;                                        \
        }                                                                                          \
        return value;                                                                              \
    }
DEFINE_WARP_SCAN(float)
DEFINE_WARP_SCAN(u32)

/* Returns the sum of the values of the threads below this one, and gives that of all. */
DEVICE_FUNCTION float block_scan(float value, float *total) {
    __shared__ float warp_sums[BLOCK / WARP];
    float through = warp_scan(value);
    float below = __shfl_up_sync(ALL_LANES, through, 1);
    if (threadIdx.x % WARP == 0) below = 0;
    __syncthreads(); /* An earlier call may still be reading. */
    if (threadIdx.x % WARP == WARP - 1) warp_sums[threadIdx.x / WARP] = through;
    __syncthreads();
    *total = 0;
    for (u32 warp = 0; warp < BLOCK / WARP; warp++) {
        if (warp == threadIdx.x / WARP) below += *total;
        *total += warp_sums[warp];
    }
    return below;
}

/* Elements `first` to `first + 3`, where those from n on are 0. */
DEVICE_FUNCTION float4 load_four(const float *x, u64 first, u64 n) {
    if (first + 4 <= n) return *(const float4 *)(x + first);
    return make_float4(first < n ? x[first] : 0, first + 1 < n ? x[first + 1] : 0,
                       first + 2 < n ? x[first + 2] : 0, 0);
}

DEVICE_FUNCTION float sum_four(float4 values) {
    return (values.x + values.y) + (values.z + values.w);
}

#endif
