/* Elements of any type, and the inputs and the tolerance of an operation that is defined by data.
 * The GPU and the CPU share this code. */
#ifndef KRERUN_KERNELS_DEVICE_TYPED_H
#define KRERUN_KERNELS_DEVICE_TYPED_H

#include "kernels/device/generate.h"
#include "protocol/dtype.h"

DEVICE_FUNCTION u32 typed_size(u32 dtype) {
    if (dtype == DTYPE_I64 || dtype == DTYPE_FP64) return 8;
    if (dtype == DTYPE_U32 || dtype == DTYPE_I32 || dtype == DTYPE_FP32) return 4;
    return dtype == DTYPE_I16 || dtype == DTYPE_FP16 || dtype == DTYPE_BF16 ? 2 : 1;
}

/* E5M2 is the top byte of an fp16. E4M3 has no infinity, and one NaN of each sign. */
DEVICE_FUNCTION float fp8_to_float(u32 dtype, u32 bits) {
    if (dtype == DTYPE_FP8_E5M2) return half_to_float((u16)(bits << 8));
    if ((bits & 0x7F) == 0x7F) return float_from_bits(0x7FC00000);
    return 256 * half_to_float((u16)((bits & 0x80) << 8 | (bits & 0x7F) << 7));
}

/* Rounds to nearest, ties to even, and stops at the largest finite value. */
DEVICE_FUNCTION u32 fp8_from_float(u32 dtype, float value) {
    u32 kept = dtype == DTYPE_FP8_E5M2 ? 2 : 3; /* bits of the fraction */
    u32 least_exponent = dtype == DTYPE_FP8_E5M2 ? 127 - 14 : 127 - 6;
    u32 largest = dtype == DTYPE_FP8_E5M2 ? 0x7B : 0x7E;
    u32 magnitude = float_bits(value) & 0x7FFFFFFF;
    u32 code;
    if (magnitude >> 23 < least_exponent) {
        /* Adding this leaves a count of the smallest steps in the low bits, properly rounded. */
        u32 lever = (least_exponent + 23 - kept) << 23;
        code = float_bits(float_from_bits(magnitude) + float_from_bits(lever)) - lever;
    } else {
        u32 dropped = 23 - kept;
        magnitude -= (least_exponent - 1) << 23;
        code = (magnitude + (1U << (dropped - 1)) - 1 + (magnitude >> dropped & 1)) >> dropped;
    }
    return (float_bits(value) >> 24 & 0x80) | (code < largest ? code : largest);
}

DEVICE_FUNCTION double typed_value(u32 dtype, u64 bits) {
    double wide;
    memcpy(&wide, &bits, sizeof wide);
    switch (dtype) {
    case DTYPE_I8: return (signed char)bits;
    case DTYPE_I16: return (short)bits;
    case DTYPE_I32: return (int)bits;
    case DTYPE_I64: return (double)(long long)bits;
    case DTYPE_FP8_E4M3:
    case DTYPE_FP8_E5M2: return fp8_to_float(dtype, (u32)bits);
    case DTYPE_FP16: return half_to_float((u16)bits);
    case DTYPE_BF16: return bfloat_to_float((u16)bits);
    case DTYPE_FP32: return float_from_bits((u32)bits);
    case DTYPE_FP64: return wide;
    default: return (double)bits;
    }
}

/* Only as many low bytes as the type has are meant. An integer must be within 2^62. */
DEVICE_FUNCTION u64 typed_bits(u32 dtype, double value) {
    u64 wide;
    memcpy(&wide, &value, sizeof wide);
    switch (dtype) {
    case DTYPE_FP8_E4M3:
    case DTYPE_FP8_E5M2: return fp8_from_float(dtype, (float)value);
    case DTYPE_FP16: return half_from_float((float)value);
    case DTYPE_BF16: return bfloat_from_float((float)value);
    case DTYPE_FP32: return float_bits((float)value);
    case DTYPE_FP64: return wide;
    default: return (u64)(long long)value;
    }
}

DEVICE_FUNCTION u64 typed_load(u32 dtype, u64 address, u64 index) {
    switch (typed_size(dtype)) {
    case 1: return ((const unsigned char *)address)[index];
    case 2: return ((const u16 *)address)[index];
    case 4: return ((const u32 *)address)[index];
    default: return ((const u64 *)address)[index];
    }
}

DEVICE_FUNCTION double typed_draw(struct stream stream, u32 bits) {
    if (stream.generator == GENERATE_TYPED_INTEGERS)
        return stream.least + (double)((u64)bits * ((u64)stream.span + 1) >> 32);
    float unit = stream.generator == GENERATE_TYPED_NORMAL ? normal_from_bits(bits)
                                                           : (float)(bits >> 8) * 0x1p-24F;
    return rounded_product(unit, stream.scale) + stream.shift;
}

/* As generate_quad, for the typed generators. Element i is made from random word i. */
DEVICE_FUNCTION struct quad typed_quad(struct stream stream, u64 index) {
    u32 width = 8 * typed_size(stream.dtype);
    u32 count = 128 / width;
    u64 halves[2] = {0, 0};
    struct quad words = random_quad(stream, index * count / 4);
    KEEP_ROLLED
    for (u32 j = 0; j < count; j++) {
        u64 element = index * count + j;
        if (j > 0 && j % 4 == 0) words = random_quad(stream, element / 4);
        u64 bits = typed_bits(stream.dtype, typed_draw(stream, words.word[element % 4]));
        halves[j * width / 64] |= (bits & ~0ULL >> (64 - width)) << j * width % 64;
    }
    struct quad values;
    memcpy(&values, halves, sizeof values);
    return values;
}

/* An output is judged in runs of this many consecutive elements, which are each other's neighbours.
 */
#define RUN_ELEMENTS 64

/* The argument of the kernels of defined.cu. On the CPU, the addresses are of copies. */
struct typed_check {
    u64 output, expected, elements;
    u32 dtype, expected_dtype;
    double relative, neighbours, absolute;
    u64 finding; /* the address of a struct finding */
    /* defined_imitate only: whether every element gets `constant`, rather than its expected value
     */
    u64 is_constant;
    double constant;
};

DEVICE_FUNCTION double typed_expected(struct typed_check check, u64 index) {
    return typed_value(check.expected_dtype,
                       typed_load(check.expected_dtype, check.expected, index));
}

DEVICE_FUNCTION int is_finite(double value) {
    return fabs(value) <= 0x1.fffffffffffffp1023;
}

/* The part of the tolerance that the elements from `first` up to `end` share. */
DEVICE_FUNCTION double typed_shared_tolerance(struct typed_check check, u64 first, u64 end) {
    double squares = 0;
    KEEP_ROLLED
    for (u64 i = first; check.neighbours > 0 && i < end; i++) {
        double value = typed_expected(check, i);
        if (is_finite(value)) squares += value * value;
    }
    return check.absolute + check.neighbours * sqrt(squares / (double)(end - first));
}

DEVICE_FUNCTION double typed_tolerance(struct typed_check check, double shared, double expected) {
    return is_finite(expected) ? shared + check.relative * fabs(expected) : 0;
}

/* NaN where either is NaN, and 0 for equal infinities. */
DEVICE_FUNCTION double typed_error(struct typed_check check, u64 index) {
    u64 bits = typed_load(check.dtype, check.output, index);
    double actual = typed_value(check.dtype, bits);
    double expected = typed_expected(check, index);
    if (actual != expected) return fabs(actual - expected);
    /* Large integers that differ can be one double. */
    return check.dtype == DTYPE_I64 && bits != typed_load(check.dtype, check.expected, index);
}

#endif
