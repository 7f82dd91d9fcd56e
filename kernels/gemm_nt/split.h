/* c = a b^T. A small m gives too few tiles to fill a GPU, so the grid's z splits k into parts,
 * which a second kernel adds. Define INPUT_TYPE, and FROM_FLOAT to round to it, first. */
#include "kernels/device/tile_product.h"

KERNEL __launch_bounds__(256, 2)
    gemm_nt_parts(const u16 *a, const u16 *b, float *parts, u32 m, u32 n, u32 k) {
    u32 share = ((k + SLAB - 1) / SLAB + gridDim.z - 1) / gridDim.z * SLAB;
    struct sums sums;
    tile_product({a, m, k}, {b, n, k}, true, blockIdx.z * share, min(k, (blockIdx.z + 1) * share),
                 &sums);
#pragma unroll
    for (u32 slot = 0; slot < 64; slot++) {
        u64 index;
        if (sum_place(slot, m, n, &index))
            parts[(u64)blockIdx.z * m * n + index] = sum_value(&sums, slot);
    }
}

KERNEL add_parts(const float *__restrict__ parts, u16 *__restrict__ c, u64 elements, u32 count) {
    if (thread_index() >= elements) return;
    float sum = 0;
    for (u32 part = 0; part < count; part++) sum += parts[part * elements + thread_index()];
    c[thread_index()] = FROM_FLOAT(sum);
}
