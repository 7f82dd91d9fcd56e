/* What the cmocka tests share. */
#ifndef KRERUN_TESTS_SUPPORT_H
#define KRERUN_TESTS_SUPPORT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <sodium.h>

#include "base/files.h"
#include "base/json.h"
#include "base/text.h"

#define TEST(function) cmocka_unit_test(function)
#define TEST_MAIN(...)                                                                             \
    int main(void) {                                                                               \
        const struct CMUnitTest tests[] = {__VA_ARGS__};                                           \
        return sodium_init() < 0 || cmocka_run_group_tests(tests, NULL, NULL);                     \
    }

/* Fails the test, with the error's message, unless `ok`. */
#define require(ok, err) ((ok) ? (void)0 : fail_with(err))
_Noreturn void fail_with(const struct error *err);
/* Fails the test, naming `rule`, unless the call failed with a message that has `part` in it. */
void require_refusal(const char *rule, bool ok, const struct error *err, const char *part);

/* Parses JSON that is written with ' for ". */
json_t *parse_quoted(const char *text);
/* The path of a file of public test data. Skips the test, saying so, if it is absent. */
struct path public_data(const char *name);

/* An empty folder that is removed with its scope: `SCOPED(scratch_remove) struct path ...`. */
struct path scratch_folder(void);
void scratch_remove(struct path *folder);

#endif
