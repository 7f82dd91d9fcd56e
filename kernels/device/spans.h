/* Writing and verifying a span a quad at a time, whatever generates it. Device code only. */
#ifndef KRERUN_KERNELS_DEVICE_SPANS_H
#define KRERUN_KERNELS_DEVICE_SPANS_H

#include "kernels/device/findings.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): `i` makes a declaration. */
#define FOR_EACH_QUAD(i, span)                                                                     \
    KEEP_ROLLED                                                                                    \
    for (u64 i = span.from / 16 + thread_index(); 16 * i < span.to; i += thread_count())
/* NOLINTEND(bugprone-macro-parentheses) */

DEVICE_FUNCTION unsigned char quad_byte(struct quad values, u32 position) {
    u32 low = position & 4 ? values.word[1] : values.word[0];
    u32 high = position & 4 ? values.word[3] : values.word[2];
    return (unsigned char)((position & 8 ? high : low) >> 8 * (position & 3));
}

DEVICE_FUNCTION int span_holds(struct span span, u64 from, u64 to) {
    return from >= span.from && to <= span.to;
}

DEVICE_FUNCTION void fill_quad(struct span span, u64 i, struct quad values) {
    if (span_holds(span, 16 * i, 16 * i + 16)) {
        ((struct quad *)span.base)[i] = values;
        return;
    }
    KEEP_ROLLED
    for (u32 j = 0; j < 16; j++)
        if (span_holds(span, 16 * i + j, 16 * i + j + 1))
            ((unsigned char *)span.base)[16 * i + j] = quad_byte(values, j);
}

DEVICE_FUNCTION void verify_quad(struct span span, u64 i, struct quad expected,
                                 struct finding *mine) {
    struct quad actual = ((const struct quad *)span.base)[i];
    u32 difference = 0;
    for (int j = 0; j < 4; j++) difference |= expected.word[j] ^ actual.word[j];
    KEEP_ROLLED
    for (u32 j = 0; difference && j < 16; j++)
        if (span_holds(span, 16 * i + j, 16 * i + j + 1) &&
            quad_byte(expected, j) != quad_byte(actual, j))
            note_wrong(mine, 16 * i + j);
}

#endif
