/* Flips every byte of the recorded log, through the code that `krerun audit` proves a log with. The
 * end-to-end tests do the same to the command itself, for as many bytes as time allows. */
#include <fcntl.h>
#include <unistd.h>

#include "client/log_walk.h"
#include "protocol/checkpoint.h"
#include "protocol/log_layout.h"
#include "tests/support.h"

#define RECORDED KRERUN_SOURCE "/tests/data/h100-log"

static bool count_entry(void *count, uint64_t index, const uint8_t *entry, size_t size,
                        struct error *err) {
    (void)entry, (void)size, (void)err;
    assert_int_equal(index, (*(uint64_t *)count)++);
    return true;
}

static bool is_sound(const char *folder, const struct verifier_key *key, struct tree_head *head,
                     struct error *err) {
    struct log_source source = {.location = folder};
    uint64_t count = 0;
    struct log_tree tree;
    buffer_scoped note = {0};
    return log_read_head(&source, key, &note, head, err) &&
           log_tree_open(&tree, &source, head, err) &&
           log_walk(&tree, 0, head->size, (struct log_visitor){count_entry, &count}, err) &&
           count == head->size;
}

static void flip_each_byte(const char *folder, const char *name, const struct verifier_key *key) {
    int file = open(path_join(folder, name).text, O_RDWR);
    off_t at = 0;
    for (uint8_t byte; pread(file, &byte, 1, at) == 1; at++) {
        struct tree_head head;
        struct error err = {0};
        assert_int_equal(pwrite(file, &(uint8_t){(uint8_t)(byte ^ 1 << at % 8)}, 1, at), 1);
        if (is_sound(folder, key, &head, &err) || err.code != ERR_FALSE)
            fail_msg("byte %ld of %s can change", (long)at, name);
        assert_int_equal(pwrite(file, &byte, 1, at), 1);
    }
    close(file);
    assert_true(at > 100);
}

static void flipping_any_byte_breaks_the_log(void **state) {
    (void)state;
    struct verifier_key key;
    struct tree_head head = {0};
    struct error err;
    require(verifier_key_from_argument(RECORDED ".vkey", &key, &err) &&
                is_sound(RECORDED, &key, &head, &err),
            &err);
    struct tile hashes = tile_in_tree(head.size, 0, 0);
    struct tile entries = hashes;
    entries.holds_entries = true;
    const struct label names[] = {{LOG_CHECKPOINT_PATH}, tile_path(&hashes), tile_path(&entries)};
    SCOPED(scratch_remove) struct path copy = scratch_folder();
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        buffer_scoped data = {0};
        require(
            file_read(path_join(RECORDED, names[i].text).text, MIB(1), &data, &err) &&
                file_write(path_join(copy.text, names[i].text).text, data.data, data.size, &err),
            &err);
    }
    for (size_t i = 0; i < ARRAY_LEN(names); i++) flip_each_byte(copy.text, names[i].text, &key);
    require(is_sound(copy.text, &key, &head, &err), &err);
}

TEST_MAIN(TEST(flipping_any_byte_breaks_the_log))
