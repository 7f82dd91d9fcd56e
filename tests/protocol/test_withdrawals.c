#include "protocol/demand.h"
#include "tests/protocol/scenario.h"

static struct draft about_run(const struct scenario *scenario, enum statement_kind kind) {
    static const struct request request = {{{1}}};
    return (struct draft){
        .kind = kind, .subject = scenario->run, .fields = request_fields, .body = &request};
}

static struct draft a_note(const struct scenario *scenario) {
    static const struct note note = {NOTE_COULD_NOT_REPRODUCE, {{1}}};
    return (struct draft){
        .kind = STATEMENT_NOTE, .subject = scenario->run, .fields = note_fields, .body = &note};
}

static void only_the_operator_withdraws_and_only_once(void **state) {
    (void)state;
    SCOPED(scenario_close) struct scenario scenario = {0};
    struct attestation attestation;
    scenario_open(&scenario, (struct scenario_options){0});
    scenario_lease(&scenario, 'c', NULL, &attestation);
    scenario_refuse(&scenario, 'O', scenario_withdrawal(STATEMENT_VOID, &attestation.lease),
                    "no attestation answers");
    scenario_log(&scenario, 'c', scenario_attestation(&scenario, &attestation));
    scenario_log(&scenario, 'x', a_note(&scenario));
    const struct draft drafts[] = {scenario_withdrawal(STATEMENT_TAKEDOWN, &scenario.last_id),
                                   scenario_withdrawal(STATEMENT_VOID, &attestation.lease),
                                   scenario_withdrawal(STATEMENT_RETRACTION, &scenario.run)};
    for (size_t i = 0; i < ARRAY_LEN(drafts); i++) {
        for (const char *actor = "KPcx"; *actor; actor++)
            scenario_refuse(&scenario, *actor, drafts[i], "only the operator");
        scenario_refuse(&scenario, 'O', scenario_withdrawal(drafts[i].kind, &scenario.bundle),
                        "no ");
        scenario_log(&scenario, 'O', drafts[i]);
        scenario_refuse(&scenario, 'O', drafts[i], "already withdrew it: a test");
    }
}

static void a_retracted_run_takes_no_request_or_lease_but_takes_answers_and_notes(void **state) {
    (void)state;
    SCOPED(scenario_close) struct scenario scenario = {0};
    SCOPED(evidence_free) struct evidence evidence = {0};
    struct attestation attestation;
    scenario_open(&scenario, (struct scenario_options){0});
    scenario_play(&scenario, "a:wrong");
    scenario_lease(&scenario, 'c', NULL, &attestation);
    scenario_play(&scenario, "O:retract");
    scenario_refuse(&scenario, 'x', about_run(&scenario, STATEMENT_REQUEST), "retracted the run");
    struct lease lease = {*scenario_key(&scenario, 'b'), scenario.bundle};
    scenario_refuse(&scenario, 'K',
                    (struct draft){.kind = STATEMENT_LEASE,
                                   .subject = scenario.run,
                                   .fields = lease_fields,
                                   .body = &lease},
                    "retracted the run");
    scenario_log(&scenario, 'c', scenario_attestation(&scenario, &attestation));
    scenario_log(&scenario, 'x', a_note(&scenario));
    scenario_evidence(&scenario, &evidence);
    SCOPED(verdict_free) struct verdict verdict = policy_evaluate(&evidence);
    assert_int_equal(verdict.level, LEVEL_REPORTED);
    assert_false(verdict_can_rise(&evidence, &verdict));
    assert_false(demand_needs_follow_up(&evidence, &verdict));
}

static void a_voided_failure_lends_its_seed_to_no_lease(void **state) {
    (void)state;
    SCOPED(scenario_close) struct scenario scenario = {0};
    SCOPED(evidence_free) struct evidence evidence = {0};
    scenario_open(&scenario, (struct scenario_options){0});
    scenario_play(&scenario, "a:wrong");
    scenario_evidence(&scenario, &evidence);
    struct lease lease = {*scenario_key(&scenario, 'b'), scenario.bundle,
                          .replay_seed = BUFFER_ITEMS(struct rerun, &evidence.reruns)->fact.seed};
    struct draft draft = {
        .kind = STATEMENT_LEASE, .subject = scenario.run, .fields = lease_fields, .body = &lease};
    scenario_log(&scenario, 'K', draft);
    scenario_play(&scenario, "a:void");
    scenario_refuse(&scenario, 'K', draft, "replays a seed");
}

static void a_request_is_cancelled_by_its_requester_once(void **state) {
    (void)state;
    SCOPED(scenario_close) struct scenario scenario = {0};
    scenario_open(&scenario, (struct scenario_options){0});
    scenario_play(&scenario, "x:request");
    for (const char *actor = "KPcy"; *actor; actor++)
        scenario_refuse(&scenario, *actor, about_run(&scenario, STATEMENT_CANCELLATION),
                        "has no request");
    scenario_play(&scenario, "x:cancel");
    scenario_refuse(&scenario, 'x', about_run(&scenario, STATEMENT_CANCELLATION), "has no request");
}

static uint64_t requested_at(const struct scenario *scenario) {
    struct run_fact run;
    assert_true(facts_get(&scenario->facts, &run_table, &scenario->run, &run));
    return run.requested_at;
}

static void joining_a_request_does_not_renew_its_allowance(void **state) {
    (void)state;
    SCOPED(scenario_close) struct scenario scenario = {0};
    scenario_open(&scenario, (struct scenario_options){0});
    uint64_t first = scenario.size;
    scenario_play(&scenario, "x:request x:open y:request x:cancel x:request");
    assert_int_equal(requested_at(&scenario), first);
    scenario_play(&scenario, "z:ok y:request");
    assert_int_equal(requested_at(&scenario), scenario.size - 1);
}

static void a_note_is_bounded_in_characters_and_printable(void **state) {
    (void)state;
    struct note_text note = {0};
    struct error err;
    buffer_scoped text = {0};
    for (size_t i = 0; i < NOTE_MAX_CHARACTERS; i++) buffer_append_text(&text, "\xf0\x9f\x90\x8d");
    assert_true(note_text_set(&note, buffer_text(&text), &err));
    assert_string_equal(note.text, buffer_text(&text));
    buffer_append_text(&text, "a");
    assert_false(note_text_set(&note, buffer_text(&text), &err));
    assert_true(note_text_set(&note, "two\n\nparagraphs", &err));
    static const char *const refused[] = {"", " \n", "a\n\x1b[2J", "a\rb", "a\x80", "\xff"};
    for (size_t i = 0; i < ARRAY_LEN(refused); i++)
        assert_false(note_text_set(&note, refused[i], &err));
}

/* A run's excerpt holds only its own operation, so such a receipt would spoil it for good. */
static void a_failed_receipt_must_be_of_its_bundles_operation(void **state) {
    (void)state;
    SCOPED(scenario_close) struct scenario scenario = {0};
    scenario_open(&scenario, (struct scenario_options){0});
    struct check check = {{.harness = "test",
                           .operation = scenario.operation,
                           .device = scenario_device('x'),
                           .correctness = CORRECTNESS_WRONG,
                           .control_caught = true,
                           .failure = {FAILURE_WRONG_OUTPUT, "it failed"}}};
    struct draft draft = {.kind = STATEMENT_CHECK,
                          .subject = scenario.bundle,
                          .fields = check_fields,
                          .body = &check};
    scenario_log(&scenario, 'x', draft);
    check.measurement.operation = scenario.run;
    scenario_refuse(&scenario, 'x', draft, "another operation than the bundle's");
}

TEST_MAIN(TEST(a_failed_receipt_must_be_of_its_bundles_operation),
          TEST(only_the_operator_withdraws_and_only_once),
          TEST(a_retracted_run_takes_no_request_or_lease_but_takes_answers_and_notes),
          TEST(a_voided_failure_lends_its_seed_to_no_lease),
          TEST(a_request_is_cancelled_by_its_requester_once),
          TEST(joining_a_request_does_not_renew_its_allowance),
          TEST(a_note_is_bounded_in_characters_and_printable))
