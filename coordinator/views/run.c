/* A run's status, and in full also its manifests, its receipt and the cases of some reruns. */
#include "coordinator/imports.h"
#include "coordinator/scheduling/outlook.h"
#include "coordinator/views/views.h"
#include "coordinator/workload.h"
#include "protocol/pair_status.h"
#include "protocol/status.h"
#include "protocol/status_text.h"

#define RERUNS_IN_FULL 4

/* With `?against=`, that comparison alone, whether or not it is among those that a status shows. */
static bool choose_pair(const struct exchange *exchange, struct journal *journal,
                        const struct digest *run, json_t *status, struct error *err) {
    const char *name = exchange_parameter(exchange, "against");
    struct digest against;
    if (!name) return true;
    if (!imports_find_run(journal, name, &against, err)) return false;
    struct digest id = fact_topic(run, &against);
    json_object_set_new(status, "comparisons",
                        json_pack("[o*]", status_of_pair(&journal->facts, run, &id)));
    return true;
}

static void add_pair_queues(struct coordinator *coordinator, const struct digest *run,
                            json_t *comparisons) {
    size_t i;
    json_t *item;
    json_array_foreach (comparisons, i, item) {
        SCOPED(pair_evidence_free) struct pair_evidence pair = {0};
        struct digest against = {0};
        digest_parse(json_text_at(item, "against"), &against);
        struct digest id = fact_topic(run, &against);
        if (pair_evidence_gather(&coordinator->journal.facts, &id, &pair))
            json_object_set_new(item, "queue", outlook_of_pair(coordinator, &pair));
    }
}

static json_t *manifests_of(struct journal *journal, const struct run_fact *run) {
    static const char *const names[] = {"run", "implementation", "workload", "protocol",
                                        "environment"};
    SCOPED(statement_free) struct statement claim = {0};
    struct error ignored;
    /* After a catch-up, the log may have an imported run that the catalog lacks. */
    json_auto_t *listing = imports_need_listing(journal, &run->claim.run, &ignored);
    if (!listing && run->claimed_at) view_open_entry(journal, run->claimed_at, &claim);
    json_t *manifests = json_object();
    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        json_object_set(manifests, names[i],
                        json_object_get(listing ? listing : claim.body, names[i]));
    return manifests;
}

/* `holder` names the entry of an attestation or of a receipt. */
static void add_cases(struct journal *journal, json_t *holder) {
    static const char *const kept[] = {"axes", "medianNs", "lowNs", "highNs", "maxError"};
    SCOPED(statement_free) struct statement measured = {0};
    view_open_entry(journal, json_count_at(holder, "entry"), &measured);
    json_t *cases = json_array();
    size_t i;
    json_t *item;
    json_array_foreach (json_at(measured.body, "measurement.cases"), i, item) {
        json_t *brief = json_object();
        for (size_t j = 0; j < ARRAY_LEN(kept); j++)
            json_object_set(brief, kept[j], json_object_get(item, kept[j]));
        json_array_append_new(cases, brief);
    }
    json_object_set_new(holder, "cases", cases);
}

/* Those that count come first, so that strangers cannot push them out of sight. */
static void add_cases_of_some(struct journal *journal, json_t *status) {
    const json_t *reruns = json_at(status, "reruns");
    size_t room = RERUNS_IN_FULL;
    for (int counts = 1; counts >= 0; counts--)
        for (size_t i = json_array_size(reruns); room && i-- > 0;) {
            json_t *rerun = json_array_get(reruns, i);
            if (flag_at(rerun, "counts") != counts || !json_at(rerun, "caseMediansNs") ||
                !json_equal(json_at(rerun, "bundle"), json_at(status, "claim.bundle")))
                continue;
            add_cases(journal, rerun);
            room--;
        }
}

/* A publisher can edit a claim, so the receipt that it names may be of another bundle or time. */
static json_t *find_receipt(struct journal *journal, const struct run_fact *run,
                            const json_t *manifests) {
    SCOPED(statement_free) struct statement statement = {0};
    struct check_fact check;
    struct digest id;
    if (run_is_imported(run) ||
        !digest_parse(json_text_at(manifests, "run.spec.evidence.rawSamples.digest"), &id) ||
        !facts_get(&journal->facts, &check_table, &id, &check) || !check.ns ||
        check.ns != run->claim.ns)
        return NULL;
    view_open_entry(journal, check.entry, &statement);
    if (!digest_equal(&statement.subject, &run->claim.bundle)) return NULL;
    json_t *receipt = json_pack("{s:I}", "entry", (json_int_t)check.entry);
    add_cases(journal, receipt);
    return receipt;
}

static void add_details(struct journal *journal, const struct run_fact *run, json_t *status) {
    json_t *manifests = manifests_of(journal, run);
    json_t *workload = workload_describe(json_at(manifests, "workload"), run->imported.method);
    json_t *receipt = find_receipt(journal, run, manifests);
    json_object_update_new(status, json_pack("{s:o*, s:o*, s:o}", "workload", workload, "receipt",
                                             receipt, "manifests", manifests));
    add_cases_of_some(journal, status);
}

json_t *view_run(struct exchange *exchange, bool in_full, struct error *err) {
    struct journal *journal = exchange_begin(exchange, ACCESS_READ);
    SCOPED(evidence_free) struct evidence evidence = {0};
    struct digest run;
    if (!imports_find_run(journal, exchange->rest, &run, err) ||
        !(evidence_gather(&journal->facts, &run, &evidence) ||
          imports_preview(journal, &run, &evidence, err)))
        return view_end(journal, NULL, err);
    SCOPED(verdict_free) struct verdict verdict = policy_evaluate(&evidence);
    json_auto_t *status =
        status_of_run(&journal->facts, &evidence, &verdict, journal->head.tree.size);
    json_object_set_new(status, "queue", outlook_of_run(exchange->context, &evidence, &verdict));
    if (!choose_pair(exchange, journal, &run, status, err)) return view_end(journal, NULL, err);
    add_pair_queues(exchange->context, &run, json_at(status, "comparisons"));
    size_t i;
    json_t *note;
    json_array_foreach (json_at(status, "notes"), i, note)
        view_add_note_content(journal, json_count_at(note, "entry"), note);
    if (in_full) add_details(journal, &evidence.run, status);
    return view_end(journal, json_incref(status), err);
}
