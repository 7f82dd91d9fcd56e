/* c = a + b over n 32-bit words, wrapping. Each thread takes 16 bytes of each tensor. */
#include "kernels/device/portable.h"

DEVICE_FUNCTION void add_words(const u32 *a, const u32 *b, u32 *c, u64 n) {
    u64 first = 4 * thread_index();
    if (first + 4 > n) {
        for (u64 i = first; i < n; i++) c[i] = a[i] + b[i];
        return;
    }
    struct quad sum = *(const struct quad *)(a + first);
    struct quad other = *(const struct quad *)(b + first);
    for (int i = 0; i < 4; i++) sum.word[i] += other.word[i];
    *(struct quad *)(c + first) = sum;
}

KERNEL vecadd_u32(const u32 *__restrict__ a, const u32 *__restrict__ b, u32 *__restrict__ c,
                  u64 n) {
    add_words(a, b, c, n);
}

/* The negative control: wrong in one operand, and every rerun must catch it. */
KERNEL vecadd_u32_control(const u32 *__restrict__ a, const u32 *__restrict__ b, u32 *__restrict__ c,
                          u64 n) {
    (void)b;
    add_words(a, a, c, n);
}
