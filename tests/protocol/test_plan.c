#include <string.h>

#include "kernels/builtin.h"
#include "kernels/packing.h"
#include "protocol/expression.h"
#include "protocol/plan.h"
#include "tests/support.h"

#define LAUNCH(members) "{'steps': [{'type': 'launch', 'entry': 'k', " members "}]}"
#define SHAPE "'grid': [1], 'block': [1], "
#define ARGUMENT(argument) LAUNCH(SHAPE "'arguments': [" argument "]")

static const struct axes axes = {{{"n", 1000}}, 1};

static void expressions_have_c_arithmetic(void **state) {
    static const struct {
        const char *text;
        int64_t value;
    } cases[] = {
        {"2 + 3 * n", 3002},      {"(2 + 3) * n", 5000},   {"n - 3 - 2", 995},
        {"n / 7 / 2", 71},        {"n // 7", 142},         {"n % 7", 6},
        {"-n / 3", -333},         {"ceil_div(n, 256)", 4}, {"ceil_div(n, 250)", 4},
        {"min(n, max(3, 5))", 5},
    };
    static const struct {
        const char *text, *message;
    } refused[] = {
        {"", "is missing"},
        {"n +", "is missing"},
        {"(n", "')' is missing"},
        {"n n", "not understood"},
        {"m", "no axis 'm'"},
        {"1 / (n - 1000)", "divides by zero"},
        {"n * n * n * n * n * n * n", "overflows"},
        {"0x10", "not a decimal"},
        {"(-9223372036854775807 - 1) / -1", "overflows"},
        {"pow(n, 2)", "no function"},
        {"ceil_div(n, 0)", "positive"},
    };
    (void)state;
    struct error err;
    int64_t value;
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        require(expression_evaluate(cases[i].text, &axes, &value, &err), &err);
        assert_int_equal(value, cases[i].value);
    }
    for (size_t i = 0; i < ARRAY_LEN(refused); i++)
        require_refusal(refused[i].text, expression_evaluate(refused[i].text, &axes, &value, &err),
                        &err, refused[i].message);
    char deep[100000] = "";
    memset(deep, '(', sizeof deep - 1);
    require_refusal("deep nesting", expression_evaluate(deep, &axes, &value, &err), &err,
                    "at most 256");
}

/* A fatbin cannot be looked into, so a plan may launch anything from it. */
static bool read_fatbin(const void *context, const char *name, struct buffer *data,
                        struct error *err) {
    (void)context, (void)name, (void)err;
    buffer_append_text(data, "\x50\xED\x55\xBA");
    return true;
}

static struct bundle *pack_plan(const char *plan, struct error *err) {
    json_auto_t *source = parse_quoted("{'version': 1, 'name': 'test', 'operation': 'vecadd_u32', "
                                       "'cases': [{'axes': {'n': 1000}}],"
                                       "'modules': [{'name': 'main', 'files': ['f']}], "
                                       "'constants': [{'name': 'table', 'file': 'f'}]}");
    json_object_set_new(source, "plans", json_pack("[o]", parse_quoted(plan)));
    SCOPED(known_operation_free) struct known_operation known = {0};
    require(operation_by_name("vecadd_u32", &known, err), err);
    return pack_bundle(source, &known.operation, &(struct file_source){.read = read_fatbin}, err);
}

static void resolve(const char *text, struct plan *plan) {
    struct error err;
    SCOPED(bundle_free) struct bundle *bundle = pack_plan(text, &err);
    SCOPED(known_operation_free) struct known_operation known = {0};
    require(bundle && operation_by_name("vecadd_u32", &known, &err) &&
                plan_resolve(bundle, &known.operation, 0, plan, &err),
            &err);
}

static void arguments_become_bytes_and_relocations(void **state) {
    (void)state;
    SCOPED(plan_free) struct plan plan = {0};
    resolve(ARGUMENT(
                "{'i16': '-2'}, {'f32': 0.5}, {'buffer': 'c', 'offset': 'n'},"
                "{'bytes': 'aa0000000000000000bb', 'relocations': [{'at': 1, 'buffer': 'table'}]}"),
            &plan);
    const struct launch *launch = &plan.steps[0].launch;
    assert_int_equal(launch->bytes.size, 24);
    assert_memory_equal(launch->bytes.data,
                        "\xFE\xFF"
                        "\0\0\0\x3F"
                        "\0\0\0\0\0\0\0\0"
                        "\xAA\0\0\0\0\0\0\0\0\xBB",
                        24);
    assert_true(launch_check_parameters(launch, (size_t[]){2, 4, 8, 10}, 4, &(struct error){0}));
    const struct relocation *relocations = BUFFER_ITEMS(struct relocation, &launch->relocations);
    assert_int_equal(BUFFER_COUNT(struct relocation, &launch->relocations), 2);
    assert_int_equal(relocations[0].at, 6);
    assert_int_equal(relocations[0].target.offset, 1000);
    assert_string_equal(plan.buffers[relocations[0].target.buffer].name, "c");
    assert_int_equal(relocations[1].at, 15);
    assert_int_equal(plan.buffers[relocations[1].target.buffer].role, ROLE_CONSTANT);
}

static void a_step_follows_the_last_unless_it_says_otherwise(void **state) {
#define CLEAR(after) "{'type': 'memset', 'to': {'buffer': 'c'}, 'bytes': 4, 'value': 0" after "}"
    (void)state;
    SCOPED(plan_free) struct plan plan = {0};
    resolve("{'steps': [" CLEAR("") "," CLEAR(", 'after': []") "," CLEAR("") "," CLEAR(
                ", 'after': [0, 2]") "]}",
            &plan);
    assert_int_equal(plan.steps[0].after_count + plan.steps[1].after_count, 0);
    assert_int_equal(plan.steps[2].after_count, 1);
    assert_int_equal(plan.steps[2].after[0], 1);
    assert_int_equal(plan.steps[3].after_count, 2);
}

static void a_bad_plan_is_refused_with_its_place(void **state) {
    static const struct {
        const char *plan, *message;
    } cases[] = {
        {ARGUMENT("{'buffer': 'd'}"), "plans[0].steps[0].arguments[0]: there is no buffer 'd'"},
        {ARGUMENT("{'buffer': 'a', 'offset': 4001}"), "arguments[0].offset: is 4001"},
        {ARGUMENT("{'u8': 'n'}"), "must be from 0 to 255"},
        {ARGUMENT("{'u32': -1}"), "must be from 0"},
        {ARGUMENT("{'f32': 1e39}"), "the type can hold"},
        {ARGUMENT("{'u32': 1, 'u64': 1}"), "not a kind of argument"},
        {ARGUMENT("5"), "not a kind of argument"},
        {ARGUMENT("{'bytes': 'abc'}"), "pairs of lower-case hex"},
        {ARGUMENT("{'bytes': '0000000000000000', 'relocations': [{'at': 1, 'buffer': 'a'}]}"),
         "relocations[0].at"},
        {ARGUMENT("{'bytes': '00', 'relocations': [{'at': 0, 'buffer': 'a'}]}"),
         "relocations[0].at"},
        {ARGUMENT("{'bytes': '000000000000000000', 'relocations': [{'at': 0, 'buffer': 'a'}, "
                  "{'at': 1, 'buffer': 'b'}]}"),
         "relocations[1].at"},
        {ARGUMENT("{'bytes': '00', 'relocations': [7]}"), "must be a JSON object"},
        {ARGUMENT("{'tensorMap': {'base': {'buffer': 'a'}, 'elementType': 'fp16', 'dimensions': "
                  "[8, 8], 'strides': [], 'box': [8, 8]}}"),
         "tensorMap.strides"},
        {LAUNCH("'grid': ['n / 2000'], 'block': [1], 'arguments': []"), "grid[0]: is 0 for n=1000"},
        {LAUNCH("'grid': [1], 'block': [64, 32], 'arguments': []"), "2048 threads"},
        {LAUNCH("'grid': [1, 65536], 'block': [1], 'arguments': []"), "y or z"},
        {LAUNCH("'grid': [3], 'block': [1], 'cluster': [2], 'arguments': []"),
         "multiple of the cluster"},
        {LAUNCH(SHAPE "'module': 'other', 'arguments': []"), "no module 'other'"},
        {LAUNCH(SHAPE "'after': [0], 'arguments': []"), "cannot come after step 0"},
        {LAUNCH(SHAPE "'shared': 4, 'arguments': []"), "unknown member \"shared\""},
        {"{'steps': []}", "steps: must be a list of 1 to 256"},
        {"{'steps': [{'type': 'memset', 'to': {'buffer': 'a'}, 'bytes': 4, 'value': 0}]}",
         "'a' is read-only"},
        {"{'steps': [{'type': 'memset', 'to': {'buffer': 'c'}, 'bytes': 4, 'value': 256}]}",
         "hold the value"},
        {"{'steps': [{'type': 'memset', 'to': {'buffer': 'c', 'offset': 1}, 'bytes': '4 * n', "
         "'value': 0}]}",
         "pass the end of 'c'"},
        {"{'steps': [{'type': 'copy', 'to': {'buffer': 'c', 'offset': 3}, 'from': {'buffer': 'c'}, "
         "'bytes': 4}]}",
         "overlap"},
        {"{'scratch': [{'name': 'a', 'bytes': 1, 'fill': 0}], 'steps': [1]}",
         "two buffers are named 'a'"},
        {"{'globals': [{'symbol': 's', 'constant': 'none'}], 'steps': [1]}",
         "globals[0]: there is no constant 'none'"},
    };
    (void)state;
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct error err;
        SCOPED(bundle_free) struct bundle *bundle = pack_plan(cases[i].plan, &err);
        require_refusal(cases[i].plan, bundle, &err, cases[i].message);
        assert_int_equal(error_exit_code(&err), 2);
        assert_true(err.remedy[0]);
    }
}

TEST_MAIN(TEST(expressions_have_c_arithmetic), TEST(arguments_become_bytes_and_relocations),
          TEST(a_step_follows_the_last_unless_it_says_otherwise),
          TEST(a_bad_plan_is_refused_with_its_place))
