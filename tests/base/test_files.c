#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "tests/support.h"

static const char *const only_file[] = {"file", NULL};

static void require_contents(const char *path, const char *expected) {
    buffer_scoped text = {0};
    struct error err;
    require(file_read(path, KIB(1), &text, &err), &err);
    assert_string_equal(buffer_text(&text), expected);
}

static void a_write_that_fails_leaves_the_old_file_and_nothing_else(void **state) {
    (void)state;
    SCOPED(scratch_remove) struct path folder = scratch_folder();
    struct path path = path_join(folder.text, "file");
    struct error err;
    require(file_write(path.text, "old", 3, &err), &err);
    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){4, before.rlim_max});
    bool written = file_write(path.text, "far too long", 12, &err);
    setrlimit(RLIMIT_FSIZE, &before);
    require_refusal("a full disk", written, &err, "cannot write");
    assert_int_equal(error_exit_code(&err), 3);
    require_contents(path.text, "old");
    assert_true(folder_holds_only(folder.text, only_file));
}

static void a_private_file_is_never_replaced(void **state) {
    (void)state;
    SCOPED(scratch_remove) struct path folder = scratch_folder();
    struct path path = path_join(folder.text, "file");
    struct error err;
    require(file_create_private(path.text, "first", 5, &err), &err);
    require_refusal("a second key", file_create_private(path.text, "second", 6, &err), &err,
                    "never overwritten");
    require_contents(path.text, "first");
    assert_true(folder_holds_only(folder.text, only_file));
}

static void a_read_stops_at_its_limit(void **state) {
    (void)state;
    buffer_scoped data = {0};
    struct error err;
    require_refusal("an endless file", file_read("/dev/zero", KIB(300), &data, &err), &err,
                    "300 KiB");
    require_refusal("a folder", file_read("/", 10, &data, &err), &err, "directory");
}

static void a_staged_folder_does_not_replace_unasked(void **state) {
    (void)state;
    SCOPED(scratch_remove) struct path folder = scratch_folder();
    struct path destination = path_join(folder.text, "file");
    struct path precious = path_join(destination.text, "precious");
    struct staged_folder stage = {0};
    struct error err;
    require(file_write(precious.text, "kept", 4, &err) &&
                staged_folder_begin(&stage, destination.text, 0700, &err),
            &err);
    require_refusal("a folder in use", staged_folder_commit(&stage, false, &err), &err,
                    "already exists");
    require_contents(precious.text, "kept");
    require(staged_folder_commit(&stage, true, &err), &err);
    assert_false(path_exists(precious.text));
    assert_true(folder_holds_only(folder.text, only_file));
}

static void a_link_does_not_lead_out_of_a_folder(void **state) {
    (void)state;
    SCOPED(scratch_remove) struct path folder = scratch_folder();
    struct path inner = path_join(folder.text, "in");
    struct path neighbour = path_join(folder.text, "in-too/file");
    struct error err;
    require(file_write(neighbour.text, "x", 1, &err) &&
                file_write(path_join(inner.text, "file").text, "x", 1, &err),
            &err);
    assert_int_equal(symlink(neighbour.text, path_join(inner.text, "link").text), 0);
    assert_true(path_is_within(path_join(inner.text, "file").text, inner.text));
    assert_false(path_is_within(path_join(inner.text, "link").text, inner.text));
    assert_false(path_is_within(path_join(inner.text, "../in-too/file").text, inner.text));
}

TEST_MAIN(TEST(a_write_that_fails_leaves_the_old_file_and_nothing_else),
          TEST(a_private_file_is_never_replaced), TEST(a_read_stops_at_its_limit),
          TEST(a_staged_folder_does_not_replace_unasked),
          TEST(a_link_does_not_lead_out_of_a_folder))
