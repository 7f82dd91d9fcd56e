/* Honest kernels that add in other orders than the shipped ones do. No tolerance may refuse them.
 */
#include "kernels/device/block.h"

/* A tree, a level at a time: out[i] = in[i] + in[i + half], and then the same again on `out`. */
KERNEL fold(const float *in, float *out, u64 n) {
    u64 i = thread_index(), half = (n + 1) / 2;
    if (i < half) out[i] = in[i] + (i + half < n ? in[i + half] : 0);
}

/* Each thread adds a run in sequence. With one thread, this adds the runs' sums. */
KERNEL sum_runs(const float *x, float *sums, u64 n, u64 run) {
    u64 first = thread_index() * run;
    float sum = 0;
    for (u64 i = first; i < min(n, first + run); i++) sum += x[i];
    if (first < n) sums[thread_index()] = sum;
}

/* The blocks' sums meet in one atomic, in whatever order they finish. */
KERNEL sum_atomically(const float *x, float *y, u64 n) {
    float mine = 0, total;
    for (u64 i = thread_index(); i < n; i += thread_count()) mine += x[i];
    block_scan(mine, &total);
    if (threadIdx.x == 0) atomicAdd(y, total);
}

/* Each thread adds the sums of the runs before its own, then goes on through its run. */
KERNEL scan_runs(const float *x, const float *sums, float *y, u64 n, u64 run) {
    u64 first = thread_index() * run;
    float sum = 0;
    for (u64 i = 0; first < n && i < thread_index(); i++) sum += sums[i];
    for (u64 i = first; i < min(n, first + run); i++) y[i] = sum += x[i];
}

/* gemm_nt in `parts` pieces of k, with the sum rounded to fp16 after each, as a split-K that adds
 * into its output does. */
KERNEL product_in_parts(const u16 *a, const u16 *b, u16 *c, u32 m, u32 n, u32 k, u32 parts) {
    u64 i = thread_index();
    if (i >= (u64)m * n) return;
    u16 total = 0;
    for (u32 part = 0; part < parts; part++) {
        float sum = 0;
        for (u32 j = part; j < k; j += parts)
            sum += half_to_float(a[i / n * k + j]) * half_to_float(b[i % n * k + j]);
        total = half_from_float(half_to_float(total) + sum);
    }
    c[i] = total;
}
