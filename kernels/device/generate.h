/* Input values, bit for bit the same on the GPU and the CPU. Any 16 bytes of a tensor can be made
 * alone, so a checker needs no stored copy of the inputs. */
#ifndef KRERUN_KERNELS_DEVICE_GENERATE_H
#define KRERUN_KERNELS_DEVICE_GENERATE_H

#include "kernels/device/normal_table.h"

enum generator {
    GENERATE_BITS,
    GENERATE_NORMAL_FP32, /* times `scale`, plus `shift`, plus the row's number if there are rows */
    GENERATE_UNIFORM_FP32,
    /* From here on, an element is narrower than the word that it is made from. */
    GENERATE_NORMAL_FP16,
    GENERATE_NORMAL_BF16,
    GENERATE_UNIFORM_FP16,
    GENERATE_BYTES, /* uniform, but `hot_value` with a chance of `hot_chance` in 256 */
    /* These make elements of the stream's `dtype`, and only typed_quad knows them. */
    GENERATE_TYPED_NORMAL,   /* times `scale`, plus `shift` */
    GENERATE_TYPED_UNIFORM,  /* from 0 up to 1, times `scale`, plus `shift` */
    GENERATE_TYPED_INTEGERS, /* from `least` to `least` + `span` */
};

/* One buffer's contents for one launch. */
struct stream {
    u32 key[2];
    u32 number; /* tells apart the buffers that share a key */
    u32 generator;
    float scale, shift;
    u32 hot_value, hot_chance;
    u64 quads_per_row;
    u32 dtype, span;
    double least;
};

/* Philox4x32-10, of Salmon, Moraes, Dror and Shaw (SC11). It is not a cipher and need not be: a
 * kernel is given its inputs anyway, and each launch's key comes from SHA-256. */
DEVICE_FUNCTION struct quad philox(struct quad counter, u32 key0, u32 key1) {
    for (int round = 0; round < 10; round++) {
        u64 low = (u64)0xD2511F53U * counter.word[0];
        u64 high = (u64)0xCD9E8D57U * counter.word[2];
        counter.word[0] = (u32)(high >> 32) ^ counter.word[1] ^ key0;
        counter.word[1] = (u32)high;
        counter.word[2] = (u32)(low >> 32) ^ counter.word[3] ^ key1;
        counter.word[3] = (u32)low;
        key0 += 0x9E3779B9U;
        key1 += 0xBB67AE85U;
    }
    return counter;
}

DEVICE_FUNCTION struct quad random_quad(struct stream stream, u64 index) {
    struct quad counter = {{(u32)index, (u32)(index >> 32), stream.number, 0}};
    return philox(counter, stream.key[0], stream.key[1]);
}

/* Inverts the normal distribution in integers, since libm's results differ between machines. The
 * leading zeros pick an octave of the tail, which keeps the table fine where the curve is steep. */
DEVICE_FUNCTION float normal_from_bits(u32 bits) {
    u32 tail = bits << 1 | 1U << (32 - NORMAL_OCTAVES);
    u32 octave = leading_zeros(tail);
    u32 within = ~(tail << octave << 1); /* how far into the octave, as a fraction of 2^32 */
    const u32 *entry = normal_table + (octave * NORMAL_STEPS + (within >> 28));
    u32 magnitude = entry[0] + (u32)((u64)(entry[1] - entry[0]) * (within << 4) >> 32);
    float value = (float)magnitude * 0x1p-28F;
    return float_from_bits(float_bits(value) |
                           (bits & 0x80000000U)); /* A branch here would halve a CPU's speed. */
}

DEVICE_FUNCTION u32 wide_element(struct stream stream, u32 bits, float mean) {
    if (stream.generator == GENERATE_UNIFORM_FP32) return float_bits((float)(bits >> 8) * 0x1p-24F);
    return float_bits(rounded_product(normal_from_bits(bits), stream.scale) + mean);
}

/* One 16-bit element, or two bytes. */
DEVICE_FUNCTION u32 narrow_element(struct stream stream, u32 bits) {
    if (stream.generator == GENERATE_NORMAL_FP16) return half_from_float(normal_from_bits(bits));
    if (stream.generator == GENERATE_NORMAL_BF16) return bfloat_from_float(normal_from_bits(bits));
    if (stream.generator == GENERATE_UNIFORM_FP16)
        return half_from_float((float)(bits >> 21) * 0x1p-11F);
    u32 low = (bits >> 8 & 0xFF) < stream.hot_chance ? stream.hot_value : bits & 0xFF;
    u32 high = bits >> 24 < stream.hot_chance ? stream.hot_value : bits >> 16 & 0xFF;
    return low | high << 8;
}

/* Bytes 16 index to 16 index + 15 of a buffer. */
DEVICE_FUNCTION struct quad generate_quad(struct stream stream, u64 index) {
    struct quad values;
    if (stream.generator < GENERATE_NORMAL_FP16) {
        values = random_quad(stream, index);
        if (stream.generator == GENERATE_BITS) return values;
        u64 row = stream.quads_per_row ? index / stream.quads_per_row : 0;
        for (u32 j = 0; j < 4; j++)
            values.word[j] = wide_element(stream, values.word[j], (float)row + stream.shift);
        return values;
    }
    for (u32 half = 0; half < 2; half++) {
        struct quad bits = random_quad(stream, 2 * index + half);
        for (u32 j = 0; j < 2; j++)
            values.word[2 * half + j] = narrow_element(stream, bits.word[2 * j]) |
                                        narrow_element(stream, bits.word[2 * j + 1]) << 16;
    }
    return values;
}

#endif
