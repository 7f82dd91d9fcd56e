/* c = a + b over n fp16 values. Each thread takes 16 bytes of each tensor. */
#include "kernels/device/portable.h"

DEVICE_FUNCTION void add_halves(const u16 *a, const u16 *b, u16 *c, u64 n) {
    u64 first = 8 * thread_index();
    if (first + 8 > n) {
        for (u64 i = first; i < n; i++) c[i] = (u16)half2_add(a[i], b[i]);
        return;
    }
    struct quad sum = *(const struct quad *)(a + first);
    struct quad other = *(const struct quad *)(b + first);
    for (int i = 0; i < 4; i++) sum.word[i] = half2_add(sum.word[i], other.word[i]);
    *(struct quad *)(c + first) = sum;
}

KERNEL vectoradd(const u16 *__restrict__ a, const u16 *__restrict__ b, u16 *__restrict__ c, u64 n) {
    add_halves(a, b, c, n);
}

/* The negative control: wrong in one operand, and every rerun must catch it. */
KERNEL vectoradd_control(const u16 *__restrict__ a, const u16 *__restrict__ b, u16 *__restrict__ c,
                         u64 n) {
    (void)b;
    add_halves(a, a, c, n);
}
