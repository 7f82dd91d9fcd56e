#include <stdlib.h>
#include <string.h>

#include "base/encoding.h"
#include "protocol/merkle.h"
#include "protocol/tile.h"
#include "tests/support.h"

#define LEAVES 40

/* Some vectors use a short text where a hash belongs. No proof may hold one, but a root that is
 * only compared with another may be any value, so it is padded. */
static bool read_hash(const json_t *value, struct digest *hash) {
    buffer_scoped bytes = {0};
    assert_true(base64_decode(json_is_string(value) ? json_string_value(value) : "",
                              json_string_length(value), &bytes));
    *hash = (struct digest){0};
    if (bytes.size) memcpy(hash->bytes, bytes.data, min_u64(bytes.size, DIGEST_SIZE));
    return bytes.size == DIGEST_SIZE;
}

static bool read_proof(const json_t *vector, struct merkle_proof *proof) {
    bool whole = true;
    proof->count = json_array_size(json_at(vector, "proof"));
    for (size_t i = 0; i < proof->count; i++)
        whole = read_hash(json_array_get(json_at(vector, "proof"), i), &proof->hashes[i]) && whole;
    return whole;
}

static uint64_t read_size(const json_t *vector, const char *key) {
    double value = json_number_value(json_at(vector, key));
    return value >= 0x1p64 ? UINT64_MAX : (uint64_t)value;
}

static bool inclusion_holds(const json_t *vector) {
    struct tree_head head = {.size = read_size(vector, "treeSize")};
    struct digest leaf;
    struct merkle_proof proof;
    return read_hash(json_at(vector, "root"), &head.root) &&
           read_hash(json_at(vector, "leafHash"), &leaf) && read_proof(vector, &proof) &&
           merkle_check_inclusion(&head, read_size(vector, "leafIdx"), &leaf, &proof);
}

static bool consistency_holds(const json_t *vector) {
    struct tree_head old = {.size = read_size(vector, "size1")};
    struct tree_head head = {.size = read_size(vector, "size2")};
    struct merkle_proof proof;
    read_hash(json_at(vector, "root1"), &old.root);
    read_hash(json_at(vector, "root2"), &head.root);
    return read_proof(vector, &proof) && merkle_check_consistency(&old, &head, &proof);
}

static void run_vectors(const char *name, bool (*holds)(const json_t *vector)) {
    struct path path = public_data(name);
    buffer_scoped text = {0};
    struct error err;
    require(file_read(path.text, MIB(1), &text, &err), &err);
    size_t counts[2] = {0};
    for (const char *line = buffer_text(&text); *line; line += strcspn(line, "\n") + 1) {
        json_auto_t *vector = json_parse(line, strcspn(line, "\n"), &err);
        require(vector, &err);
        bool valid = json_is_false(json_at(vector, "wantErr"));
        if (holds(vector) != valid) fail_msg("wrong verdict on: %s", json_text_at(vector, "desc"));
        counts[valid]++;
    }
    assert_true(counts[false] > 50 && counts[true] >= 5);
}

static void the_inclusion_vectors_pass(void **state) {
    (void)state;
    run_vectors("vectors/merkle-inclusion.jsonl", inclusion_holds);
}

static void the_consistency_vectors_pass(void **state) {
    (void)state;
    run_vectors("vectors/merkle-consistency.jsonl", consistency_holds);
}

static struct digest subtree_in_memory(void *leaves, unsigned height, uint64_t index) {
    return merkle_root_of((const struct digest *)leaves + (index << height), (size_t)1 << height);
}

static void every_proof_in_a_small_tree_holds_and_no_other(void **state) {
    (void)state;
    struct digest leaves[LEAVES];
    struct merkle_source tree = {subtree_in_memory, leaves};
    for (size_t i = 0; i < LEAVES; i++) leaves[i] = merkle_leaf_hash(&i, sizeof i);
    for (uint64_t size = 1; size <= LEAVES; size++) {
        struct tree_head head = {size, merkle_root(&tree, size)};
        for (uint64_t index = 0; index < size; index++) {
            struct merkle_proof proof;
            merkle_prove_inclusion(&tree, index, size, &proof);
            assert_true(merkle_check_inclusion(&head, index, &leaves[index], &proof));
            assert_false(merkle_check_inclusion(&head, index ^ 1, &leaves[index], &proof));

            struct tree_head old = {index + 1, merkle_root_of(leaves, index + 1)};
            merkle_prove_consistency(&tree, old.size, size, &proof);
            assert_true(merkle_check_consistency(&old, &head, &proof));
            old.root.bytes[0] ^= 1;
            assert_false(merkle_check_consistency(&old, &head, &proof));
        }
    }
}

static void tiles_have_the_paths_of_the_specification(void **state) {
    static const struct {
        uint64_t tree_size;
        unsigned level;
        uint64_t index;
        const char *path;
    } tiles[] = {
        {70000, 0, 272, "tile/0/272"},
        {70000, 0, 273, "tile/0/273.p/112"},
        {70000, 1, 1, "tile/1/001.p/17"},
        {70000, 2, 0, "tile/2/000.p/1"},
        {1U << 30, 0, 1234067, "tile/0/x001/x234/067"},
    };
    static const char *const refused[] = {
        "tile/0/0",        "tile/00/000", "tile/0/x000/000", "tile/0/000.p/0", "tile/0/000.p/256",
        "tile/0/000.p/05", "tile/64/000", "tile/0/../0/000", "tile/entries",   "tile/"};
    (void)state;
    struct tile parsed;
    for (size_t i = 0; i < ARRAY_LEN(tiles); i++) {
        struct tile tile = tile_in_tree(tiles[i].tree_size, tiles[i].level, tiles[i].index);
        assert_string_equal(tile_path(&tile).text, tiles[i].path);
        assert_true(tile_parse_path(tiles[i].path, &parsed));
        assert_int_equal(parsed.index, tile.index);
    }
    for (size_t i = 0; i < ARRAY_LEN(refused); i++)
        assert_false(tile_parse_path(refused[i], &parsed));
    assert_int_equal(tile_in_tree(256, 0, 1).width, 0);
}

TEST_MAIN(TEST(the_inclusion_vectors_pass), TEST(the_consistency_vectors_pass),
          TEST(every_proof_in_a_small_tree_holds_and_no_other),
          TEST(tiles_have_the_paths_of_the_specification))
