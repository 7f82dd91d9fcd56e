/* The negative controls of the operations that are not plain additions. Each is the simplest kernel
 * for its operation, for small cases only. With `flaw` 1 it is wrong in one operand, and every
 * rerun must catch it. With 0 it is right, which the tests use. */
#include "kernels/device/portable.h"

/* The operation's axes in alphabetical order, and then the flaw. */
struct control {
    u64 axes[4], flaw;
};

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types. */
#define CONTROL(name, in_type, out_type)                                                           \
    KERNEL plain_##name(const in_type *a, const in_type *b, out_type *out, struct control shape)
/* NOLINTEND(bugprone-macro-parentheses) */
#define FOR_OUTPUTS(count)                                                                         \
    KEEP_ROLLED                                                                                    \
    for (u64 i = thread_index(); i < (count); i += thread_count())

CONTROL(identity, float, float) {
    (void)b;
    FOR_OUTPUTS (shape.axes[0]) out[i] = a[i + 1 == shape.axes[0] ? i - shape.flaw : i];
}

CONTROL(grayscale, float, float) {
    (void)b;
    FOR_OUTPUTS (shape.axes[0] * shape.axes[0])
        out[i] = 0.2989F * a[3 * i] + 0.5870F * a[3 * i + 1] +
                 (shape.flaw ? 0.1141F : 0.1140F) * a[3 * i + 2];
}

/* A sum that leaves out terms could be right by chance, so this one starts from the wrong value. */
CONTROL(vectorsum, float, float) {
    (void)b;
    FOR_OUTPUTS (1) {
        out[i] = (float)shape.flaw;
        for (u64 j = 0; j < shape.axes[0]; j++) out[i] += a[j];
    }
}

CONTROL(prefixsum, float, float) {
    (void)b;
    FOR_OUTPUTS (shape.axes[0]) {
        out[i] = 0;
        for (u64 j = 0; j + shape.flaw <= i; j++) out[i] += a[j];
    }
}

CONTROL(histogram, unsigned char, u64) {
    (void)b;
    FOR_OUTPUTS (256) {
        out[i] = 0;
        for (u64 j = shape.flaw; j < shape.axes[1]; j++) out[i] += a[j] == i;
    }
}

/* The flaw keeps the order, so that only the check of the values can catch it. */
CONTROL(sort, float, float) {
    (void)b;
    FOR_OUTPUTS (shape.axes[0]) {
        u64 rank = 0;
        for (u64 j = 0; j < shape.axes[0]; j++) rank += a[j] < a[i] || (a[j] == a[i] && j < i);
        out[rank] = rank == 0 ? a[i] - (float)shape.flaw : a[i];
    }
}

DEVICE_FUNCTION void plain_product(const u16 *a, const u16 *b, u16 *out, struct control shape,
                                   int b_by_n, int is_bfloat) {
    u64 k = shape.axes[0];
    u64 n = shape.axes[2];
    FOR_OUTPUTS (shape.axes[1] * n) {
        float sum = 0;
        for (u64 j = shape.flaw; j < k; j++) {
            u16 left = a[i / n * k + j];
            u16 right = b[b_by_n ? i % n * k + j : j * n + i % n];
            sum += is_bfloat ? bfloat_to_float(left) * bfloat_to_float(right)
                             : half_to_float(left) * half_to_float(right);
        }
        out[i] = is_bfloat ? bfloat_from_float(sum) : half_from_float(sum);
    }
}

CONTROL(matmul, u16, u16) {
    plain_product(a, b, out, shape, 0, 0);
}

CONTROL(gemm_nt, u16, u16) {
    plain_product(a, b, out, shape, 1, 0);
}

CONTROL(gemm_nt_bf16, u16, u16) {
    plain_product(a, b, out, shape, 1, 1);
}

CONTROL(conv2d, float, float) {
    u64 channels = shape.axes[1];
    u64 width = shape.axes[2];
    u64 size = shape.axes[3];
    u64 side = size - width + 1;
    FOR_OUTPUTS (shape.axes[0] * channels * side * side) {
        u64 plane = i / (side * side);
        out[i] = 0;
        for (u64 j = shape.flaw; j < channels * width * width; j++) {
            u64 row = (plane / channels * channels + j / (width * width)) * size + i / side % side +
                      j / width % width;
            out[i] += a[row * size + i % side + j % width] *
                      b[plane % channels * channels * width * width + j];
        }
    }
}
