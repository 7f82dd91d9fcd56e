/* One block's 128 x 128 tile of a matrix product, on tensor cores with fp32 sums. CUDA only, for
 * compute_80. Define INPUT_TYPE as "f16" or "bf16" first. Eight warps each hold 64 x 32 sums, and
 * the next slab of k is loaded into registers while this one is multiplied. */
#ifndef KRERUN_KERNELS_DEVICE_TILE_PRODUCT_H
#define KRERUN_KERNELS_DEVICE_TILE_PRODUCT_H

#include "kernels/device/portable.h"

#define TILE 128
#define SLAB 32
#define PAD 8 /* keeps the rows of one ldmatrix in different banks */

struct matrix {
    const u16 *values;
    u32 rows, columns;
};

struct sums {
    float value[4][4][4];
};

/* Eight values of a row. Those outside the matrix are 0. */
DEVICE_FUNCTION uint4 load_eight(struct matrix matrix, u32 row, u32 column) {
    const u16 *at = matrix.values + (u64)row * matrix.columns + column;
    if (row >= matrix.rows || column >= matrix.columns) return make_uint4(0, 0, 0, 0);
    if (matrix.columns % 8 == 0) return __ldg((const uint4 *)at);
    u32 words[4] = {0, 0, 0, 0};
    for (u32 j = 0; j < 8; j++)
        if (column + j < matrix.columns) words[j / 2] |= (u32)at[j] << 16 * (j % 2);
    return make_uint4(words[0], words[1], words[2], words[3]);
}

DEVICE_FUNCTION void load_fragments(u32 out[4], const u16 *shared, bool transposed) {
    u32 address = (u32)__cvta_generic_to_shared(shared);
    if (transposed)
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(out[0]), "=r"(out[1]), "=r"(out[2]), "=r"(out[3])
                     : "r"(address)
                     : "memory");
    else
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(out[0]), "=r"(out[1]), "=r"(out[2]), "=r"(out[3])
                     : "r"(address)
                     : "memory");
}

DEVICE_FUNCTION void multiply_add(float sum[4], const u32 a[4], u32 b_low, u32 b_high) {
    asm("mma.sync.aligned.m16n8k16.row.col.f32." INPUT_TYPE "." INPUT_TYPE ".f32"
        " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b_low), "r"(b_high));
}

/* b is [n, k] if `b_by_n`, and [k, n] otherwise. `k_from` is a multiple of SLAB. */
DEVICE_FUNCTION void tile_product(struct matrix a, struct matrix b, bool b_by_n, u32 k_from,
                                  u32 k_to, struct sums *sums) {
    __shared__ ALIGNED(16) u16 a_slab[TILE * (SLAB + PAD)], b_slab[TILE * (SLAB + PAD)];
    const u32 lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    const u32 b_width = b_by_n ? SLAB : TILE;
    uint4 a_next[2], b_next[2];
    *sums = {};
    for (u32 k = k_from; k < k_to + SLAB; k += SLAB) {
        for (u32 j = 0; j < 2 && k < k_to; j++) {
            u32 at = 8 * (threadIdx.x + 256 * j);
            a_next[j] = load_eight(a, blockIdx.y * TILE + at / SLAB, k + at % SLAB);
            b_next[j] = b_by_n ? load_eight(b, blockIdx.x * TILE + at / SLAB, k + at % SLAB)
                               : load_eight(b, k + at / TILE, blockIdx.x * TILE + at % TILE);
        }
#pragma unroll
        for (u32 step = 0; step < SLAB; step += 16) {
            if (k == k_from) break;
            u32 a_parts[4][4], b_parts[2][4];
            for (u32 i = 0; i < 4; i++)
                load_fragments(a_parts[i],
                               a_slab + (warp / 4 * 64 + 16 * i + lane % 16) * (SLAB + PAD) + step +
                                   lane / 16 * 8,
                               false);
            for (u32 j = 0; j < 2; j++) {
                u32 n = warp % 4 * 32 + 16 * j + lane / 16 * 8, depth = step + lane / 8 % 2 * 8;
                load_fragments(b_parts[j],
                               b_by_n ? b_slab + (n + lane % 8) * (SLAB + PAD) + depth
                                      : b_slab + (depth + lane % 8) * (TILE + PAD) + n,
                               !b_by_n);
            }
            for (u32 i = 0; i < 4; i++)
                for (u32 j = 0; j < 4; j++)
                    multiply_add(sums->value[i][j], a_parts[i], b_parts[j / 2][j % 2 * 2],
                                 b_parts[j / 2][j % 2 * 2 + 1]);
        }
        __syncthreads();
        for (u32 j = 0; j < 2 && k < k_to; j++) {
            u32 at = 8 * (threadIdx.x + 256 * j);
            *(uint4 *)(a_slab + at / SLAB * (SLAB + PAD) + at % SLAB) = a_next[j];
            *(uint4 *)(b_slab + at / b_width * (b_width + PAD) + at % b_width) = b_next[j];
        }
        __syncthreads();
    }
}

/* Sum number `slot`, of a thread's 64, belongs at this index of an m x n matrix, if it is inside.
 */
DEVICE_FUNCTION bool sum_place(u32 slot, u32 m, u32 n, u64 *index) {
    const u32 lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    u32 row = blockIdx.y * TILE + warp / 4 * 64 + slot / 16 * 16 + slot % 4 / 2 * 8 + lane / 4;
    u32 column = blockIdx.x * TILE + warp % 4 * 32 + slot / 4 % 4 * 8 + lane % 4 * 2 + slot % 2;
    *index = (u64)row * n + column;
    return row < m && column < n;
}

DEVICE_FUNCTION float sum_value(const struct sums *sums, u32 slot) {
    return sums->value[slot / 16][slot / 4 % 4][slot % 4];
}

#endif
