/* c = a b, a tile to a block. Needs compute_80. */
#define INPUT_TYPE "f16"
#include "kernels/device/tile_product.h"

KERNEL __launch_bounds__(256, 2) matmul(const u16 *a, const u16 *b, u16 *c, u32 m, u32 n, u32 k) {
    struct sums sums;
    tile_product({a, m, k}, {b, k, n}, false, 0, k, &sums);
#pragma unroll
    for (u32 slot = 0; slot < 64; slot++) {
        u64 index;
        if (sum_place(slot, m, n, &index)) c[index] = half_from_float(sum_value(&sums, slot));
    }
}
