#include "kernels/element.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/encoding.h"
#include "kernels/device/typed.h"

/* A copy of a size that is known only at run time would stall the read that follows it. */
static uint64_t load(enum dtype dtype, const void *bytes) {
    const uint8_t *at = bytes;
    uint64_t bits = 0;
    for (size_t i = dtype_size(dtype); i-- > 0;) bits = bits << 8 | at[i];
    return bits;
}

double element_value(enum dtype dtype, const void *bytes) {
    return typed_value(dtype, load(dtype, bytes));
}

struct label element_hex(enum dtype dtype, const void *bytes) {
    struct label label;
    TEXT_FORMAT(label.text, "%0*" PRIx64, 2 * (int)dtype_size(dtype), load(dtype, bytes));
    return label;
}

bool element_from_hex(enum dtype dtype, const char *hex, void *bytes) {
    uint8_t big_endian[sizeof(uint64_t)];
    size_t size = dtype_size(dtype);
    if (!hex_decode(hex, strlen(hex), big_endian, size)) return false;
    for (size_t i = 0; i < size; i++) ((uint8_t *)bytes)[i] = big_endian[size - 1 - i];
    return true;
}

struct label element_text(enum dtype dtype, const void *bytes) {
    struct label label;
    TEXT_FORMAT(label.text, "%.*g (0x%s)", dtype_size(dtype) > 2 ? 12 : 5,
                element_value(dtype, bytes), element_hex(dtype, bytes).text);
    return label;
}

bool element_matches(double value, const struct expectation *expected) {
    return fabs(value - expected->value) <= expected->tolerance;
}

struct label expectation_text(const struct expectation *expected) {
    struct label label;
    if (expected->tolerance > 0)
        TEXT_FORMAT(label.text, "%.10g ± %.2g", expected->value, expected->tolerance);
    else
        TEXT_FORMAT(label.text, "%.10g", expected->value);
    return label;
}
