/* y = x over n words. Each thread moves 16 bytes. */
#include "kernels/device/portable.h"

KERNEL identity(const u32 *__restrict__ x, u32 *__restrict__ y, u64 n) {
    u64 first = 4 * thread_index();
    if (first + 4 <= n) {
        *(struct quad *)(y + first) = *(const struct quad *)(x + first);
        return;
    }
    for (u64 i = first; i < n; i++) y[i] = x[i];
}
