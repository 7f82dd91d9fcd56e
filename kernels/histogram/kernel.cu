/* Each block counts its share of the bytes in shared memory, then adds its counts to the output. */
#include "kernels/device/portable.h"

#define BINS 256

KERNEL histogram(const unsigned char *__restrict__ x, u64 *y, u64 n) {
    __shared__ u32 counts[BINS];
    if (threadIdx.x < BINS) counts[threadIdx.x] = 0;
    __syncthreads();
    for (u64 i = thread_index(); i < n / 16; i += thread_count()) {
        struct quad bytes = ((const struct quad *)x)[i];
        for (int j = 0; j < 16; j++) atomicAdd(&counts[bytes.word[j / 4] >> 8 * (j % 4) & 0xFF], 1);
    }
    if (thread_index() < n % 16) atomicAdd(&counts[x[n - 1 - thread_index()]], 1);
    __syncthreads();
    if (threadIdx.x < BINS) atomicAdd(&y[threadIdx.x], counts[threadIdx.x]);
}
