#include "client/audit_report.h"

#include <inttypes.h>

#include "base/console.h"
#include "client/status_view.h"

#define SHOWN_PROBLEMS 20
#define IGNORED_HEADING "Statements that break a rule, and are not counted"
#define WRONG_VALUES_HEADING "Results that sign a wrong output value"
#define WRONG_LEVELS_HEADING "Levels that the log does not support"

/* The first `known` have been shown before. */
static void print_problems(const char *heading, const json_t *problems, size_t known) {
    size_t count = json_array_size(problems) - min_u64(known, json_array_size(problems));
    if (count) print_line("%s: %zu", heading, count);
    for (size_t i = 0; i < count && i < SHOWN_PROBLEMS; i++) {
        const json_t *item = json_array_get(problems, known + i);
        if (json_at(item, "run"))
            print_line("  run %.19s: %s", json_text_at(item, "run"), json_text_at(item, "problem"));
        else
            print_line("  entry %" PRIu64 "%s%.12s: %s", json_count_at(item, "entry"),
                       json_at(item, "signer") ? ", key " : "", json_text_at(item, "signer"),
                       json_text_at(item, "problem"));
    }
    if (count > SHOWN_PROBLEMS)
        print_line("  and %zu more, which --json lists", count - SHOWN_PROBLEMS);
}

void print_audit_report(const json_t *report) {
    uint64_t size = json_count_at(report, "treeSize");
    uint64_t attestations = json_count_at(report, "statements.attestation");
    print_line("The log %s is sound: its checkpoint signs these %" PRIu64 " entries.",
               json_text_at(report, "log"), size);
    if (json_count_at(report, "extendsTreeSize"))
        print_line("It has only grown since the checkpoint of %" PRIu64 " entries.",
                   json_count_at(report, "extendsTreeSize"));
    if (json_count_at(report, "entriesRead") < size)
        print_line("The first %" PRIu64
                   " were proved by an earlier audit, and not read again; --from-start reads them.",
                   size - json_count_at(report, "entriesRead"));
    if (json_is_true(json_at(report, "sandbox")))
        print_line("It is a sandbox: simulated devices count, so its levels prove nothing.");
    print_line("%" PRIu64 " statements are rightly signed and keep the rules; %" PRIu64
               " of %" PRIu64 " leases have an attestation.",
               size - json_array_size(json_at(report, "ignored")), attestations,
               json_count_at(report, "statements.lease"));
    print_problems(IGNORED_HEADING, json_at(report, "ignored"), 0);
    if (json_is_true(json_at(report, "deep")))
        print_line("%" PRIu64 " signed output values were recomputed on the CPU.",
                   json_count_at(report, "valuesRecomputed"));
    if (json_count_at(report, "valuesSkipped"))
        print_line("%" PRIu64
                   " were not: their operation is unknown here, or their cases are too large.",
                   json_count_at(report, "valuesSkipped"));
    print_problems(WRONG_VALUES_HEADING, json_at(report, "wrongValues"), 0);
    print_problems(WRONG_LEVELS_HEADING, json_at(report, "wrongLevels"), 0);
    size_t runs = json_array_size(json_at(report, "runs"));
    if (!json_is_true(json_at(report, "levelsServed")))
        print_line("Derived the levels of %zu run%s. They were not compared with any that the "
                   "coordinator shows.",
                   runs, text_plural(runs));
    else if (json_is_true(json_at(report, "passed")))
        print_line("Derived the levels of %zu run%s. The %" PRIu64
                   " that the coordinator shows agree%s.",
                   runs, text_plural(runs), json_count_at(report, "levelsCompared"),
                   json_count_at(report, "levelsCompared") == 1 ? "s" : "");
    if (!json_at(report, "run")) {
        print_run_list(report);
        return;
    }
    print_line("%s", "");
    print_run_status(json_at(report, "run"));
}

void print_audit_news(const json_t *earlier, const json_t *report) {
    uint64_t size = json_count_at(report, "treeSize");
    uint64_t growth = size - json_count_at(earlier, "treeSize");
    if (growth)
        print_line("The log grew by %" PRIu64 " to %" PRIu64 " entries, and is sound.", growth,
                   size);
    print_problems(IGNORED_HEADING, json_at(report, "ignored"),
                   json_array_size(json_at(earlier, "ignored")));
    print_problems(WRONG_VALUES_HEADING, json_at(report, "wrongValues"),
                   json_array_size(json_at(earlier, "wrongValues")));
    print_problems(WRONG_LEVELS_HEADING, json_at(report, "wrongLevels"), 0);
    json_auto_t *changed = json_pack("{s:[]}", "runs");
    size_t i;
    json_t *run;
    json_array_foreach (json_at(report, "runs"), i, run)
        if (!json_equal(run, json_array_get(json_at(earlier, "runs"), i)))
            json_array_append(json_at(changed, "runs"), run);
    print_run_list(changed);
}
