/* IEEE 754 binary16 on the CPU, where C11 has no such type. */
#ifndef KRERUN_KERNELS_HALF_H
#define KRERUN_KERNELS_HALF_H

#include <stdint.h>

/* Rounds to nearest, ties to even. */
uint16_t half_from_double(double value);
float half_to_float(uint16_t bits);

static inline uint16_t half_from_float(float value) {
    return half_from_double(value);
}

#endif
