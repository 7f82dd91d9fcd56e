#include "protocol/device.h"
#include "tests/support.h"

static const struct device h100 = {.hardware.memory_bytes = UINT64_C(85031714816),
                                   .l2_bytes = MIB(50)};

static void only_small_cases_are_placed_many_times(void **state) {
    (void)state;
    assert_int_equal(device_placements(&h100, MIB(6), 3), MAX_PLACEMENTS);
    assert_int_equal(device_placements(&h100, MIB(96), 3), 7);
    assert_int_equal(device_placements(&h100, MIB(1536), 3), 1);
}

static void the_estimate_covers_every_placement(void **state) {
    (void)state;
    for (uint64_t bytes = 1; bytes < MIB(4096); bytes += bytes / 7 + 1)
        assert_true(device_placements(&h100, bytes, 3) * (bytes + 3 * MIB(2)) +
                        2 * device_flush_bytes(&h100) <=
                    device_memory_for(&h100, bytes));
}

TEST_MAIN(TEST(only_small_cases_are_placed_many_times), TEST(the_estimate_covers_every_placement))
