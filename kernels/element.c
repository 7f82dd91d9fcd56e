#include "kernels/element.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/encoding.h"
#include "kernels/half.h"

union element {
    uint64_t bits;
    int64_t i64;
    int32_t i32;
    float fp32;
    double fp64;
};

static union element load(enum dtype dtype, const void *bytes) {
    union element element = {0};
    memcpy(&element, bytes, dtype_size(dtype));
    return element;
}

double element_value(enum dtype dtype, const void *bytes) {
    union element element = load(dtype, bytes);
    switch (dtype) {
    case DTYPE_I32: return element.i32;
    case DTYPE_I64: return (double)element.i64;
    case DTYPE_FP16: return half_to_float((uint16_t)element.bits);
    case DTYPE_BF16: return (union element){.bits = element.bits << 16}.fp32;
    case DTYPE_FP32: return element.fp32;
    case DTYPE_FP64: return element.fp64;
    default: return (double)element.bits;
    }
}

struct label element_hex(enum dtype dtype, const void *bytes) {
    struct label label;
    TEXT_FORMAT(label.text, "%0*" PRIx64, 2 * (int)dtype_size(dtype), load(dtype, bytes).bits);
    return label;
}

bool element_from_hex(enum dtype dtype, const char *hex, void *bytes) {
    uint8_t big_endian[sizeof(union element)];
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
