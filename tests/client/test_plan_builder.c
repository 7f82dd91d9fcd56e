/* The plans that come of traces which an H100 gave: see tests/data/traces/README.md. */
#include <string.h>

#include "client/capture/builder.h"
#include "client/capture/order.h"
#include "kernels/builtin.h"
#include "tests/support.h"

struct attempt {
    json_t *traces;
    struct known_operation known;
    struct build build;
    struct error err;
};

static void attempt_free(struct attempt *attempt) {
    json_decref(attempt->traces);
    known_operation_free(&attempt->known);
    build_free(&attempt->build);
}

static void load(struct attempt *attempt, const char *name, const char *operation) {
    attempt->traces = json_read_file(
        path_format(KRERUN_SOURCE "/tests/data/traces/%s.json", name).text, MIB(1), &attempt->err);
    require(attempt->traces && operation_by_name(operation, &attempt->known, &attempt->err),
            &attempt->err);
    attempt->build = build_begin(&attempt->known.operation, false);
}

static bool add(struct attempt *attempt, size_t first, size_t second) {
    return build_add_case(&attempt->build, json_array_get(attempt->traces, first),
                          json_array_get(attempt->traces, second), &attempt->err);
}

static const struct {
    const char *name, *operation;
    size_t steps;
    const char *parts[3]; /* of the plan as compact JSON, with ' for " */
} captures[] = {
    {"torch_add",
     "vectoradd",
     1,
     {"[{'buffer':'c','at':0},{'buffer':'a','at':8},{'buffer':'b','at':16}]"}},
    {"torch_sum", "vectorsum", 2, {"'type':'memset'", "'fill':255", "{'buffer':'y','at':992}"}},
    {"torch_sort", "sort", 14, {"'type':'copy'", "'bytes':8000000"}},
    {"bincount", "histogram", 4, {"{'buffer':'y','at':0}"}},
    {"cublas",
     "matmul",
     1,
     {"'cluster':[8,1,1]", "'sharedMemory':197076", "{'buffer':'a','at':240}"}},
    {"two_streams",
     "vectoradd",
     3,
     {"'after':[]", "'after':[0,1]", "'to':{'buffer':'c','offset':1048576}"}},
    {"uploaded_weights",
     "grayscale",
     4,
     {"{'type':'copy','bytes':12,'from':{'buffer':'constant.", "'bytes':3145728"}},
    {"cuda_graph",
     "grayscale",
     3,
     {"'buffer':'constant.", "{'name':'scratch.1','bytes':3145728,'fill':0}"}},
    {"tensor_maps",
     "gemm_nt_bf16",
     1,
     {"'dimensions':[7168,901]", "'swizzle':'128B'", "'base':{'buffer':'b'}"}},
    {"constant_memory", "grayscale", 1, {"'symbol':'weights'"}},
    {"inline_sum",
     "vectorsum",
     2,
     {"'symbol':'scale'", "'to':{'buffer':'y'}", "[{'buffer':'x'},{'buffer':'y'},"}},
    {"cupy_arrays", "vecadd_u32", 3, {"'bytes':4194332", "'buffer':'c'"}},
};

static void each_style_of_submission_gives_its_plan(void **state) {
    (void)state;
    for (size_t i = 0; i < ARRAY_LEN(captures); i++) {
        SCOPED(attempt_free) struct attempt attempt = {0};
        load(&attempt, captures[i].name, captures[i].operation);
        require(add(&attempt, 0, 1), &attempt.err);
        json_t *plan = json_array_get(attempt.build.plans, 0);
        buffer_scoped text = {0};
        json_append_compact(&text, plan);
        for (size_t at = 0; at < text.size; at++)
            if (text.data[at] == '"') text.data[at] = '\'';
        assert_int_equal(json_array_size(json_object_get(plan, "steps")), captures[i].steps);
        assert_int_equal(attempt.build.reads_on_host, text_equal(captures[i].name, "bincount"));
        for (size_t j = 0; j < 3 && captures[i].parts[j]; j++)
            if (!strstr(buffer_text(&text), captures[i].parts[j]))
                fail_msg("the plan of %s lacks %s", captures[i].name, captures[i].parts[j]);
    }
}

/* Each file has four recordings: two by the first process of a capture, and two by the second. */
static void any_two_recordings_give_the_same_plan_and_modules(void **state) {
    static const size_t pairs[][2] = {{0, 1}, {2, 3}, {0, 3}, {1, 0}};
    (void)state;
    for (size_t i = 0; i < ARRAY_LEN(captures); i++) {
        SCOPED(attempt_free) struct attempt attempt = {0};
        load(&attempt, captures[i].name, captures[i].operation);
        size_t modules = 0;
        for (size_t j = 0; j < ARRAY_LEN(pairs); j++) {
            require(add(&attempt, pairs[j][0], pairs[j][1]), &attempt.err);
            if (j == 0) modules = json_array_size(attempt.build.modules);
            if (!json_equal(json_array_get(attempt.build.plans, 0),
                            json_array_get(attempt.build.plans, j)))
                fail_msg("pair %zu of %s gives another plan", j, captures[i].name);
        }
        assert_int_equal(json_array_size(attempt.build.modules), modules);
    }
}

static void a_third_recording_shows_a_leftover_that_two_had_alike(void **state) {
    SCOPED(attempt_free) struct attempt unlucky = {0};
    SCOPED(attempt_free) struct attempt further = {0};
    SCOPED(attempt_free) struct attempt usual = {0};
    (void)state;
    load(&unlucky, "bincount", "histogram");
    load(&further, "bincount", "histogram");
    load(&usual, "bincount", "histogram");
    assert_true(add(&unlucky, 1, 2) && add(&further, 1, 0) && add(&usual, 2, 3));
    assert_true(unlucky.build.may_hide_leftovers);
    assert_false(json_equal(unlucky.build.plans, usual.build.plans));
    build_take_in(&further.build, &unlucky.build);
    assert_true(json_equal(further.build.plans, usual.build.plans));
    build_take_in(&unlucky.build, &further.build);
    assert_true(json_equal(unlucky.build.plans, usual.build.plans));
}

static void what_a_plan_cannot_hold_is_refused(void **state) {
    static const char *const refusals[][2] = {
        {"through_the_host",
         "the result passes through the host: it reads from the GPU after 0 steps, and step 0"},
        {"splits_by_its_input", "(copy), which follows a copy to the host"},
        {"counts_its_calls", "differ in argument 1 of step 0"},
        {"has_a_random_constant", "set before the call, to other values in each"},
        {"remembers", "does no work on the GPU"},
        {"returns_its_input", "'y' is returned as a view of 'x'"},
        {"returns_a_slice", "view of 4096 bytes in a tensor of 8192"},
        {"uses_managed_memory", "points at managed memory"},
        {"uses_host_memory", "points at host memory"},
        {"uploads_pointers", "puts pointers in device memory"},
        {"keeps_pointers", "device memory that holds pointers"},
        {"copies_to_a_variable", "uses a module's variable"},
        {"copies_with_a_stride", "a strided copy"},
        {"calls_the_host", "a host callback"},
        {"writes_a_stream_value", "a stream memory operation"},
        {"makes_a_texture", "a texture"},
        {"has_a_host_node", "a graph node of type 3"},
    };
    (void)state;
    for (size_t i = 0; i < ARRAY_LEN(refusals); i++) {
        SCOPED(attempt_free) struct attempt attempt = {0};
        load(&attempt, refusals[i][0], "identity");
        require_refusal(refusals[i][0], add(&attempt, 0, 1), &attempt.err, refusals[i][1]);
        assert_int_equal(json_array_size(attempt.build.plans), 0);
    }
}

static json_t *first_event(const struct attempt *attempt, size_t trace) {
    return json_array_get(json_at(json_array_get(attempt->traces, trace), "events"), 0);
}

static json_t *first_argument(const struct attempt *attempt) {
    json_t *step = json_array_get(json_at(json_array_get(attempt->build.plans, 0), "steps"), 0);
    return json_array_get(json_at(step, "arguments"), 0);
}

static void any_difference_between_two_launches_is_refused(void **state) {
    static const char *const changes[][2] = {
        {"{'grid': [1, 1, 1]}", "the grid of step 0"},
        {"{'sharedMemory': 8}", "the sharedMemory of step 0"},
        {"{'module': 'another'}", "the module of step 0"},
        {"{'cooperative': true}", "the cooperative of step 0"},
        {"{'arguments': []}", "the size of argument 0"},
        {"{'globals': [{'symbol': 'extra'}]}", "the variables of step 0"},
    };
    (void)state;
    for (size_t i = 0; i < ARRAY_LEN(changes); i++) {
        SCOPED(attempt_free) struct attempt attempt = {0};
        load(&attempt, "torch_add", "vectoradd");
        json_object_update_new(first_event(&attempt, 1), parse_quoted(changes[i][0]));
        require_refusal(changes[i][0], add(&attempt, 0, 1), &attempt.err, changes[i][1]);
    }
}

/* Each row replaces the first argument. 0x7ffc is the upper half of the stack's addresses. */
static void leftovers_are_cleared_and_members_kept(void **state) {
    static const char *const rows[][4] = {
        {"a number", "1032547699fc7f00", "1032547699fc7f00", "1032547699fc7f00"},
        {"a pointer whose upper half is the same", "10325476fc7f000000000000",
         "10547698fc7f000000000000", "000000000000000000000000"},
        {"an int before padding", "00001000fc7f000005000000", "00001000fc7f000005000000",
         "000010000000000005000000"},
        {"a flag before padding", "01325476fc7f000005000000", "01547698fc7f000005000000",
         "010000000000000005000000"},
        {"a flag on an upper half", "05000000017f000005000000", "05000000017f000005000000",
         "050000000100000005000000"},
        {"a type code before padding", "18e4bcc001000000", "18c355f901000000", "1800000001000000"},
        {"an extent like an upper half", "000000000070000000010000", "000000000070000000010000",
         "000000000070000000010000"},
        {"a pointer into a low heap", "80b1561e00000000", "8024ff3c00000000", "0000000000000000"},
        {"an empty struct", "66", "66", "00"},
        {"a counter", "0300000000000000", "0400000000000000", NULL},
        {"a double that counts", "0000000000000840", "0000000000001040", NULL},
    };
    (void)state;
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        SCOPED(attempt_free) struct attempt attempt = {0};
        load(&attempt, "torch_add", "vectoradd");
        for (size_t side = 0; side < 2; side++) {
            json_object_update_new(json_array_get(attempt.traces, side),
                                   parse_quoted("{'addressHighs': [28672, 32764], 'lowRanges': "
                                                "[{'from': 4194304, 'until': 2e9}]}"));
            json_object_set_new(first_event(&attempt, side), "arguments",
                                json_pack("[{s:i, s:s}]", "offset", 0, "bytes", rows[i][1 + side]));
        }
        if (text_equal(rows[i][0], "an extent like an upper half"))
            json_object_set_new(json_array_get(attempt.traces, 1), "addressHighs",
                                parse_quoted("[28673]"));
        if (!rows[i][3]) {
            require_refusal(rows[i][0], add(&attempt, 0, 1), &attempt.err, "differ in argument 0");
            continue;
        }
        require(add(&attempt, 0, 1), &attempt.err);
        const char *bytes = json_text_at(first_argument(&attempt), "bytes");
        if (!text_equal(bytes, rows[i][3])) fail_msg("%s: got %s", rows[i][0], bytes);
    }
}

static void a_byte_is_told_from_an_empty_struct(void **state) {
    static const struct {
        const char *library, *entry, *bytes[2], *planned;
        size_t doubts;
    } rows[] = {
        {"mine", "_Z4walkb", {"00", "01"}, NULL},
        {"mine", "_Z3map4Same", {"30", "b0"}, "00", 1},
        {"libtorch_cuda", "_ZN2at6native3mapE", {"00", "01"}, "00"},
        {"libtorch_cuda", "_ZN2at6native3mapINS0_11FillFunctorIhEEEE", {"07", "07"}, "07"},
    };
    (void)state;
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        SCOPED(attempt_free) struct attempt attempt = {0};
        load(&attempt, "torch_add", "vectoradd");
        for (size_t side = 0; side < 2; side++)
            json_object_update_new(first_event(&attempt, side),
                                   json_pack("{s:s, s:s, s:[{s:i, s:s}]}", "library",
                                             rows[i].library, "entry", rows[i].entry, "arguments",
                                             "offset", 0, "bytes", rows[i].bytes[side]));
        if (!rows[i].planned) {
            require_refusal(rows[i].entry, add(&attempt, 0, 1), &attempt.err,
                            "differ in argument 0");
            continue;
        }
        require(add(&attempt, 0, 1), &attempt.err);
        assert_string_equal(json_text_at(first_argument(&attempt), "bytes"), rows[i].planned);
        assert_int_equal(json_object_size(attempt.build.doubts), rows[i].doubts);
    }
}

/* The launch becomes one of the publisher's own, whose arguments point at 0x10000 and 0x10200. */
static void point_at(const struct attempt *attempt, size_t side, const char *memory) {
    json_auto_t *items = parse_quoted(memory);
    json_array_extend(json_at(json_array_get(attempt->traces, side), "memory"), items);
    json_object_update_new(
        first_event(attempt, side),
        parse_quoted("{'library': 'triton', 'arguments': [{'offset': 0, 'bytes': "
                     "'0000010000000000'}, {'offset': 8, 'bytes': '0002010000000000'}]}"));
}

#define MEMORY(address, members) "{'address': " #address ", 'bytes': 512, 'from': 0, " members "}"
#define IDLE "'holds': 'idle', 'until': 9"
#define BLOB(digits)                                                                               \
    ", 'blob': 'sha256:" digits digits digits digits digits digits digits digits "'"

static void old_memory_is_zeroed_silently_only_if_that_changes_nothing(void **state) {
    static const struct {
        const char *memory[2], *buffer;
        uint64_t fill;
        size_t doubts;
    } rows[] = {
        {{"[" MEMORY(65536, "'holds': 'rewritten', 'until': 9") "]"}, "scratch.0"},
        {{"[" MEMORY(65536, "'holds': 'unread', 'until': 1") "]"}, "scratch.0", 0xFF},
        {{"[" MEMORY(65536, IDLE BLOB("11111111")) "]"}, "constant.111111111111"},
        {{"[" MEMORY(65536, IDLE BLOB("11111111")) "]",
          "[" MEMORY(65536, IDLE BLOB("22222222")) "]"},
         "scratch.0",
         0,
         1},
        {{"[" MEMORY(65536, IDLE) "]"}, "scratch.0", 0, 1},
    };
    (void)state;
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        SCOPED(attempt_free) struct attempt attempt = {0};
        load(&attempt, "torch_add", "vectoradd");
        point_at(&attempt, 0, rows[i].memory[0]);
        point_at(&attempt, 1, rows[i].memory[rows[i].memory[1] != NULL]);
        require(add(&attempt, 0, 1), &attempt.err);
        json_t *scratch = json_at(json_array_get(attempt.build.plans, 0), "scratch");
        assert_string_equal(json_text_at(first_argument(&attempt), "buffer"), rows[i].buffer);
        assert_int_equal(json_count_at(json_array_get(scratch, 0), "fill"), rows[i].fill);
        assert_int_equal(json_object_size(attempt.build.doubts), rows[i].doubts);
    }
}

static void a_pointer_between_two_temporaries_is_suspected(void **state) {
    (void)state;
    SCOPED(attempt_free) struct attempt attempt = {0};
    load(&attempt, "torch_add", "vectoradd");
    for (size_t side = 0; side < 2; side++)
        point_at(&attempt, side,
                 "[" MEMORY(65536, "'holds': 'fresh', 'until': 9") "," MEMORY(
                     66048, "'holds': 'fresh', 'until': 9") "]");
    require(add(&attempt, 0, 1), &attempt.err);
    assert_non_null(strstr(attempt.build.suspect, "argument 1 of step 0"));
    assert_non_null(strstr(attempt.build.suspect, "may be the end of another"));
}

#define WORK(stream) "{'type': 'memset', 'stream': " #stream "},"
#define FREE_WORK(stream) "{'type': 'memset', 'nonBlocking': true, 'stream': " #stream "},"
#define ON_FREE(stream, members) "{'nonBlocking': true, 'stream': " #stream ", " members "},"

static void steps_wait_as_their_streams_did(void **state) {
    static const char *const rows[][3] = {
        {"one stream is a chain", WORK(1) WORK(1) WORK(1), "[[],[0],[1]]"},
        {"streams that do not block are apart", WORK(1) FREE_WORK(7) WORK(1), "[[],[],[0]]"},
        {"blocking streams take turns with the legacy one", WORK(7) WORK(8) WORK(1) WORK(8),
         "[[],[],[0,1],[2]]"},
        {"an event marks what came before it",
         FREE_WORK(7) ON_FREE(7, "'type': 'record', 'event': 5") FREE_WORK(7)
             ON_FREE(8, "'type': 'wait', 'event': 5") FREE_WORK(8),
         "[[],[0],[0]]"},
        {"an event from before the call marks nothing",
         FREE_WORK(7) ON_FREE(8, "'type': 'wait', 'event': 5") FREE_WORK(8), "[[],[]]"},
        {"the host waits for one stream",
         FREE_WORK(7) FREE_WORK(8) ON_FREE(7, "'type': 'synchronize'") FREE_WORK(9), "[[],[],[0]]"},
        {"the host waits for all",
         FREE_WORK(7) FREE_WORK(8) "{'type': 'synchronize'}," FREE_WORK(9), "[[],[],[0,1]]"},
        {"a download is a wait", FREE_WORK(7) ON_FREE(7, "'type': 'download'") FREE_WORK(8),
         "[[],[0]]"},
        {"a graph's nodes come in any order",
         WORK(1) "{'type': 'graph', 'stream': 1, 'nodes': [{'type': 'memset', 'after': [1]}, "
                 "{'type': 'graph', 'nodes': [], 'after': [2, 3]}, {'type': 'memset'}, {'type': "
                 "'memset'}]}," WORK(1),
         "[[],[0],[0],[1,2],[3]]"},
    };
    (void)state;
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        struct error err;
        json_auto_t *events =
            parse_quoted(path_format("[%s {'type': 'synchronize'}]", rows[i][1]).text);
        json_auto_t *all = json_array();
        SCOPED(order_free) struct order order = {0};
        require(order_events(&(struct trace){.events = events}, &order, &err), &err);
        for (size_t step = 0; step < order.step_count; step++)
            json_array_append_new(all, order_dependencies(&order, step));
        buffer_scoped text = {0};
        json_append_compact(&text, all);
        if (!text_equal(buffer_text(&text), rows[i][2]))
            fail_msg("%s: got %s", rows[i][0], buffer_text(&text));
    }
}

static void a_number_that_is_no_half_of_an_address_matches_none(void **state) {
    (void)state;
    /* Cut to 32 bits, the last two are 0x7f00. */
    json_auto_t *highs = parse_quoted("[1e300, -1, 32256, 4294999808, -4294934784]");
    assert_true(trace_is_address_top(&(struct trace){.address_highs = highs}, 0x7e01));
    assert_false(trace_is_address_top(&(struct trace){.address_highs = highs}, 0x7f01));
}

TEST_MAIN(TEST(a_number_that_is_no_half_of_an_address_matches_none),
          TEST(each_style_of_submission_gives_its_plan),
          TEST(any_two_recordings_give_the_same_plan_and_modules),
          TEST(a_third_recording_shows_a_leftover_that_two_had_alike),
          TEST(what_a_plan_cannot_hold_is_refused),
          TEST(any_difference_between_two_launches_is_refused),
          TEST(leftovers_are_cleared_and_members_kept), TEST(a_byte_is_told_from_an_empty_struct),
          TEST(old_memory_is_zeroed_silently_only_if_that_changes_nothing),
          TEST(a_pointer_between_two_temporaries_is_suspected),
          TEST(steps_wait_as_their_streams_did))
