/* Two copies for identity, by one warp that waits for each load, so that their time shows where the
 * input was. The second asks L2 to keep it, which outlasts any flush. Needs compute_80. */
#include "kernels/device/portable.h"

#define COPY_WITH(priority)                                                                        \
    u64 policy;                                                                                    \
    asm("createpolicy.fractional.L2::" priority ".b64 %0, 1.0;" : "=l"(policy));                   \
    _Pragma("unroll 1") for (u64 i = threadIdx.x; i < size; i += 32) {                             \
        u32 word;                                                                                  \
        asm volatile("ld.global.L2::cache_hint.u32 %0, [%1], %2;"                                  \
                     : "=r"(word)                                                                  \
                     : "l"(x + i), "l"(policy));                                                   \
        y[i] = word;                                                                               \
    }

KERNEL copies_plainly(const u32 *x, u32 *y, u64 size){COPY_WITH("evict_normal")}

KERNEL keeps_its_input_in_l2(const u32 *x, u32 *y, u64 size) {
    COPY_WITH("evict_last")
}
