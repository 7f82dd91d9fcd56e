/* A radix sort, a byte at a time from the lowest, for fewer than 2^32 keys. Each warp owns a run of
 * them: it counts its digits, learns from a scan where each goes, and moves them there in order.
 * Needs compute_70. */
#include "kernels/device/block.h"

#define DIGITS 256

struct run {
    u64 from, to;
    u32 warp, warps, lane;
};

DEVICE_FUNCTION struct run my_run(u64 n) {
    u32 warp = (u32)(thread_index() / WARP), warps = (u32)(thread_count() / WARP);
    u64 length = ((n + warps - 1) / warps + WARP - 1) / WARP * WARP;
    return {min(n, warp * length), min(n, (warp + 1) * length), warp, warps, threadIdx.x % WARP};
}

/* A float's bits, changed so that they order as unsigned integers do. */
DEVICE_FUNCTION u32 digit_of(u32 bits, u32 shift) {
    return (bits >> 31 ? ~bits : bits | 0x80000000U) >> shift & (DIGITS - 1);
}

KERNEL count_digits(const u32 *__restrict__ keys, u32 *__restrict__ counts, u64 n, u32 shift) {
    __shared__ u32 all_counts[BLOCK / WARP][DIGITS];
    u32 *mine = all_counts[threadIdx.x / WARP];
    struct run run = my_run(n);
    for (u32 digit = run.lane; digit < DIGITS; digit += WARP) mine[digit] = 0;
    __syncwarp();
    for (u64 i = run.from + run.lane; i < run.to; i += WARP)
        atomicAdd(&mine[digit_of(keys[i], shift)], 1);
    __syncwarp();
    for (u32 digit = run.lane; digit < DIGITS; digit += WARP)
        counts[digit * run.warps + run.warp] = mine[digit];
}

/* One warp for each digit. Replaces each count by the sum of those of the warps before it. */
KERNEL scan_counts(u32 *counts, u32 *totals, u32 warps) {
    u32 *row = counts + blockIdx.x * warps;
    u32 carried = 0;
    for (u32 start = 0; start < warps; start += WARP) {
        u32 i = start + threadIdx.x, count = i < warps ? row[i] : 0, through = warp_scan(count);
        if (i < warps) row[i] = carried + through - count;
        carried += __shfl_sync(ALL_LANES, through, WARP - 1);
    }
    if (threadIdx.x == 0) totals[blockIdx.x] = carried;
}

KERNEL scatter(const u32 *__restrict__ keys, const u32 *__restrict__ places,
               const u32 *__restrict__ totals, u32 *__restrict__ sorted, u64 n, u32 shift) {
    __shared__ u32 all_next[BLOCK / WARP][DIGITS];
    u32 *next = all_next[threadIdx.x / WARP];
    struct run run = my_run(n);
    u32 smaller = 0;
    for (u32 digit = run.lane; digit < DIGITS; digit += WARP) {
        u32 through = warp_scan(totals[digit]);
        next[digit] = smaller + through - totals[digit] + places[digit * run.warps + run.warp];
        smaller += __shfl_sync(ALL_LANES, through, WARP - 1);
    }
    for (u64 start = run.from; start < run.to; start += WARP) {
        bool has_key = start + run.lane < run.to;
        u32 key = has_key ? keys[start + run.lane] : 0,
            digit = has_key ? digit_of(key, shift) : DIGITS;
        u32 alike = __match_any_sync(ALL_LANES, digit),
            rank = __popc(alike & ((1U << run.lane) - 1));
        __syncwarp();
        if (has_key) sorted[next[digit] + rank] = key;
        __syncwarp();
        if (has_key && rank == 0) next[digit] += __popc(alike);
    }
}
