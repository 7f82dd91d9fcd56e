/* Each thread turns four pixels, which are three 16-byte loads, into one 16-byte store. */
#include "kernels/device/portable.h"

DEVICE_FUNCTION float gray(float red, float green, float blue) {
    return 0.2989F * red + 0.5870F * green + 0.1140F * blue;
}

KERNEL grayscale(const float *__restrict__ x, float *__restrict__ y, u64 pixels) {
    u64 first = 4 * thread_index();
    if (first + 4 > pixels) {
        for (u64 i = first; i < pixels; i++) y[i] = gray(x[3 * i], x[3 * i + 1], x[3 * i + 2]);
        return;
    }
    const float4 *in = (const float4 *)(x + 3 * first);
    float4 p = in[0], q = in[1], r = in[2];
    *(float4 *)(y + first) = make_float4(gray(p.x, p.y, p.z), gray(p.w, q.x, q.y),
                                         gray(q.z, q.w, r.x), gray(r.y, r.z, r.w));
}
