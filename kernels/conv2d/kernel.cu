/* A direct convolution in fp32. Each thread sums four pixels of eight output channels, so twelve
 * loads, which mostly hit L1, feed 32 multiplications. */
#include "kernels/device/portable.h"

#define PIXELS 4
#define CHANNELS 8

KERNEL conv2d(const float *__restrict__ x, const float *__restrict__ w, float *__restrict__ y,
              u32 channels, u32 size, u32 width) {
    const u32 out_size = size - width + 1, area = out_size * out_size;
    const u32 first_pixel = blockIdx.x * PIXELS * blockDim.x + threadIdx.x,
              first_channel = blockIdx.y * CHANNELS;
    /* Past the edges a thread repeats the last pixel or channel, and stores nothing. */
    const float *corners[PIXELS], *filters[CHANNELS];
    for (u32 p = 0; p < PIXELS; p++) {
        u32 pixel = min(first_pixel + p * blockDim.x, area - 1);
        corners[p] = x + (u64)blockIdx.z * channels * size * size + pixel / out_size * size +
                     pixel % out_size;
    }
    for (u32 c = 0; c < CHANNELS; c++)
        filters[c] = w + (u64)min(first_channel + c, channels - 1) * channels * width * width;

    float sums[CHANNELS][PIXELS] = {};
    for (u32 line = 0; line < channels * width; line++) {
        u64 start = ((u64)(line / width) * size + line % width) * size;
#pragma unroll 4
        for (u32 j = 0; j < width; j++) {
            float in[PIXELS];
            for (u32 p = 0; p < PIXELS; p++) in[p] = corners[p][start + j];
            for (u32 c = 0; c < CHANNELS; c++) {
                float weight = filters[c][(u64)line * width + j];
                for (u32 p = 0; p < PIXELS; p++) sums[c][p] += weight * in[p];
            }
        }
    }
    for (u32 c = 0; c < CHANNELS; c++)
        for (u32 p = 0; p < PIXELS; p++)
            if (first_channel + c < channels && first_pixel + p * blockDim.x < area)
                y[((u64)blockIdx.z * channels + first_channel + c) * area + first_pixel +
                  p * blockDim.x] = sums[c][p];
}
