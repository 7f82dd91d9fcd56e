#include "kernels/half.h"

#include <math.h>
#include <string.h>

uint16_t half_from_double(double value) {
    if (isnan(value)) return 0x7FFF;
    uint16_t sign = signbit(value) ? 0x8000 : 0;
    double magnitude = fabs(value);
    if (magnitude >= 65520) return sign | 0x7C00;
    if (magnitude < 0x1p-14) return sign | (uint16_t)nearbyint(magnitude * 0x1p24);
    uint64_t bits;
    memcpy(&bits, &magnitude, sizeof bits);
    bits -= (uint64_t)(1023 - 15) << 52;
    /* The low 42 bits go. A significand that rounds up carries into the exponent, as it should. */
    return sign | (uint16_t)((bits + (UINT64_C(1) << 41) - 1 + (bits >> 42 & 1)) >> 42);
}

float half_to_float(uint16_t bits) {
    int exponent = bits >> 10 & 0x1F;
    int fraction = bits & 0x3FF;
    float magnitude =
        (float)(exponent ? fraction + 1024 : 2 * fraction) * (float)(1U << exponent) * 0x1p-25F;
    if (exponent == 0x1F) magnitude = fraction ? NAN : INFINITY;
    /* Signs are random, so a branch on one is mispredicted half of the time. */
    uint32_t word;
    memcpy(&word, &magnitude, sizeof word);
    word |= (uint32_t)(bits >> 15) << 31;
    memcpy(&magnitude, &word, sizeof word);
    return magnitude;
}
