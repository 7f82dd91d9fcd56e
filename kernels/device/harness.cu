/* The kernels that surround each launch: they write its inputs and check what it left. A check
 * recomputes each expected value in a register, so none is ever in device memory. */
#include "kernels/device/findings.h"

DEVICE_FUNCTION unsigned char quad_byte(struct quad values, u32 position) {
    u32 low = position & 4 ? values.word[1] : values.word[0];
    u32 high = position & 4 ? values.word[3] : values.word[2];
    return (unsigned char)((position & 8 ? high : low) >> 8 * (position & 3));
}

DEVICE_FUNCTION int span_holds(struct span span, u64 from, u64 to) {
    return from >= span.from && to <= span.to;
}

KERNEL harness_fill(struct span span) {
    KEEP_ROLLED
    for (u64 i = span.from / 16 + thread_index(); 16 * i < span.to; i += thread_count()) {
        struct quad values = generate_quad(span.stream, i);
        if (span_holds(span, 16 * i, 16 * i + 16)) {
            ((struct quad *)span.base)[i] = values;
            continue;
        }
        KEEP_ROLLED
        for (u32 j = 0; j < 16; j++)
            if (span_holds(span, 16 * i + j, 16 * i + j + 1))
                ((unsigned char *)span.base)[16 * i + j] = quad_byte(values, j);
    }
}

KERNEL harness_verify(struct span span) {
    struct finding mine = NO_FINDING;
    KEEP_ROLLED
    for (u64 i = span.from / 16 + thread_index(); 16 * i < span.to; i += thread_count()) {
        struct quad expected = generate_quad(span.stream, i);
        struct quad actual = ((const struct quad *)span.base)[i];
        u32 difference = 0;
        for (int j = 0; j < 4; j++) difference |= expected.word[j] ^ actual.word[j];
        KEEP_ROLLED
        for (u32 j = 0; difference && j < 16; j++)
            if (span_holds(span, 16 * i + j, 16 * i + j + 1) &&
                quad_byte(expected, j) != quad_byte(actual, j))
                note_wrong(&mine, 16 * i + j);
    }
    report(span.finding, mine);
}

/* Guard bands follow every tensor, so the last quad may be read whole. */
KERNEL check_vecadd_u32(struct check_arguments check) {
    struct finding mine = NO_FINDING;
    KEEP_ROLLED
    for (u64 i = thread_index(); 4 * i < check.elements; i += thread_count()) {
        struct quad a = ((const struct quad *)check.tensors[0])[i];
        struct quad b = ((const struct quad *)check.tensors[1])[i];
        struct quad c = ((const struct quad *)check.tensors[2])[i];
        for (u32 j = 0; j < 4; j++)
            if (4 * i + j < check.elements && c.word[j] != a.word[j] + b.word[j])
                note_wrong(&mine, 4 * i + j);
    }
    report(check.finding, mine);
}

DEVICE_FUNCTION float quad_half(struct quad values, u32 position) {
    return half_to_float((u16)(values.word[position / 2] >> 16 * (position % 2)));
}

/* Adding in fp32 and rounding again is exact fp16 addition, since 24 >= 2 * 11 + 2 bits. Comparing
 * as floats lets the two zeros match and never lets NaN. */
KERNEL check_vectoradd(struct check_arguments check) {
    struct finding mine = NO_FINDING;
    KEEP_ROLLED
    for (u64 i = thread_index(); 8 * i < check.elements; i += thread_count()) {
        struct quad a = ((const struct quad *)check.tensors[0])[i];
        struct quad b = ((const struct quad *)check.tensors[1])[i];
        struct quad c = ((const struct quad *)check.tensors[2])[i];
        for (u32 j = 0; j < 8; j++) {
            float expected = half_to_float(half_from_float(quad_half(a, j) + quad_half(b, j)));
            if (8 * i + j < check.elements && quad_half(c, j) != expected)
                note_wrong(&mine, 8 * i + j);
        }
    }
    report(check.finding, mine);
}

KERNEL harness_empty(void) {}
