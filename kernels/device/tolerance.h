/* How far an element may lie from the exact result, for the checks on the device and on the CPU.
 * Each bounds the rounding error of an honest kernel statistically, since a worst-case bound would
 * refuse nothing. docs/measurement.md gives the reasoning. */
#ifndef KRERUN_KERNELS_DEVICE_TOLERANCE_H
#define KRERUN_KERNELS_DEVICE_TOLERANCE_H

#include "kernels/device/portable.h"

#define FP32_ROUNDING 0x1p-24

DEVICE_FUNCTION double tolerance_of_sum(double sum, double sum_of_squares, double terms) {
    /* Nearly equal block sums that meet in one accumulator all round the same way. */
    double bias = terms / 512 * fabs(sum);
    return FP32_ROUNDING * ((256 + sqrt(terms) / 4) * (fabs(sum) + sqrt(sum_of_squares)) + bias);
}

DEVICE_FUNCTION double tolerance_of_prefix(double sum, double terms) {
    double typical = sqrt(terms);
    return FP32_ROUNDING * (64 + typical / 2) * (fabs(sum) + typical);
}

DEVICE_FUNCTION double tolerance_of_gray(double gray) {
    return 8 * FP32_ROUNDING * gray;
}

/* `rounding` is that of the output's type, and `typical_term` the root mean square of a product. */
DEVICE_FUNCTION double tolerance_of_product(double sum, double terms, double typical_term,
                                            double rounding) {
    return rounding * (4 * fabs(sum) + 8 * typical_term * sqrt(terms));
}

#define FP16_ROUNDING 0x1p-11
#define BF16_ROUNDING 0x1p-8
#define UNIFORM_PRODUCT (1.0 / 3)

DEVICE_FUNCTION double tolerance_of_convolution(double sum, double terms) {
    return 1e-3 * (fabs(sum) + 3 * sqrt(terms));
}

#endif
