#include "base/map.h"
#include "tests/support.h"

#define KEYS 500

/* An array is the model. The steps are fixed, but the map's salt is new on every run. */
static void a_map_agrees_with_an_array(void **state) {
    (void)state;
    struct map map = {0};
    static bool present[KEYS];
    uint64_t random = 1;
    for (size_t step = 0; step < 20000; step++) {
        random = random * 6364136223846793005U + 1442695040888963407U;
        size_t index = (random >> 33) % KEYS;
        struct digest key = digest_of(&index, sizeof index);
        assert_ptr_equal(map_get(&map, &key), present[index] ? &present[index] : NULL);
        present[index] = random >> 62;
        if (present[index])
            map_put(&map, &key, &present[index]);
        else
            map_remove(&map, &key);
    }
    size_t expected = 0;
    size_t walked = 0;
    size_t cursor = 0;
    for (size_t i = 0; i < KEYS; i++) expected += present[i];
    for (const bool *value; (value = map_next(&map, &cursor));) walked += *value;
    assert_int_equal(walked, expected);
    assert_int_equal(map.count, expected);
    map_free(&map, NULL);
}

TEST_MAIN(TEST(a_map_agrees_with_an_array))
