/* Turns one argument of a launch, as two processes passed it, into a plan's argument.
 *
 * Eight aligned bytes that point at the same place in both are a relocation. Structs also carry
 * leftovers in their padding and unused members: old addresses and the like, which differ from one
 * process to the next. Those become zeros, so that they neither change the digest nor get
 * published. */
#include <string.h>

#include "base/encoding.h"
#include "client/capture/pairing.h"

#define WORD 8
#define HALF 4
#define SMALL_VALUE 8

struct comparing {
    struct pairing *pairing;
    json_t *const *recorded;
    struct buffer bytes[2];
    uint8_t *result;
    json_t *relocations;
};

static void comparing_free(struct comparing *comparing) {
    buffer_free(&comparing->bytes[0]);
    buffer_free(&comparing->bytes[1]);
    json_decref(comparing->relocations);
}

static void relocate(struct comparing *comparing, size_t at, size_t size, json_t *target) {
    memset(comparing->result + at, 0, size);
    json_object_set_new(target, "at", json_integer((json_int_t)at));
    json_array_append_new(comparing->relocations, target);
}

static json_t *tensor_map_at(const json_t *argument, size_t at) {
    size_t i;
    json_t *item;
    json_array_foreach (json_object_get(argument, "tensorMaps"), i, item)
        if (json_count_at(item, "at") == at) return item;
    return NULL;
}

static enum agreement take_tensor_map(struct comparing *comparing, size_t at, struct error *err) {
    json_t *first = tensor_map_at(comparing->recorded[0], at);
    json_t *second = tensor_map_at(comparing->recorded[1], at);
    const uint64_t addresses[] = {json_count_at(first, "address"),
                                  json_count_at(second, "address")};
    json_t *base;
    if (!first || at + TENSOR_MAP_SIZE > comparing->bytes[0].size ||
        !json_equal(json_object_get(first, "map"), json_object_get(second, "map")))
        return PLACE_NONE;
    enum agreement agreement = pairing_find_place(comparing->pairing, addresses, true, &base, err);
    if (agreement != PLACE_FOUND) return agreement;
    json_t *map = json_copy(json_object_get(first, "map"));
    json_object_set_new(map, "base", base);
    relocate(comparing, at, TENSOR_MAP_SIZE, json_pack("{s:o}", "tensorMap", map));
    return PLACE_FOUND;
}

static const char *entry_of(const struct comparing *comparing) {
    return json_text_at(pairing_event(comparing->pairing, 0), "entry");
}

/* PyTorch passes many empty structs, each of which is one byte of leftovers. */
static bool is_empty_struct(const struct comparing *comparing) {
    return comparing->bytes[0].size == 1 && comparing->bytes[0].data[0] > 1 &&
           text_starts_with(entry_of(comparing), "_ZN2at6native") &&
           !strstr(entry_of(comparing), "FillFunctorIh") &&
           !strstr(entry_of(comparing), "FillFunctorIa");
}

static void clear(struct comparing *comparing, size_t at, size_t size) {
    struct build *build = comparing->pairing->build;
    build->leftover_bytes += size;
    if (!is_empty_struct(comparing)) build->may_hide_leftovers = true;
    if (!build->keeps_leftovers) memset(comparing->result + at, 0, size);
}

/* Whether a byte that both have, just before leftovers, is a member of its own: a flag or an
 * enumeration. The lowest byte of an aligned address is the same too often by chance. */
static bool is_member(const struct comparing *comparing, size_t at) {
    uint8_t byte = comparing->bytes[0].data[at];
    bool is_first = (json_count_at(comparing->recorded[0], "offset") + at) % HALF == 0;
    return byte == comparing->bytes[1].data[at] &&
           (byte < SMALL_VALUE || (is_first && (byte % WORD || comparing->bytes[0].size <= WORD)));
}

/* Of up to four bytes, clears all but the members at their start, unless both have the same. */
static bool clear_if_different(struct comparing *comparing, size_t at, size_t size) {
    if (memcmp(comparing->bytes[0].data + at, comparing->bytes[1].data + at, size) == 0)
        return false;
    size_t kept = 0;
    while (is_member(comparing, at + kept)) kept++;
    clear(comparing, at + kept, size - kept);
    return true;
}

/* Whether the whole argument is one number, which has no padding. Eight bytes may instead be a
 * struct of an int and a smaller member. */
static bool is_scalar(const struct comparing *comparing, size_t at) {
    static const uint8_t zeros[HALF];
    const uint8_t *first = comparing->bytes[0].data;
    const uint8_t *second = comparing->bytes[1].data;
    if (comparing->bytes[0].size == 1 && first[0] + second[0] == 1 &&
        !pairing_is_in_a_library(comparing->pairing))
        return true; /* a bool */
    /* Only C++ has structs of one or two bytes. */
    if (comparing->bytes[0].size < HALF) return !text_starts_with(entry_of(comparing), "_Z");
    if (comparing->bytes[0].size != WORD) return comparing->bytes[0].size == HALF;
    if (json_count_at(comparing->recorded[0], "offset") % WORD) return false;
    size_t other = HALF - at;
    return first[at] != second[at] || memcmp(first + other, second + other, HALF) != 0 ||
           memcmp(first + other, zeros, HALF) == 0;
}

/* Whether both have the upper half of an address there. Two processes may well have the same one.
 */
static bool is_address_high(const struct comparing *comparing, size_t at) {
    for (size_t side = 0; side < 2; side++) {
        uint32_t half;
        memcpy(&half, comparing->bytes[side].data + at, HALF);
        if (!trace_is_address_high(&comparing->pairing->traces[side], half)) return false;
    }
    return true;
}

/* Whether both have a flag there, written over the upper half of an address. */
static bool is_flag_on_address(const struct comparing *comparing, size_t at) {
    for (size_t side = 0; side < 2; side++) {
        uint32_t half;
        memcpy(&half, comparing->bytes[side].data + at, HALF);
        if (!trace_is_address_top(&comparing->pairing->traces[side], half)) return false;
    }
    return comparing->bytes[0].data[at] < SMALL_VALUE && is_member(comparing, at);
}

static bool compare_values(struct comparing *comparing, size_t at, size_t size, struct error *err) {
    struct pairing *pairing = comparing->pairing;
    if (is_empty_struct(comparing) ||
        (comparing->bytes[0].size > WORD && size == HALF && is_address_high(comparing, at))) {
        clear(comparing, at, size);
        return true;
    }
    if (comparing->bytes[0].size > WORD && size == HALF && is_flag_on_address(comparing, at)) {
        clear(comparing, at + 1, HALF - 1);
        return true;
    }
    if (!clear_if_different(comparing, at, size)) return true;
    if (is_scalar(comparing, at))
        return REFUSE(err, SAME_EVERY_TIME, "the two captures differ in %s", pairing->where);
    if (pairing->orders[0].reads_on_host) pairing->build->differs_after_reading = true;
    if (pairing->build->keeps_leftovers) return true;
    if (comparing->bytes[0].size > 1)
        pairing_suspect(pairing, "differs between the two captures at byte %zu", at);
    if (!pairing_is_in_a_library(pairing))
        build_doubt(
            pairing->build,
            "Bytes of %s differ between the captures. They were taken for padding, and zeroed.",
            pairing->where);
    return true;
}

static bool compare_word(struct comparing *comparing, size_t at, struct error *err) {
    struct pairing *pairing = comparing->pairing;
    bool is_whole = comparing->bytes[0].size == WORD;
    uint64_t words[2];
    for (size_t side = 0; side < 2; side++)
        memcpy(&words[side], comparing->bytes[side].data + at, WORD);
    json_t *place;
    enum agreement agreement = pairing_find_place(pairing, words, is_whole, &place, err);
    if (agreement == PLACE_FOUND) relocate(comparing, at, WORD, place);
    if (agreement != PLACE_NONE) return agreement == PLACE_FOUND;
    if (words[0] != words[1] && trace_is_low_address(&pairing->traces[0], words[0]) &&
        trace_is_low_address(&pairing->traces[1], words[1]) && is_whole) {
        clear(comparing, at, WORD);
        return true;
    }
    if (!is_address_high(comparing, at + HALF))
        return compare_values(comparing, at, HALF, err) &&
               compare_values(comparing, at + HALF, HALF, err);
    if (is_whole &&
        trace_find(&pairing->traces[0], words[0], pairing->orders[0].steps[pairing->step].position))
        return REFUSE(err, SAME_EVERY_TIME, "the two captures differ in where %s points",
                      pairing->where);
    if (is_whole) pairing_suspect(pairing, "points outside every allocation");
    /* The lower half stays if it is the same: then it is a real member, with padding after it. */
    if (is_address_high(comparing, at))
        clear(comparing, at, HALF);
    else
        clear_if_different(comparing, at, HALF);
    clear(comparing, at + HALF, HALF);
    return true;
}

static bool compare_all(struct comparing *comparing, struct error *err) {
    size_t size = comparing->bytes[0].size;
    uint64_t offset = json_count_at(comparing->recorded[0], "offset");
    for (size_t at = 0, step; at < size; at += step) {
        enum agreement map = take_tensor_map(comparing, at, err);
        if (map == PLACE_REFUSED) return false;
        bool is_word = (offset + at) % WORD == 0 && at + WORD <= size;
        step = is_word ? WORD : min_u64(HALF - (offset + at) % HALF, size - at);
        if (map == PLACE_FOUND)
            step = TENSOR_MAP_SIZE;
        else if (!(is_word ? compare_word(comparing, at, err)
                           : compare_values(comparing, at, step, err)))
            return false;
    }
    return true;
}

/* A struct's only leftover can be the lowest byte of an aligned address, as where its first member
 * is empty. Two processes have the same one too often. */
static bool keeps_what_may_be_left_over(const struct comparing *comparing) {
    size_t size = comparing->bytes[0].size;
    if (size == WORD || is_scalar(comparing, 0)) return false;
    for (size_t at = 0; at < size; at++)
        if (comparing->result[at] && comparing->result[at] % WORD == 0) return true;
    return false;
}

json_t *pairing_argument(struct pairing *pairing, json_t *const recorded[2], struct error *err) {
    SCOPED(comparing_free)
    struct comparing comparing = {pairing, recorded, .relocations = json_array()};
    size_t size = strlen(json_text_at(recorded[0], "bytes")) / 2;
    for (size_t side = 0; side < 2; side++) {
        const char *hex = json_text_at(recorded[side], "bytes");
        if (hex_decode(hex, strlen(hex), buffer_extend(&comparing.bytes[side], size), size))
            continue;
        error_set(err, ERR_MALFORMED, SAME_EVERY_TIME, "the two captures differ in the size of %s",
                  pairing->where);
        return NULL;
    }
    buffer_scoped result = {0};
    buffer_append(&result, comparing.bytes[0].data, size);
    comparing.result = result.data;
    if (!compare_all(&comparing, err)) return NULL;
    if (keeps_what_may_be_left_over(&comparing)) pairing->build->may_hide_leftovers = true;

    json_t *only = json_array_size(comparing.relocations) == 1
                       ? json_array_get(comparing.relocations, 0)
                       : NULL;
    if (only && size == (json_object_get(only, "tensorMap") ? TENSOR_MAP_SIZE : WORD)) {
        json_object_del(only, "at");
        return json_incref(only);
    }
    SCOPED(free_indirect) char *hex = allocate(2 * size + 1, 1);
    hex_encode(hex, result.data, size);
    return json_pack("{s:s, s:O*}", "bytes", hex, "relocations",
                     json_array_size(comparing.relocations) ? comparing.relocations : NULL);
}
