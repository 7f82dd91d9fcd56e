#include <math.h>

#include "kernels/device/typed.h"
#include "kernels/element.h"
#include "tests/support.h"

/* The values are those of the OCP 8-bit floating point specification. */
static void every_fp8_converts_both_ways_and_ties_go_to_even(void **state) {
    static const struct {
        enum dtype dtype;
        u32 largest_code;
        float smallest, largest;
    } formats[] = {{DTYPE_FP8_E4M3, 0x7E, 0x1p-9F, 448}, {DTYPE_FP8_E5M2, 0x7B, 0x1p-16F, 57344}};
    (void)state;
    for (size_t i = 0; i < ARRAY_LEN(formats); i++) {
        enum dtype dtype = formats[i].dtype;
        assert_true(fp8_to_float(dtype, 1) == formats[i].smallest);
        assert_true(fp8_to_float(dtype, formats[i].largest_code) == formats[i].largest);
        assert_true(isnan(fp8_to_float(dtype, 0xFF)));
        assert_int_equal(fp8_from_float(dtype, 1e9F), formats[i].largest_code);
        for (u32 code = 0; code < formats[i].largest_code; code++) {
            float tie = (fp8_to_float(dtype, code) + fp8_to_float(dtype, code + 1)) / 2;
            assert_int_equal(fp8_from_float(dtype, -fp8_to_float(dtype, code)), code | 0x80);
            assert_int_equal(fp8_from_float(dtype, tie), code + code % 2);
            assert_int_equal(fp8_from_float(dtype, nextafterf(tie, 0)), code);
            assert_int_equal(fp8_from_float(dtype, nextafterf(tie, 1e9F)), code + 1);
        }
    }
}

static void every_type_is_drawn_from_its_distribution(void **state) {
    enum { COUNT = 20001 };
    json_auto_t *low = json_integer(-3);
    json_auto_t *high = json_string("n - 1");
    const struct {
        struct tensor tensor;
        double mean, deviation;
    } rows[] = {
#define INTEGERS(type)                                                                             \
    {{.dtype = (type), .drawing = {DRAW_INTEGERS, .low = low, .high = high}}, 1, sqrt(80.0 / 12)}
#define NORMAL(type)                                                                               \
    { {.dtype = (type), .drawing = {DRAW_NORMAL, -2, 3}}, -2, 3 }
        INTEGERS(DTYPE_I8),
        INTEGERS(DTYPE_I16),
        INTEGERS(DTYPE_I32),
        INTEGERS(DTYPE_I64),
        INTEGERS(DTYPE_BF16),
        NORMAL(DTYPE_FP8_E4M3),
        NORMAL(DTYPE_FP8_E5M2),
        NORMAL(DTYPE_FP16),
        NORMAL(DTYPE_BF16),
        NORMAL(DTYPE_FP32),
        NORMAL(DTYPE_FP64),
        {{.dtype = DTYPE_FP32, .drawing = {DRAW_UNIFORM, .from = 1, .to = 7}}, 4, sqrt(3)},
        {{.dtype = DTYPE_U8, .drawing = {DRAW_BITS}}, 127.5, 73.9},
    };
    const struct axes axes = {{{"n", 6}}, 1};
    SCOPED(free_indirect) uint8_t *data = allocate(COUNT, sizeof(double));
    (void)state;
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        const struct tensor *tensor = &rows[i].tensor;
        size_t size = dtype_size(tensor->dtype);
        assert_int_equal(typed_size(tensor->dtype), size);
        inputs_generate(inputs_drawn_stream(&(struct launch_id){.launch = 1}, 0, tensor, &axes), 0,
                        COUNT * size, data);
        double sum = 0;
        double squares = 0;
        for (size_t j = 0; j < COUNT; j++) {
            double value = element_value(tensor->dtype, data + j * size);
            assert_true(tensor->drawing.distribution != DRAW_INTEGERS ||
                        (value >= -3 && value <= 5));
            sum += value;
            squares += value * value;
        }
        double mean = sum / COUNT;
        assert_true(fabs(mean - rows[i].mean) < 0.03 * rows[i].deviation);
        assert_true(fabs(sqrt(squares / COUNT - mean * mean) / rows[i].deviation - 1) < 0.03);
    }
}

static void only_equal_infinities_and_integers_have_no_error(void **state) {
    const double expected[] = {INFINITY, -INFINITY, 1, 3};
    const float actual[] = {INFINITY, INFINITY, NAN, 3.5F};
    const int64_t integers[] = {INT64_C(1) << 60, (INT64_C(1) << 60) + 1};
    struct typed_check check = {(u64)actual,     (u64)expected,  4, DTYPE_FP32, DTYPE_FP64,
                                .relative = 0.5, .neighbours = 1};
    (void)state;
    double shared = typed_shared_tolerance(check, 0, 4);
    assert_true(shared == sqrt(2.5) && typed_tolerance(check, shared, 3) == shared + 1.5);
    assert_true(typed_error(check, 0) == 0 &&
                typed_error(check, 1) > typed_tolerance(check, shared, expected[1]));
    assert_true(isnan(typed_error(check, 2)) && typed_error(check, 3) == 0.5);
    assert_true(typed_error((struct typed_check){(u64)integers, (u64)(integers + 1), 1, DTYPE_I64,
                                                 DTYPE_I64},
                            0) > 0);
}

TEST_MAIN(TEST(every_fp8_converts_both_ways_and_ties_go_to_even),
          TEST(every_type_is_drawn_from_its_distribution),
          TEST(only_equal_infinities_and_integers_have_no_error))
