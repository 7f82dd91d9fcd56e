#include <string.h>

#include "protocol/status.h"
#include "tests/protocol/scenario.h"

static json_t *status_now(const struct scenario *scenario) {
    SCOPED(evidence_free) struct evidence evidence = {0};
    scenario_evidence(scenario, &evidence);
    SCOPED(verdict_free) struct verdict verdict = policy_evaluate(&evidence);
    return status_of_run(&scenario->facts, &evidence, &verdict, scenario->size);
}

static json_t *status_after(struct scenario_options options, const char *script) {
    SCOPED(scenario_close) struct scenario scenario = {0};
    scenario_open(&scenario, options);
    scenario_play(&scenario, script);
    return status_now(&scenario);
}

/* The level, or "disputed", which implies reproducible. */
static const char *standing(const json_t *status) {
    if (!json_is_true(json_at(status, "disputed"))) return json_text_at(status, "level");
    assert_string_equal(json_text_at(status, "level"), "reproducible");
    return "disputed";
}

static void the_level_follows_the_log(void **state) {
    static const struct {
        const char *rule, *script, *expected;
        struct scenario_options options;
    } cases[] = {
        {"a claim alone is reported", "", "reported", {.bundle_withheld = true}},
        {"an admitted bundle makes it reproducible", "", "reproducible"},
        {"community keys never raise a level", "x:ok y:ok z:ok w:ok", "reproducible"},
        {"community keys never lower one", "c:ok x:wrong y:wrong z:slow z:slow z:slow", "verified"},
        {"the controlled owner verifies", "c:ok", "verified"},
        {"faster counts as reproduced", "c:fast", "verified"},
        {"the band's edge is inside it", "c:edge", "verified"},
        {"a nanosecond more is not", "c:over", "reproducible"},
        {"a late answer counts", "c:late", "verified"},
        {"one approved owner is not enough", "a:ok", "reproducible"},
        {"two approved owners replicate", "a:ok b:ok", "replicated"},
        {"the controlled owner is one of the two", "c:ok a:ok", "replicated"},
        {"an owner's keys are one voice", "a:ok A:ok", "reproducible"},
        {"so are the operator's", "c:ok C:ok", "verified"},
        {"one GPU under two owners is one GPU", "a:ok s:ok", "reproducible"},
        {"a third owner's GPU then replicates", "a:ok s:ok b:ok", "replicated"},
        {"the publisher's owner does not replicate", "p:ok a:ok", "reproducible"},
        {"nor when it is the controlled owner",
         "c:ok a:ok",
         "verified",
         {.published_by_controlled = true}},
        {"an approval does not reach back", "a:ok x:ok x:approve", "reproducible"},
        {"but counts from then on", "a:ok x:approve x:ok", "replicated"},
        {"a simulated device counts for nothing", "c:sim a:sim", "reproducible"},
        {"except in a sandbox", "c:sim", "verified", {.sandbox = true}},
        {"another class is not comparable", "c:other a:other", "reproducible"},
        {"nor is another protocol", "c:ok a:ok", "reproducible", {.other_protocol = true}},
        {"but a wrong result is wrong under any protocol",
         "c:wrong",
         "disputed",
         {.other_protocol = true}},
        {"inconclusive results prove nothing", "c:floor c:noisy c:drift", "reproducible"},
        {"and use up none of the three", "c:floor c:noisy c:drift c:slow c:ok c:ok", "verified"},
        {"the host's trouble is not the run's", "c:notrun c:notrun c:notrun c:ok", "verified"},
        {"one slower result settles nothing", "c:slow", "reproducible"},
        {"nor do two", "c:slow c:slow", "reproducible"},
        {"nor one of each", "c:slow c:ok", "reproducible"},
        {"the median of three decides for", "c:slow c:ok c:ok", "verified"},
        {"and against", "c:slow c:ok c:slow", "disputed"},
        {"asking again does not re-roll", "c:slow C:slow c:slow c:ok C:ok c:ok c:ok", "disputed"},
        {"one slower owner does not dispute", "a:slow a:slow a:slow c:ok", "verified"},
        {"two do", "c:ok a:slow a:slow a:slow b:slow b:slow b:slow", "disputed"},
        {"the controlled owner's failure disputes", "a:ok b:ok c:wrong", "disputed"},
        {"a fault is a failure", "c:fault", "disputed"},
        {"a pass does not undo a failure", "c:wrong c:ok c:ok c:ok", "disputed"},
        {"a failure on another class only annotates", "c:otherwrong c:ok", "verified"},
        {"one owner's failure blocks promotion", "a:wrong c:ok b:ok d:ok", "reproducible"},
        {"but takes no level away", "c:ok a:wrong b:ok", "verified"},
        {"one owner failing twice is one owner", "a:wrong A:wrong", "reproducible"},
        {"two owners' failures dispute", "c:ok d:ok a:wrong b:fault", "disputed"},
        {"as do a failure and a slower voice", "a:wrong b:slow b:slow b:slow", "disputed"},
        {"a revocation lowers the level", "c:ok a:ok a:revoke", "verified"},
        {"only from the entry that it names", "c:ok c:retire", "verified"},
        {"after which nothing counts", "c:retire c:ok", "reproducible"},
        {"revoking the one who failed lifts the block", "a:wrong c:ok a:revoke", "verified"},
        {"a dispute cleared by revocation does not rise", "a:ok b:ok c:wrong c:revoke",
         "reproducible"},
        {"not on a community rerun", "a:ok b:ok c:wrong c:revoke x:ok", "reproducible"},
        {"but on a fresh trusted one", "a:ok b:ok c:wrong c:revoke d:ok", "replicated"},
        {"which is a voice too, and cannot be re-rolled",
         "a:ok b:ok c:wrong c:revoke a:slow a:slow a:slow a:ok", "reproducible"},
        {"revoking a key again changes nothing more", "a:ok c:wrong c:recall b:ok c:revoke",
         "replicated"},
        {"a void takes one result away", "c:ok a:ok a:void", "verified"},
        {"and leaves the key's others", "c:ok a:ok a:ok a:void", "replicated"},
        {"the next result takes its place among the three", "c:slow c:slow c:void c:ok c:ok",
         "verified"},
        {"voiding a failure lifts the block", "a:wrong c:ok a:void", "verified"},
        {"a dispute cleared by a void does not rise", "a:ok b:ok c:wrong c:void", "reproducible"},
        {"until somebody looks again", "a:ok b:ok c:wrong c:void c:ok", "replicated"},
        {"who may find the same", "c:wrong c:void c:wrong", "disputed"},
        {"a void of one failure of two clears nothing", "c:wrong C:wrong c:void", "disputed"},
        {"a revocation after the void asks for no second look", "a:ok c:wrong c:void b:ok c:revoke",
         "replicated"},
        {"nor does a void after the revocation", "a:ok c:wrong c:revoke b:ok c:void", "replicated"},
        {"a retracted run is only reported", "c:ok a:ok O:retract", "reported"},
        {"requests and cancellations change no level", "x:request c:ok x:cancel O:cancel",
         "verified"},
        {"a claim below the floor cannot rise", "c:fast", "reproducible", {.claimed_ns = 464000}},
        {"one just above it can", "c:fast", "verified", {.claimed_ns = 466000}},
        {"an imported claim alone is reported",
         "",
         "reported",
         {GPU_MODE, .bundle_withheld = true}},
        {"and so with a binding", "c:ok a:ok b:ok", "reported", {GPU_MODE, .unendorsed = true}},
        {"whose failures sink nothing",
         "c:wrong O:endorse c:ok",
         "verified",
         {GPU_MODE, .unendorsed = true}},
        {"and whose luck is not kept",
         "c:ok a:ok O:endorse",
         "reproducible",
         {GPU_MODE, .unendorsed = true}},
        {"an endorsed binding counts", "c:ok", "verified", {GPU_MODE}},
        {"its binder's owner does not replicate it", "p:ok a:ok", "reproducible", {GPU_MODE}},
        {"but may once another's binding counts",
         "x:bind O:endorse p:ok a:ok",
         "replicated",
         {GPU_MODE}},
        {"a later binding displaces nothing", "c:ok x:bind", "verified", {GPU_MODE}},
        {"until it is endorsed", "c:ok x:bind O:endorse", "reproducible", {GPU_MODE}},
        {"going back brings back the results",
         "c:wrong x:bind O:endorse c:ok O:restore",
         "disputed",
         {GPU_MODE}},
        {"an imported band is wider", "c:over", "verified", {GPU_MODE}},
        {"any card of the name confirms", "c:oknvl", "verified", {GPU_MODE}},
        {"but no MIG slice", "c:okmig", "reproducible", {GPU_MODE}},
        {"nor a card whose name merely begins alike",
         "c:ok",
         "reproducible",
         {GPU_MODE, .product = "NVIDIA H1"}},
        {"the source's own class calls it slower", "c:slow c:slow c:slow", "disputed", {GPU_MODE}},
        {"and the class with the lowest floor",
         "c:nvl c:nvl c:nvl",
         "disputed",
         {.source = "other"}},
        {"but not that of another source",
         "c:slow c:slow c:slow",
         "reproducible",
         {.source = "other"}},
        {"nor a slower class", "c:pcie c:pcie c:pcie", "reproducible", {GPU_MODE}},
        {"which cannot ask again until it is lucky",
         "c:slow c:slow c:slow x:request c:ok c:ok",
         "reproducible",
         {.source = "other"}},
        {"though a card that may dispute has its own three",
         "c:pcie c:pcie c:pcie C:ok",
         "verified",
         {GPU_MODE}},
        {"which no other card then undoes", "c:slow c:slow C:okpcie c:ok", "disputed", {GPU_MODE}},
        {"any class of the name sees it fail", "c:wrong", "disputed", {.source = "other"}},
        {"locked clocks cannot be stood in for",
         "c:ok",
         "reproducible",
         {GPU_MODE, .family = "sol_execbench_leaderboard"}},
        {"nor an unknown protocol", "c:ok", "reproducible", {GPU_MODE, .family = "new"}},
    };
    (void)state;
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        json_auto_t *status = status_after(cases[i].options, cases[i].script);
        if (!text_equal(standing(status), cases[i].expected))
            fail_msg("%s: it is %s, not %s", cases[i].rule, standing(status), cases[i].expected);
        assert_true(json_array_size(json_at(status, "reasons")) > 0);
        assert_int_equal(json_array_size(json_at(status, "missing")) == 0,
                         text_equal(cases[i].expected, "replicated"));
    }
}

static void the_status_says_why_and_what_is_missing(void **state) {
    static const struct {
        const char *script, *member, *text;
        struct scenario_options options;
    } cases[] = {
        {"", "missing", "For verified: a rerun by the controlled owner on NVIDIA H100"},
        {"c:fast", "reasons", "reproduced it, faster than claimed: 470.0 µs, -10.1%"},
        {"c:ok", "reasons", "self-verified", {.published_by_controlled = true}},
        {"c:slow", "reasons", "with 1 of 3 results in"},
        {"a:ok s:ok", "missing", "used the same GPU"},
        {"a:wrong", "missing", "while the failure at entry 12 counts"},
        {"c:expired x:expired", "reasons", "1 lease to trusted keys ended without an answer"},
        {"x:wrong", "reasons", "The kernel failed in 1 of those"},
        {"", "reasons", "needs at least 465.1 µs", {.claimed_ns = 1000}},
        {"c:drift", "reruns",
         "\"timing\":\"inconclusive\",\"timingReason\":\"the GPU's calibration drifted"},
        {"x:slow", "reruns", "\"type\":\"regression_observed\",\"counts\":false"},
        {"c:wrong c:void", "reasons", "The operator voided entry 12 (at entry 13): a test"},
        {"c:ok c:void", "reruns", "\"onlyAnnotatesBecause\":\"the operator voided it\""},
        {"c:ok O:retract", "reasons", "The operator retracted it (entry 13): a test"},
        {"c:ok O:retract", "reruns", "\"counts\":false"},
        {"", "reasons", "needs at least 393.0 µs", {GPU_MODE, .claimed_ns = 390000}},
        {"",
         "reasons",
         "needs 3.75 TB/s. That is beyond the 3.35",
         {GPU_MODE, .claimed_ns = 430000}},
        {"c:ok", "reruns", "\"floorNs\":465129,\"floorSharePpm\":889347", {GPU_MODE}},
        {"", "claim", "\"band\":{\"lowNs\":469700,\"highNs\":576300}", {GPU_MODE}},
        {"c:pcie c:pcie c:pcie", "reasons", "may be from a faster card of that name", {GPU_MODE}},
        {"c:ok", "selfVerified", "false", {GPU_MODE, .published_by_controlled = true}},
        {"", "cannotRerunBecause", "nobody has bound", {GPU_MODE, .bundle_withheld = true}},
        {"", "missing", "endorsement of a binding", {GPU_MODE, .unendorsed = true}},
        {"c:notrun", "reruns", "\"type\":\"environment_note\""},
    };
    (void)state;
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        json_auto_t *status = status_after(cases[i].options, cases[i].script);
        buffer_scoped text = {0};
        json_append_compact(&text, json_at(status, cases[i].member));
        if (!strstr(buffer_text(&text), cases[i].text))
            fail_msg("after \"%s\": %s", cases[i].script, buffer_text(&text));
    }
}

static size_t pick(uint64_t *random, size_t choices) {
    *random = *random * 6364136223846793005U + 1442695040888963407U;
    return (size_t)((*random >> 33) % choices);
}

static void no_community_result_changes_any_history(void **state) {
    static const char *const outcomes[] = {"ok",   "ok",    "ok",     "fast",  "slow",
                                           "slow", "wrong", "notrun", "drift", "expired"};
    (void)state;
    uint64_t random = 2;
    size_t raised = 0;
    for (size_t round = 0; round < 25; round++) {
        SCOPED(scenario_close) struct scenario scenario = {0};
        scenario_open(&scenario, (struct scenario_options){0});
        for (size_t step = 0; step < 6; step++) {
            char word[24];
            char owner = "cCaAbsp"[pick(&random, 7)];
            char stranger = "xyzw"[pick(&random, 4)];
            TEXT_FORMAT(word, "%c:%s", owner, outcomes[pick(&random, ARRAY_LEN(outcomes))]);
            scenario_play(&scenario, word);
            json_auto_t *before = status_now(&scenario);
            TEXT_FORMAT(word, "%c:%s", stranger, outcomes[pick(&random, ARRAY_LEN(outcomes))]);
            scenario_play(&scenario, word);
            json_auto_t *after = status_now(&scenario);
            assert_string_equal(standing(before), standing(after));
            raised += !text_equal(json_text_at(after, "level"), "reproducible");
        }
    }
    assert_true(raised > 10);
}

/* Whatever these keys report, in whatever order, the run must not pass the ceiling. Each set must
 * reach its ceiling too, or its histories would prove nothing. */
static void some_keys_can_never_raise_a_run_past_a_ceiling(void **state) {
    static const struct {
        const char *rule, *actors, *ceiling;
        struct scenario_options options;
    } sets[] = {
        {"community keys", "xyzw", "reproducible"},
        {"one owner with many keys", "aAxy", "reproducible"},
        {"the controlled owner with many keys", "cCx", "verified"},
        {"one GPU under two owners", "asx", "reproducible"},
        {"the publisher's owner and one other", "paA", "reproducible"},
        {"the operator as publisher and one other",
         "cCaA",
         "verified",
         {.published_by_controlled = true}},
        {"the binder's owner and one other", "paA", "reproducible", {GPU_MODE}},
        {"a binding that was not endorsed", "cCaAbd", "reported", {GPU_MODE, .unendorsed = true}},
    };
    static const char *const outcomes[] = {"ok",   "ok",  "ok",    "fast",  "late",
                                           "slow", "sim", "other", "drift", "expired"};
    (void)state;
    uint64_t random = 3;
    for (size_t i = 0; i < ARRAY_LEN(sets); i++) {
        const char *start = sets[i].options.unendorsed ? "reported" : "reproducible";
        size_t reached = 0;
        for (size_t round = 0; round < 6; round++) {
            SCOPED(scenario_close) struct scenario scenario = {0};
            buffer_scoped history = {0};
            scenario_open(&scenario, sets[i].options);
            for (size_t step = 0; step < 8; step++) {
                char word[24];
                char actor = sets[i].actors[pick(&random, strlen(sets[i].actors))];
                TEXT_FORMAT(word, "%c:%s ", actor, outcomes[pick(&random, ARRAY_LEN(outcomes))]);
                buffer_append_text(&history, word);
                scenario_play(&scenario, word);
                json_auto_t *status = status_now(&scenario);
                const char *level = json_text_at(status, "level");
                reached += text_equal(level, sets[i].ceiling);
                if (!text_equal(level, sets[i].ceiling) && !text_equal(level, start))
                    fail_msg("%s: %s after %s", sets[i].rule, level, buffer_text(&history));
            }
        }
        assert_true(reached > 0);
    }
}

/* Each is a result that would verify the run, but for one thing. */
static void no_spoilt_attestation_raises_a_run(void **state) {
    (void)state;
    uint64_t random = 4;
    for (size_t round = 0; round < 8; round++) {
        SCOPED(scenario_close) struct scenario scenario = {0};
        struct attestation earlier;
        struct error err;
        scenario_open(&scenario, (struct scenario_options){0});
        scenario_lease(&scenario, 'c', NULL, &earlier);
        struct digest other_run = scenario.run;
        scenario_add_run(&scenario, (struct scenario_options){.source = round % 2 ? "any" : NULL});
        for (size_t step = 0; step < 10; step++) {
            struct attestation attestation;
            char signer = "cCab"[pick(&random, 4)];
            scenario_lease(&scenario, signer, NULL, &attestation);
            struct draft draft = scenario_attestation(&scenario, &attestation);
            switch (pick(&random, 8)) {
            case 0: signer = "OKPdx"[pick(&random, 5)]; break;
            case 1: draft.body = &earlier; break;
            case 2: draft.subject = other_run; break;
            case 3: attestation.nonce = earlier.nonce; break;
            case 4: attestation.bundle = earlier.bundle; break;
            case 5: attestation.measurement.case_count = 0; break;
            case 6: attestation.measurement.seed = earlier.measurement.seed; break;
            default: attestation.measurement.device.simulated = true;
            }
            assert_int_equal(scenario_try(&scenario, signer, draft, &err),
                             attestation.measurement.device.simulated);
            json_auto_t *status = status_now(&scenario);
            assert_string_equal(standing(status), "reproducible");
        }
        scenario_play(&scenario, "c:ok");
        json_auto_t *status = status_now(&scenario);
        assert_string_equal(standing(status), "verified");
    }
}

static void asking_again_never_undoes_a_slower_voice(void **state) {
    static const char *const words[] = {"a:ok",      "A:ok",      "a:fast", "A:late",
                                        "x:request", "y:request", "b:ok",   "P:request"};
    (void)state;
    uint64_t random = 5;
    for (size_t round = 0; round < 6; round++) {
        SCOPED(scenario_close) struct scenario scenario = {0};
        scenario_open(&scenario, (struct scenario_options){.source = round % 2 ? "any" : NULL});
        size_t lucky = pick(&random, VOICE_RESULTS - 1) + 1;
        for (size_t i = 0; i < VOICE_RESULTS; i++)
            scenario_play(&scenario, i == lucky ? "A:ok" : "a:slow");
        for (size_t step = 0; step < 10; step++) {
            scenario_play(&scenario, words[pick(&random, ARRAY_LEN(words))]);
            json_auto_t *status = status_now(&scenario);
            assert_string_equal(standing(status), "reproducible");
        }
        scenario_play(&scenario, "b:ok d:ok");
        json_auto_t *status = status_now(&scenario);
        assert_string_equal(standing(status), "replicated");
    }
}

static void a_claim_cannot_dodge_its_floor_by_its_memory(void **state) {
    (void)state;
    SCOPED(scenario_close) struct scenario scenario = {0};
    SCOPED(evidence_free) struct evidence evidence = {0};
    scenario_open(&scenario, (struct scenario_options){0});
    scenario_evidence(&scenario, &evidence);
    evidence.run.claim.hardware.memory_bytes = 94500000000;
    assert_int_equal(judge_claim_floor(&evidence).ns, 465129);
}

TEST_MAIN(TEST(a_claim_cannot_dodge_its_floor_by_its_memory), TEST(the_level_follows_the_log),
          TEST(the_status_says_why_and_what_is_missing),
          TEST(some_keys_can_never_raise_a_run_past_a_ceiling),
          TEST(no_spoilt_attestation_raises_a_run), TEST(asking_again_never_undoes_a_slower_voice),
          TEST(no_community_result_changes_any_history))
