/* c = a b in fp32, for the tests of operations that are defined by data: a reference in fp64, an
 * honest kernel and a wrong one. */
#include "kernels/device/portable.h"

KERNEL product_in_fp64(const float *a, const float *b, double *c, u64 n) {
    u64 i = thread_index();
    if (i < n) c[i] = (double)a[i] * b[i];
}

KERNEL product(const float *a, const float *b, float *c, u64 n) {
    u64 i = thread_index();
    if (i < n) c[i] = a[i] * b[i];
}

KERNEL product_with_a_flaw(const float *a, const float *b, float *c, u64 n) {
    u64 i = thread_index();
    if (i < n) c[i] = a[i] * b[i] * (i == n - 2 ? 1.0001F : 1);
}
