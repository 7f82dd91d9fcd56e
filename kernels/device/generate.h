/* Input values, bit for bit the same on the GPU and the CPU. Any 16 bytes of a tensor can be made
 * alone, so a checker needs no stored copy of the inputs. */
#ifndef KRERUN_KERNELS_DEVICE_GENERATE_H
#define KRERUN_KERNELS_DEVICE_GENERATE_H

#include "kernels/device/normal_table.h"

enum generator { GENERATE_BITS, GENERATE_NORMAL_FP16 };

/* One buffer's contents for one launch. */
struct stream {
    u32 key[2];
    u32 number; /* tells apart the buffers that share a key */
    u32 generator;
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
    return bits >> 31 ? -value : value;
}

DEVICE_FUNCTION u32 normal_half2(u32 low_bits, u32 high_bits) {
    return half_from_float(normal_from_bits(low_bits)) |
           (u32)half_from_float(normal_from_bits(high_bits)) << 16;
}

/* Bytes 16 index to 16 index + 15 of a buffer. */
DEVICE_FUNCTION struct quad generate_quad(struct stream stream, u64 index) {
    if (stream.generator == GENERATE_BITS) return random_quad(stream, index);
    struct quad first = random_quad(stream, 2 * index);
    struct quad second = random_quad(stream, 2 * index + 1);
    struct quad values = {{normal_half2(first.word[0], first.word[1]),
                           normal_half2(first.word[2], first.word[3]),
                           normal_half2(second.word[0], second.word[1]),
                           normal_half2(second.word[2], second.word[3])}};
    return values;
}

#endif
