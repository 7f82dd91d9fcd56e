/* Reduce, then scan: sum each tile, scan the sums in one block, and scan each tile from its sum. */
#include "kernels/device/block.h"

#define TILE 8192

KERNEL sum_tiles(const float *__restrict__ x, float *__restrict__ sums, u64 n) {
    float mine = 0, total;
    for (u32 at = 4 * threadIdx.x; at < TILE; at += 4 * BLOCK)
        mine += sum_four(load_four(x, (u64)blockIdx.x * TILE + at, n));
    block_scan(mine, &total);
    if (threadIdx.x == 0) sums[blockIdx.x] = total;
}

/* Replaces each sum by that of the tiles before it. */
KERNEL scan_tile_sums(float *sums, u64 count) {
    float carried = 0, total;
    for (u64 start = 0; start < count; start += BLOCK) {
        u64 i = start + threadIdx.x;
        float below = block_scan(i < count ? sums[i] : 0, &total);
        if (i < count) sums[i] = carried + below;
        carried += total;
    }
}

KERNEL scan_tiles(const float *__restrict__ x, const float *__restrict__ offsets,
                  float *__restrict__ y, u64 n) {
    float offset = offsets[blockIdx.x], carried = 0, total;
    for (u32 at = 4 * threadIdx.x; at < TILE; at += 4 * BLOCK) {
        u64 first = (u64)blockIdx.x * TILE + at;
        float4 in = load_four(x, first, n);
        float sums[4] = {in.x, in.x + in.y, in.x + in.y + in.z, sum_four(in)};
        float below = carried + block_scan(sums[3], &total);
        carried += total;
        for (int j = 0; j < 4; j++) sums[j] = offset + (below + sums[j]);
        if (first + 4 <= n) {
            *(float4 *)(y + first) = make_float4(sums[0], sums[1], sums[2], sums[3]);
            continue;
        }
        for (int j = 0; j < 4; j++)
            if (first + j < n) y[first + j] = sums[j];
    }
}
