#include "coordinator/imports.h"

#include <string.h>

#include "coordinator/store/index.h"
#include "coordinator/workload.h"
#include "protocol/canonical.h"
#include "protocol/ledger.h"
#include "protocol/policy.h"
#include "protocol/run_name.h"

#define RUNS_PER_PAGE 100

bool imports_find_run(struct journal *journal, const char *name, struct digest *run,
                      struct error *err) {
    struct label parsed;
    buffer_scoped matches = {0};
    if (!run_name_parse(name, &parsed, err)) return false;
    if (run_name_is_index_id(parsed.text)) run_list_named(&journal->facts, &parsed, &matches);
    store_list_runs_named(journal->store, &parsed, &matches);
    return run_choose(&matches, &parsed, run, err);
}

json_t *imports_need_listing(struct journal *journal, const struct digest *run, struct error *err) {
    json_auto_t *listing = store_find_listing(journal->store, run);
    if (json_object_get(listing, "run"))
        return listing_assemble(listing, store_find_listing, journal->store);
    error_set(err, ERR_NOT_FOUND, "Name a run from `krerun search`.", "run %s is not imported",
              digest_short(run).text);
    return NULL;
}

bool imports_preview(struct journal *journal, const struct digest *run, struct evidence *evidence,
                     struct error *err) {
    struct imported imported;
    json_auto_t *body = imports_need_listing(journal, run, err);
    if (!body || !record_read(body, imported_fields, &imported, err) ||
        !imported_read(&imported, &evidence->run.claim, &evidence->run.imported, err))
        return false;
    ledger_add_listed_work(&journal->facts, &imported, &evidence->run);
    return evidence_complete(&journal->facts, evidence) ||
           FAIL(err, ERR_ENVIRONMENT, "Tell the operator.", "the log has no policy tables");
}

bool imports_enter(struct journal *journal, const struct digest *run, struct error *err) {
    json_auto_t *body = imports_need_listing(journal, run, err);
    if (!body) return true;
    struct run_fact logged;
    struct digest listing = canonical_digest(body);
    facts_get(&journal->facts, &run_table, run, &logged);
    if (digest_equal(&logged.imported.listing, &listing)) return true;
    struct imported imported;
    SCOPED(statement_free) struct statement statement = {0};
    struct draft draft = {
        .kind = STATEMENT_IMPORT, .subject = *run, .fields = imported_fields, .body = &imported};
    uint64_t index;
    return (record_read(body, imported_fields, &imported, err) &&
            journal_sign_and_append(journal, draft, journal->coordinator_key, &statement, &index,
                                    err)) ||
           FAIL_WITHIN(err, "the imported run %s", digest_short(run).text);
}

/* It reads two of the listings that imports_need_listing would. */
static json_t *describe_workload(struct journal *journal, const struct run_fact *run) {
    struct digest digest;
    if (!run_is_imported(run)) return NULL;
    json_auto_t *listing = store_find_listing(journal->store, &run->claim.run);
    if (!digest_parse(json_text_at(listing, "run.spec.workloadDigest"), &digest)) return NULL;
    json_auto_t *workload = store_find_listing(journal->store, &digest);
    return workload_describe(json_at(workload, "manifest"), run->imported.method);
}

json_t *imports_describe_briefly(struct journal *journal, const struct digest *id) {
    SCOPED(evidence_free) struct evidence evidence = {0};
    struct error ignored;
    if (!evidence_gather(&journal->facts, id, &evidence) &&
        !imports_preview(journal, id, &evidence, &ignored))
        return NULL;
    SCOPED(verdict_free) struct verdict verdict = policy_evaluate(&evidence);
    const struct run_fact *run = &evidence.run;
    uint64_t floor_ns = judge_claim_floor(&evidence).ns;
    const char *facets[FACET_COUNT];
    levels_name_facets(run, facets);
    json_int_t answers = 0;
    FOR_EACH_ITEM (struct rerun, rerun, &evidence.reruns) answers += rerun->fact.answered_at != 0;
    return json_pack(
        "{s:s, s:I, s:s, s:s, s:s, s:b, s:b, s:b, s:o*, s:s, s:o*, s:s, s:b, s:b, s:s*, s:o*}",
        "operation", facets[FACET_OPERATION], "attestations", answers, "run", digest_text(id).text,
        "title", run->claim.title, "level", level_names[verdict.level], "disputed",
        verdict.disputed, "retracted", run->retracted.entry != 0, "implausible",
        verdict.implausible, "floorNs", floor_ns ? json_integer((json_int_t)floor_ns) : NULL,
        "hardware", run->claim.hardware.product, "latencyNs",
        run->claim.ns ? json_integer((json_int_t)run->claim.ns) : NULL, "source",
        run_is_imported(run) ? run->imported.origin.source.name : facets[FACET_SOURCE],
        "retractedByIndex", run->imported.origin.retracted, "canBind",
        run_is_imported(run) && !run->imported.obstacle && !run->retracted.entry,
        "cannotRerunBecause", judge_why_no_rerun(&evidence), "workload",
        describe_workload(journal, run));
}

json_t *imports_search(struct journal *journal, const char *words, const struct digest *after) {
    buffer_scoped matches = {0};
    store_search_runs(journal->store, words, &matches);
    json_t *runs = json_array();
    json_t *page = json_pack("{s:I, s:o}", "total",
                             (json_int_t)BUFFER_COUNT(struct digest, &matches), "runs", runs);
    FOR_EACH_ITEM (struct digest, run, &matches) {
        if (memcmp(run, after, sizeof *run) <= 0) continue;
        if (json_array_size(runs) == RUNS_PER_PAGE) {
            json_object_set_new(page, "next", json_string(digest_text(run - 1).text));
            break;
        }
        json_array_append_new(runs, imports_describe_briefly(journal, run));
    }
    return page;
}
