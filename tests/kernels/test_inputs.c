#include <math.h>

#include "kernels/builtin.h"
#include "kernels/device/tolerance.h"
#include "kernels/element.h"
#include "tests/support.h"

/* From Random123's kat_vectors. */
static void philox_gives_the_published_answers(void **state) {
    (void)state;
    struct quad zeros = philox((struct quad){{0}}, 0, 0);
    struct quad pi = philox((struct quad){{0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344}},
                            0xa4093822, 0x299f31d0);
    assert_memory_equal(zeros.word, ((u32[]){0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}),
                        sizeof zeros);
    assert_memory_equal(pi.word, ((u32[]){0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}),
                        sizeof pi);
}

static double chance_of_exceeding(double magnitude) {
    return erfc(magnitude / sqrt(2));
}

static void every_table_entry_is_the_nearest_to_its_quantile(void **state) {
    (void)state;
    for (size_t i = 0; i < ARRAY_LEN(normal_table); i++) {
        double chance =
            ldexp(1 - (double)(i % NORMAL_STEPS) / (2 * NORMAL_STEPS), -(int)(i / NORMAL_STEPS));
        assert_true(chance_of_exceeding(ldexp(normal_table[i] - 0.501, -28)) > chance);
        assert_true(chance_of_exceeding(ldexp(normal_table[i] + 0.501, -28)) < chance);
    }
}

static void a_word_becomes_its_normal_quantile(void **state) {
    (void)state;
    for (u32 bits = 1 << 14; bits < 1U << 31; bits += bits / 997) {
        float value = normal_from_bits(bits);
        assert_true(fabs(chance_of_exceeding(value) / ldexp(bits, -31) - 1) < 0.005);
        assert_true(normal_from_bits(bits | 1U << 31) == -value);
    }
    assert_true(normal_from_bits(0) > 5 && normal_from_bits(0) < 6);
}

static void every_half_converts_both_ways_and_ties_go_to_even(void **state) {
    (void)state;
    for (uint16_t bits = 0; bits < 0x7BFF; bits++) {
        double value = half_to_float(bits);
        double tie = (value + half_to_float(bits + 1)) / 2;
        assert_int_equal(half_from_double(value), bits);
        assert_int_equal(half_from_double(-value), bits | 0x8000);
        assert_int_equal(half_from_double(half_to_float(bits | 0x8000)), bits | 0x8000);
        assert_int_equal(half_from_double(tie), bits + bits % 2);
        assert_int_equal(half_from_double(nextafter(tie, 0)), bits);
        assert_int_equal(half_from_double(nextafter(tie, 1e9)), bits + 1);
    }
    assert_true(half_to_float(0x3C00) == 1 && half_to_float(1) == 0x1p-24F &&
                half_to_float(0x7BFF) == 65504);
    assert_true(isinf(half_to_float(half_from_double(65520))) &&
                isnan(half_to_float(half_from_double(NAN))));
}

static void any_part_of_a_tensor_can_be_made_alone(void **state) {
    (void)state;
    struct stream stream = inputs_stream(&(struct launch_id){0}, 0, GENERATE_NORMAL_FP16);
    uint8_t whole[80];
    inputs_generate(stream, 0, sizeof whole, whole);
    for (size_t from = 0; from < 40; from++) {
        uint8_t part[37];
        inputs_generate(stream, from, sizeof part, part);
        assert_memory_equal(part, whole + from, sizeof part);
    }
}

static void no_two_launches_tensors_or_guards_share_values(void **state) {
    (void)state;
    const struct launch_id ids[] = {{{{0}}, 0, 0}, {{{0}}, 0, 1}, {{{0}}, 1, 0}, {{{1}}, 0, 0}};
    uint64_t firsts[3 * ARRAY_LEN(ids)];
    for (size_t i = 0; i < ARRAY_LEN(firsts); i++) {
        const struct launch_id *id = &ids[i / 3];
        inputs_generate(i % 3 == 2 ? inputs_guard_stream(id, 0)
                                   : inputs_stream(id, i % 3, GENERATE_BITS),
                        0, sizeof *firsts, &firsts[i]);
        for (size_t j = 0; j < i; j++) assert_int_not_equal(firsts[i], firsts[j]);
    }
}

/* Bundles and logs name operations by these digests, so they can never change. */
static void operations_keep_their_digests(void **state) {
    static const char *const digests[] = {
        "1c2b52fd72d6f7c4957b5c2a3efddebf3ef638981bc40a0b309861742dc08a13",
        "eec20892a48f266ce8f3a2f7df17e1a374247b6041b184eb5088211c404f8bd5",
        "254ccc3bb7eaa6c447b941a2f0aac70aa5410ace1299668396174deead909ae6",
        "db7225f4bcfddd30d10110903a40e73c3d7cdc57c693c4bdebce02badc4b2172",
        "8382093539eae04e711612dbc2caf367e409aeb6e27c943ee7c4a8f7333ac256",
        "3fb7a7f4baf2a482c3d29a18b98f0488d72a908d1e56cc2ae6dd263ed1782268",
        "f51b0bf2469f185c6407647614f35bc2d4bd9ff854b47256a3a5d2dd27641099",
        "251aaa53bb4151c6a72cf9bab41fcea28f6ec5c3412b48109bc82de5cd46f557",
        "89c3e7af039dbfdfc8eaadd25b68bedf1a6ca2d3a75fa5d4045df24b3bc30e9f",
        "3f13def3482a4d56a6d110622618f090dcc5976a4467c39805fecfda336dee97",
        "b29defee08d3bbe809d9db403d50b487e75a90b20f427d491283d992e177ae83",
        "af2252883cf17b99b02be8129be7f37df07e3953ad9d3460b97ec5e8aff289bd"};
    (void)state;
    for (size_t i = 0; i < ARRAY_LEN(digests); i++) {
        SCOPED(known_operation_free) struct known_operation known = {0};
        struct error err;
        require(operation_by_name(builtin_at(i)->name, &known, &err), &err);
        assert_string_equal(digest_hex(&known.operation.digest).text, digests[i]);
    }
    assert_null(builtin_at(ARRAY_LEN(digests)));
}

static double share_refused(const struct expectation *expected, const struct expectation *answers,
                            size_t count, bool constant) {
    double refused = 0;
    for (size_t i = 0; i < count; i++)
        refused += !element_matches(answers[constant ? count - 1 : i].value, &expected[i]);
    return refused / (double)count;
}

/* On each operation's first published case, over a spread of its elements and of launches. */
static void a_tolerance_refuses_zeros_a_constant_and_another_inputs_answer(void **state) {
    enum { LAUNCHES = 2, ELEMENTS = 32, COUNT = LAUNCHES * ELEMENTS };
    (void)state;
    for (size_t i = 0; builtin_at(i); i++) {
        SCOPED(known_operation_free) struct known_operation known = {0};
        struct error err;
        uint64_t elements;
        const struct axes *axes = &known.operation.cases.items[0];
        require(operation_by_name(builtin_at(i)->name, &known, &err) &&
                    tensor_elements(operation_output(&known), axes, &elements, &err),
                &err);
        struct expectation answers[3][COUNT] = {{{0}}}; /* ours, another seed's, and zeros */
        for (uint32_t set = 0; set < 2 * LAUNCHES; set++) {
            struct expectation *part = answers[set / LAUNCHES] + set % LAUNCHES * ELEMENTS;
            struct problem problem = operation_problem(
                &known, axes,
                &(struct launch_id){{{(uint8_t)(set / LAUNCHES)}}, 0, set % LAUNCHES});
            for (size_t j = 0; j < ELEMENTS; j++) part[j].index = elements * j / ELEMENTS;
            known.builtin->reference->compute(&problem, part, ELEMENTS);
        }
        if (share_refused(answers[0], answers[2], COUNT, false) < 0.9 ||
            share_refused(answers[0], answers[1], COUNT, false) < 0.8 ||
            share_refused(answers[0], answers[0], COUNT, true) < 0.5)
            fail_msg("the tolerance of %s is too loose", known.operation.name);
    }
}

/* One atomic add for each block of 256, at the largest published size. The block sums are equal,
 * and of the size that rounds worst, as a large shift with a small scale nearly makes them. */
static void a_sum_through_one_atomic_is_within_its_tolerance(void **state) {
    const double blocks = 52428800 / 256.0;
    (void)state;
    for (int step = 0; step < 100; step++) {
        float block_sum = 256 * (1 + 0.99F * (float)step);
        float total = 0;
        for (int i = 0; i < (int)blocks; i++) total += block_sum;
        double exact = blocks * block_sum;
        assert_true(fabs(total - exact) <
                    tolerance_of_sum(exact, exact * block_sum / 256, 256 * blocks));
    }
}

static void sums_in_blocks_equal_one_plain_pass(void **state) {
    enum { SIZE = 3 * 65536 + 5 };
    struct expectation scan[] = {{0}, {65535}, {65536}, {65537}, {196607}, {196608}, {SIZE - 1}};
    struct expectation whole = {0};
    struct problem problem = {
        .axes = {SIZE},
        .inputs = {inputs_stream(&(struct launch_id){.launch = 1}, 0, GENERATE_NORMAL_FP32)},
        .dtype = DTYPE_FP32};
    SCOPED(free_indirect) float *x = allocate(SIZE, sizeof *x);
    (void)state;
    inputs_generate(problem.inputs[0], 0, SIZE * sizeof *x, x);
    reference_compute(&prefixsum_reference, &problem, scan, ARRAY_LEN(scan));
    reference_compute(&vectorsum_reference, &problem, &whole, 1);
    double sum = 0;
    for (size_t i = 0, next = 0; i < SIZE; i++) {
        sum += x[i];
        if (scan[next].index == i) assert_true(fabs(scan[next++].value - sum) < 1e-9);
    }
    assert_true(fabs(whole.value - sum) < 1e-9);
}

static void work_shared_among_cores_gives_the_same_values(void **state) {
    enum { COUNT = 100003 };
    struct problem problem = {
        .axes = {COUNT},
        .inputs = {inputs_stream(&(struct launch_id){.launch = 1}, 0, GENERATE_UNIFORM_FP32)},
        .dtype = DTYPE_FP32};
    SCOPED(free_indirect) struct expectation *alone = allocate(COUNT, sizeof *alone);
    SCOPED(free_indirect) struct expectation *shared = allocate(COUNT, sizeof *shared);
    (void)state;
    for (size_t i = 0; i < COUNT; i++) alone[i].index = shared[i].index = i;
    grayscale_reference.compute(&problem, alone, COUNT);
    reference_compute(&grayscale_reference, &problem, shared, COUNT);
    assert_memory_equal(alone, shared, COUNT * sizeof *alone);
}

TEST_MAIN(TEST(sums_in_blocks_equal_one_plain_pass),
          TEST(work_shared_among_cores_gives_the_same_values),
          TEST(a_tolerance_refuses_zeros_a_constant_and_another_inputs_answer),
          TEST(a_sum_through_one_atomic_is_within_its_tolerance),
          TEST(philox_gives_the_published_answers),
          TEST(every_table_entry_is_the_nearest_to_its_quantile),
          TEST(a_word_becomes_its_normal_quantile),
          TEST(every_half_converts_both_ways_and_ties_go_to_even),
          TEST(any_part_of_a_tensor_can_be_made_alone),
          TEST(no_two_launches_tensors_or_guards_share_values), TEST(operations_keep_their_digests))
