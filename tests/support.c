#include "tests/support.h"

#include <stdlib.h>
#include <string.h>

void fail_with(const struct error *err) {
    fail_msg("%s", err->message);
    abort(); /* cmocka has jumped out, but does not declare that. */
}

void require_refusal(const char *rule, bool ok, const struct error *err, const char *part) {
    if (ok) fail_msg("%s: it was accepted", rule);
    if (!strstr(err->message, part))
        fail_msg("%s: the message is \"%s\", without \"%s\"", rule, err->message, part);
}

json_t *parse_quoted(const char *text) {
    buffer_scoped copy = {0};
    for (; *text; text++) buffer_append(&copy, *text == '\'' ? "\"" : text, 1);
    struct error err;
    json_t *value = json_parse(copy.data, copy.size, &err);
    require(value, &err);
    return value;
}

struct path public_data(const char *name) {
    struct path path = path_join(KRERUN_SOURCE "/../shared/data", name);
    if (!path_exists(path.text)) {
        print_message("skipped: the public test data ../shared/data/%s is absent\n", name);
        skip();
    }
    return path;
}

struct path scratch_folder(void) {
    struct path folder =
        path_join(getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp", "krerun-test-XXXXXX");
    assert_non_null(mkdtemp(folder.text));
    return folder;
}

void scratch_remove(struct path *folder) {
    folder_remove(folder->text);
}
