/* When an agent yields, when it stops, and which GPUs are paused. */
#include <string.h>

#include "agent/courtesy.h"
#include "agent/pauses.h"
#include "agent/stamina.h"
#include "tests/support.h"

/* A letter is a look, a second after the last: '.' quiet, 'p' a program, 'l' load, 'g' a little
 * load, 'd' a display, '?' no answer from NVML. During a job: 'j' its own work, 'J' that and a
 * program. 'e' ends a job that still shows, and 'E' one that met other work which NVML cannot see.
 */
static enum deference play(struct courtesy *courtesy, char look, uint64_t now_ms) {
    bool has_job = look == 'j' || look == 'J';
    struct sighting sighting = {look != '?', look != '?', look == 'd',
                                strchr("pjeJ", look) ? 1U + (look == 'J') : 0,
                                strchr("ljJe", look) ? 100 : 0};
    if (look == 'g') sighting.busy_percent = 14;
    if (look == 'e' || look == 'E') courtesy_note_job_end(courtesy, look == 'E', now_ms);
    return courtesy_judge(courtesy, sighting, has_job, now_ms);
}

static void a_gpu_is_left_to_its_owner(void **state) {
    static const struct {
        const char *rule, *looks;
        const char *
            want; /* for each look: '.' lent, or the Display, a Program, Load, Waiting, or Unseen */
        bool uses_display_gpu, never_yields;
    } cases[] = {
        {"an idle GPU is lent, as is an idle desktop's", ".g", ".."},
        {"a program has it, and for a while after", "pp...", "PPWW."},
        {"our own executor is not the owner", "jjel.", "....."},
        {"but a second program is", "jJ", ".P"},
        {"and so is one that outlasts our job", "jepp", "...P"},
        {"a short load costs no wait", "ll.", "LL."},
        {"nor do short loads add up", "lll.lll.", "LLL.LLL."},
        {"a long one does", "llllll...", "LLLLLLWW."},
        {"a rerun's own finding stands in for NVML", "jE...", ".WWW."},
        {"a display is left alone", "d.", "D."},
        {"even by an agent that never yields", "dplE", "D...", .never_yields = true},
        {"unless it is asked for", "dp", ".P", .uses_display_gpu = true},
        {"without NVML it is lent", "??", ".."},
        {"but not when NVML stops answering", ".?.", ".U."},
        {"nor is a display forgotten then", "d?.?", "DD..", .never_yields = true},
    };
    (void)state;
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct courtesy courtesy = {cases[i].uses_display_gpu, cases[i].never_yields, 3000};
        char got[16] = "";
        for (size_t at = 0; cases[i].looks[at]; at++)
            got[at] = ".DPLWU"[play(&courtesy, cases[i].looks[at], 1000 * (at + 1))];
        if (!text_equal(got, cases[i].want)) fail_msg("%s: got %s", cases[i].rule, got);
    }
}

static void a_full_queue_leaves_gaps_that_show_the_owners_load(void **state) {
    (void)state;
    for (int never_yields = 0; never_yields <= 1; never_yields++) {
        struct courtesy courtesy = {.never_yields = never_yields};
        assert_false(courtesy_wants_gap(&courtesy, 100000));
        play(&courtesy, '.', 100000);
        for (uint64_t now_ms = 101000; now_ms < 130000; now_ms += 1000) {
            assert_int_equal(play(&courtesy, 'e', now_ms), DEFER_NOT);
            assert_false(courtesy_wants_gap(&courtesy, now_ms));
        }
        assert_int_equal(play(&courtesy, 'l', 130000), DEFER_NOT);
        assert_int_equal(courtesy_wants_gap(&courtesy, 130000), !never_yields);
        assert_int_equal(play(&courtesy, 'l', 131000), never_yields ? DEFER_NOT : DEFER_TO_LOAD);
        assert_false(courtesy_wants_gap(&courtesy, 131000));
    }
}

static void what_cannot_be_seen_is_warned_of(void **state) {
    static const struct {
        struct courtesy courtesy;
        struct sighting sighting;
        const char *want;
    } cases[] = {
        {{0}, {true, true}, NULL},
        {{0}, {true}, "only to their load"},
        {{0}, {0}, "drives a display"},
        {{.never_yields = true}, {0}, "drives a display"},
        {{.never_yields = true}, {true}, NULL},
        {{.uses_display_gpu = true}, {0}, "once a rerun has met"},
    };
    (void)state;
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct courtesy courtesy = cases[i].courtesy;
        courtesy_judge(&courtesy, cases[i].sighting, false, 1000);
        const char *got = courtesy_blindness(&courtesy, cases[i].sighting);
        if (cases[i].want ? !got || !strstr(got, cases[i].want) : got != NULL)
            fail_msg("case %zu", i);
    }
}

static void a_shift_ends_at_its_limits(void **state) {
    static const struct {
        const char *rule;
        struct shift_limits limits;
        struct shift shift; /* at 10 s */
        enum shift_end want;
        bool has_room;
    } cases[] = {
        {"no limit, no end", {0}, {.jobs_done = 99}, SHIFT_GOES_ON, true},
        {"a job is left", {.jobs = 3}, {.jobs_running = 1, .jobs_done = 1}, SHIFT_GOES_ON, true},
        {"a running job holds the last place",
         {.jobs = 2},
         {.jobs_running = 1, .jobs_done = 1},
         SHIFT_GOES_ON},
        {"all are done", {.jobs = 2}, {.jobs_done = 2}, SHIFT_JOBS_DONE},
        {"time is not yet up", {.seconds = 10}, {.started_ms = 1}, SHIFT_GOES_ON, true},
        {"time is up even during a job", {.seconds = 10}, {.jobs_running = 1}, SHIFT_TIME_UP},
        {"idleness counts from the last job",
         {.idle_seconds = 5},
         {.active_ms = 5001},
         SHIFT_GOES_ON,
         true},
        {"one busy GPU keeps all", {.idle_seconds = 5}, {.jobs_running = 1}, SHIFT_GOES_ON, true},
        {"idleness ends the wait for a receipt", {1, 0, 5}, {.jobs_done = 1}, SHIFT_IDLE},
    };
    (void)state;
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        if (shift_judge(&cases[i].shift, &cases[i].limits, 10000) != cases[i].want ||
            shift_has_room(&cases[i].shift, &cases[i].limits, 10000) != cases[i].has_room)
            fail_msg("%s", cases[i].rule);
}

static void only_the_machines_failures_count_against_it(void **state) {
    static const uint64_t after_two[] = {
        [FAILURE_NONE] = 0,           [FAILURE_WRONG_OUTPUT] = 0,
        [FAILURE_DEVICE_FAULT] = 0,   [FAILURE_UNSUPPORTED_CODE] = 2,
        [FAILURE_BAD_PLAN] = 2,       [FAILURE_BUNDLE_UNAVAILABLE] = 2,
        [FAILURE_TIME_LIMIT] = 2,     [FAILURE_OUT_OF_MEMORY] = 3,
        [FAILURE_CONTROL_MISSED] = 3, [FAILURE_CHECKERS_DISAGREE] = 3,
        [FAILURE_DRIVER] = 3,         [FAILURE_EXECUTOR] = 3};
    (void)state;
    for (enum failure_reason reason = 0; failure_reason_names[reason]; reason++)
        if (reason >= ARRAY_LEN(after_two) || failures_after(2, reason) != after_two[reason])
            fail_msg("%s", failure_reason_names[reason]);
}

static void one_gpu_is_set_apart_from_the_rest(void **state) {
    const uint8_t uuids[3][GPU_UUID_SIZE] = {{1}, {2}, {3}};
    struct error err;
    (void)state;
    for (int all = 0; all <= 1; all++) {
        struct pauses pauses = {.all = all};
        for (size_t i = 0; i < 4; i++) require(pauses_set(&pauses, uuids[i % 2], !all, &err), &err);
        require(pauses_set(&pauses, uuids[0], all, &err), &err);
        assert_int_equal(pauses.except_count, 1);
        for (size_t i = 0; i < ARRAY_LEN(uuids); i++)
            assert_int_equal(pauses_hold(&pauses, uuids[i]), all != (i == 1));
    }
    struct pauses full = {.except_count = MAX_PAUSE_EXCEPTIONS};
    require_refusal("a full list", pauses_set(&full, uuids[0], true, &err), &err, "more than 64");
}

TEST_MAIN(TEST(a_gpu_is_left_to_its_owner),
          TEST(a_full_queue_leaves_gaps_that_show_the_owners_load),
          TEST(what_cannot_be_seen_is_warned_of), TEST(a_shift_ends_at_its_limits),
          TEST(only_the_machines_failures_count_against_it),
          TEST(one_gpu_is_set_apart_from_the_rest))
