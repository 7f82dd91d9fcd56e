#include "kernels/half.h"

#include <math.h>

uint16_t half_from_double(double value) {
    if (isnan(value)) return 0x7FFF;
    uint16_t sign = signbit(value) ? 0x8000 : 0;
    double magnitude = fabs(value);
    if (magnitude >= 65520) return sign | 0x7C00;
    int exponent = magnitude < 0x1p-14 ? -14 : ilogb(magnitude);
    /* A significand that rounds up to 2048 carries into the exponent, as it should. */
    int significand = (int)nearbyint(ldexp(magnitude, 10 - exponent));
    return (uint16_t)(sign | (((exponent + 14) << 10) + significand));
}

float half_to_float(uint16_t bits) {
    int exponent = bits >> 10 & 0x1F;
    int fraction = bits & 0x3FF;
    float magnitude =
        (float)(exponent ? fraction + 1024 : 2 * fraction) * (float)(1U << exponent) * 0x1p-25F;
    if (exponent == 0x1F) magnitude = fraction ? NAN : INFINITY;
    return bits >> 15 ? -magnitude : magnitude;
}
