#include "client/auditor.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "client/entry_batches.h"
#include "kernels/builtin.h"
#include "kernels/element.h"
#include "protocol/ledger.h"
#include "protocol/log_layout.h"
#include "protocol/status.h"

/* Input elements for one statement: enough for every published suite, and a few seconds' work. */
#define DEEPEST_EFFORT (UINT64_C(1) << 29)
#define DISTRUST "Do not trust this log."

void auditor_free(struct auditor *auditor) {
    fact_memo_free(&auditor->memo);
    json_decref(auditor->served);
    json_decref(auditor->levels);
    json_decref(auditor->ignored);
    json_decref(auditor->wrong_values);
    json_decref(auditor->wrong_levels);
}

static bool accept_genesis(struct auditor *auditor, const struct statement *statement,
                           struct error *err) {
    if (!ledger_apply(&auditor->facts, statement, 0, err)) return false;
    facts_get(&auditor->facts, &network_table, NULL, &auditor->network);
    return verifier_key_equal(&auditor->network.genesis.log_key, &auditor->log_key) ||
           FAIL(err, ERR_FALSE, DISTRUST,
                "it names another log key than the one that signs the checkpoint");
}

/* The log names a manifest by digest, so one that is missing or altered breaks the log itself. */
static bool fetch_manifest(const struct auditor *auditor, const struct digest *digest,
                           struct buffer *manifest, struct error *err) {
    struct label path = log_bundle_path(digest);
    if (!log_source_need(auditor->source, path.text, BUNDLE_MANIFEST_LIMIT, manifest, err))
        return false;
    struct digest actual = digest_of(manifest->data, manifest->size);
    return digest_equal(&actual, digest) ||
           FAIL(err, ERR_FALSE, "Fetch or export the log again; if it stays so, do not trust it.",
                "%s is not the manifest that the log names", path.text);
}

static bool admission_holds(const struct auditor *auditor, const struct statement *statement,
                            const struct buffer *manifest, struct error *problem) {
    struct admission signed_facts;
    struct admission actual;
    SCOPED(bundle_free)
    struct bundle *bundle = bundle_from_blob(manifest, &statement->subject, problem);
    return bundle &&
           statement_read(statement, STATEMENT_ADMISSION, admission_fields, &signed_facts,
                          problem) &&
           ledger_describe_bundle(&auditor->facts, bundle, &actual, problem) &&
           (memcmp(&signed_facts, &actual, sizeof actual) == 0 ||
            FAIL(problem, ERR_FALSE, NULL, "it does not describe the bundle's manifest"));
}

static int compare_indices(const void *a, const void *b) {
    uint64_t left = ((const struct expectation *)a)->index;
    uint64_t right = ((const struct expectation *)b)->index;
    return (left > right) - (left < right);
}

static bool case_witnesses_hold(struct auditor *auditor, const struct known_operation *known,
                                const struct case_result *result, const struct launch_id *id,
                                uint64_t *effort_left, struct error *fault) {
    const struct tensor *output = operation_output(known);
    uint64_t elements;
    if (!operation_check_case(&known->operation, &result->axes, fault) ||
        !tensor_elements(output, &result->axes, &elements, fault))
        return false;
    struct problem problem = operation_problem(known, &result->axes, id);
    struct reference_cost cost = known->builtin->reference->cost(&problem);
    uint64_t effort = cost.per_call + WITNESS_COUNT * cost.per_element;
    if (effort > *effort_left) {
        auditor->values_skipped += WITNESS_COUNT;
        return true;
    }
    *effort_left -= effort;
    struct expectation expected[WITNESS_COUNT] = {{0}};
    for (size_t i = 0; i < WITNESS_COUNT; i++)
        expected[i].index = witness_position(id, i, elements);
    qsort(expected, WITNESS_COUNT, sizeof *expected, compare_indices);
    known->builtin->reference->compute(&problem, expected, WITNESS_COUNT);
    for (size_t i = 0; i < WITNESS_COUNT; i++, auditor->values_recomputed++) {
        const struct expectation *right = expected;
        while (right + 1 < expected + WITNESS_COUNT &&
               right->index != witness_position(id, i, elements))
            right++;
        uint64_t bits = 0;
        if (!element_from_hex(output->dtype, result->witnesses[i], &bits) ||
            !element_matches(element_value(output->dtype, &bits), right))
            return FAIL(fault, ERR_FALSE, NULL,
                        "for %s it signs %s[%" PRIu64 "] as 0x%s, and the CPU gives %s",
                        axes_text(&result->axes).text, output->name, right->index,
                        result->witnesses[i], expectation_text(right).text);
    }
    return true;
}

static bool witnesses_hold(struct auditor *auditor, const struct measurement *measurement,
                           struct error *fault) {
    SCOPED(known_operation_free) struct known_operation known = {0};
    uint64_t effort_left = DEEPEST_EFFORT;
    if (!operation_by_digest(&measurement->operation, &known)) {
        auditor->values_skipped += WITNESS_COUNT * measurement->case_count;
        return true;
    }
    for (size_t i = 0; i < measurement->case_count; i++) {
        struct launch_id id =
            witness_launch(&measurement->seed, i, measurement->cases[i].samples.count);
        if (!case_witnesses_hold(auditor, &known, &measurement->cases[i], &id, &effort_left, fault))
            return false;
    }
    return true;
}

static void recompute_witnesses(struct auditor *auditor, const struct statement *statement,
                                uint64_t index) {
    struct measurement measurement;
    struct error problem;
    json_t *signed_measurement = json_object_get(statement->body, "measurement");
    if (!signed_measurement ||
        (record_read(signed_measurement, measurement_fields, &measurement, &problem) &&
         witnesses_hold(auditor, &measurement, &problem)))
        return;
    json_array_append_new(auditor->wrong_values,
                          json_pack("{s:I, s:s, s:o}", "entry", (json_int_t)index, "signer",
                                    public_key_text(&statement->signer).text, "problem",
                                    json_printable(problem.message)));
}

static void note_wrong_level(struct auditor *auditor, const char *run, const char *served,
                             const char *derived) {
    char problem[256];
    TEXT_FORMAT(problem, "the coordinator shows it as %s, and the log makes it %s", served,
                derived);
    json_array_append_new(auditor->wrong_levels, json_pack("{s:o, s:o}", "run", json_printable(run),
                                                           "problem", json_printable(problem)));
}

const json_t *auditor_levels(struct auditor *auditor, uint64_t tree_size) {
    if (json_count_at(auditor->levels, "treeSize") != tree_size) {
        json_decref(auditor->levels);
        auditor->levels = status_of_all_runs(&auditor->facts, tree_size);
    }
    return auditor->levels;
}

static void compare_levels(struct auditor *auditor, uint64_t tree_size) {
    const json_t *derived = auditor_levels(auditor, tree_size);
    json_auto_t *unmatched = json_object();
    size_t i;
    json_t *run;
    json_array_foreach (json_at(derived, "runs"), i, run)
        json_object_set(unmatched, json_text_at(run, "run"), run);
    json_array_foreach (json_at(auditor->served, "runs"), i, run) {
        const char *id = json_text_at(run, "run");
        const json_t *ours = json_object_get(unmatched, id);
        if (!ours || !text_equal(status_standing(run).text, status_standing(ours).text))
            note_wrong_level(auditor, id, status_standing(run).text,
                             ours ? status_standing(ours).text : "no run at all");
        json_object_del(unmatched, id);
        auditor->levels_compared++;
    }
    const char *id;
    json_object_foreach (unmatched, id, run)
        if (auditor->served_is_complete)
            note_wrong_level(auditor, id, "absent", status_standing(run).text);
}

/* False only if the log itself is at fault. A statement's own fault is left in `problem`. */
static bool examine(struct auditor *auditor, const struct statement *statement, uint64_t index,
                    struct error *problem, struct error *err) {
    if (statement->kind == STATEMENT_ADMISSION &&
        public_key_equal(&statement->signer, &auditor->network.genesis.coordinator)) {
        buffer_scoped manifest = {0};
        if (!fetch_manifest(auditor, &statement->subject, &manifest, err)) return false;
        if (!admission_holds(auditor, statement, &manifest, problem)) return true;
    }
    if (index == 0 ? !accept_genesis(auditor, statement, problem)
                   : !ledger_apply(&auditor->facts, statement, index, problem))
        return true;
    problem->code = ERR_NONE;
    auditor->kind_counts[statement->kind]++;
    if (auditor->deep) recompute_witnesses(auditor, statement, index);
    return true;
}

static void compare_levels_if_due(struct auditor *auditor, uint64_t tree_size) {
    if (auditor->served && json_count_at(auditor->served, "treeSize") == tree_size)
        compare_levels(auditor, tree_size);
}

static bool replay_entry(void *context, struct opened_entry *entry, struct error *err) {
    struct auditor *auditor = context;
    struct error *problem = &entry->problem;
    if (!problem->code && !examine(auditor, &entry->statement, entry->index, problem, err))
        return false;
    if (problem->code && entry->index == 0)
        return FAIL(err, ERR_FALSE, "Do not trust this log, unless a newer krerun can read it.",
                    "entry 0 does not found a network: %s", problem->message);
    if (problem->code)
        json_array_append_new(auditor->ignored,
                              json_pack("{s:I, s:o}", "entry", (json_int_t)entry->index, "problem",
                                        json_printable(problem->message)));
    compare_levels_if_due(auditor, entry->index + 1);
    return true;
}

json_t *auditor_findings(const struct auditor *auditor) {
    json_t *kinds = json_object();
    for (enum statement_kind kind = 0; kind < STATEMENT_KIND_COUNT; kind++)
        if (auditor->kind_counts[kind])
            json_object_set_new(kinds, statement_kind_name(kind),
                                json_integer((json_int_t)auditor->kind_counts[kind]));
    return json_pack("{s:o, s:O, s:b, s:I, s:I, s:O}", "statements", kinds, "ignored",
                     auditor->ignored, "deep", auditor->deep, "valuesRecomputed",
                     (json_int_t)auditor->values_recomputed, "valuesSkipped",
                     (json_int_t)auditor->values_skipped, "wrongValues", auditor->wrong_values);
}

bool auditor_replay(struct auditor *auditor, struct log_tree *tree, uint64_t first,
                    const json_t *findings, struct error *err) {
    auditor->facts.memo = &auditor->memo;
    auditor->ignored = json_array();
    auditor->wrong_values = json_array();
    auditor->wrong_levels = json_array();
    for (enum statement_kind kind = 0; kind < STATEMENT_KIND_COUNT; kind++)
        auditor->kind_counts[kind] =
            json_count_at(json_at(findings, "statements"), statement_kind_name(kind));
    json_array_extend(auditor->ignored, json_at(findings, "ignored"));
    if (auditor->deep) {
        json_array_extend(auditor->wrong_values, json_at(findings, "wrongValues"));
        auditor->values_recomputed = json_count_at(findings, "valuesRecomputed");
        auditor->values_skipped = json_count_at(findings, "valuesSkipped");
    }
    facts_get(&auditor->facts, &network_table, NULL, &auditor->network);
    compare_levels_if_due(auditor, first);
    return entries_open_all(tree, first, replay_entry, auditor, err);
}
