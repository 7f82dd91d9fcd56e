/* krerun audit: proves a log, and derives every level from it alone. */
#include <inttypes.h>

#include "base/console.h"
#include "client/auditor.h"
#include "client/commands.h"
#include "client/log_walk.h"
#include "client/remote.h"
#include "client/status_view.h"
#include "protocol/checkpoint.h"
#include "protocol/ledger.h"
#include "protocol/log_layout.h"
#include "protocol/status.h"

#define SHOWN_PROBLEMS 20

static bool read_served_levels(const struct cli_call *call, struct auditor *auditor,
                               struct error *err) {
    const struct log_source *source = auditor->source;
    if (cli_value(call, "run") && log_source_is_coordinator(source)) {
        json_auto_t *status = remote_run_status(source->http, cli_value(call, "run"), err);
        if (status)
            auditor->served =
                json_pack("{s:I, s:[O]}", "treeSize", (json_int_t)json_count_at(status, "treeSize"),
                          "runs", status);
        /* If the coordinator denies a run that its log has, the full list will show that. */
        if (status || err->code != ERR_NOT_FOUND) return status != NULL;
    }
    buffer_scoped text = {0};
    if (!log_source_read(source, LOG_LEVELS_PATH, API_ANSWER_LIMIT, &text, err)) {
        if (err->code == ERR_TOO_LARGE)
            print_progress(LOG_LEVELS_PATH
                           " is too large to compare; --run compares one run with a coordinator.");
        return err->code == ERR_NOT_FOUND || err->code == ERR_TOO_LARGE;
    }
    auditor->served_is_complete = true;
    auditor->served = json_parse(text.data, text.size, err);
    return json_is_array(json_at(auditor->served, "runs")) ||
           FAIL(err, ERR_FALSE,
                "Fetch or export the log again, or remove that file to audit without it.",
                LOG_LEVELS_PATH " is not a list of levels");
}

/* The levels are read between two checkpoints. So a log that is growing has every entry that they
 * rest on, and a coordinator cannot pass off the levels of an earlier day. */
static bool read_head_and_levels(const struct cli_call *call, struct auditor *auditor,
                                 struct tree_head *head, struct error *err) {
    struct tree_head before;
    if (!log_read_head(auditor->source, &auditor->log_key, &before, err) ||
        !read_served_levels(call, auditor, err) ||
        !log_read_head(auditor->source, &auditor->log_key, head, err))
        return false;
    if (before.size == 0 || head->size < before.size)
        return FAIL(err, ERR_FALSE, "Do not trust this log.",
                    "the log is empty, or shrank while it was read");
    uint64_t basis = json_count_at(auditor->served, "treeSize");
    return !auditor->served || (basis >= before.size && basis <= head->size) ||
           FAIL(err, ERR_FALSE,
                "The levels are stale or the log is truncated. Fetch or export it again; if it "
                "stays so, do not trust it.",
                "the levels shown rest on %" PRIu64 " entries, and the checkpoint has %" PRIu64,
                basis, head->size);
}

/* A receipt's proof ends with a checkpoint, so either kind of file will do. */
static bool read_earlier_head(const char *path, const struct verifier_key *key,
                              struct tree_head *head, struct error *err) {
    buffer_scoped text = {0};
    struct log_proof proof;
    if (!file_read_text(path, CHECKPOINT_LIMIT, &text, err)) return false;
    bool ok = text_starts_with(buffer_text(&text), LOG_PROOF_HEADER)
                  ? log_proof_open(buffer_text(&text), key, &proof, err)
                  : checkpoint_open(buffer_text(&text), text.size, key, &proof.head, err);
    if (!ok)
        return FAIL(err, ERR_MALFORMED,
                    "--since takes a checkpoint or a .tlog-proof of this same log.", "%s: %s", path,
                    err->message);
    *head = proof.head;
    return true;
}

static json_t *make_report(const struct auditor *auditor, const struct tree_head *head,
                           uint64_t earlier_size) {
    json_t *kinds = json_object();
    for (enum statement_kind kind = 0; kind < STATEMENT_KIND_COUNT; kind++)
        if (auditor->kind_counts[kind])
            json_object_set_new(kinds, statement_kind_name(kind),
                                json_integer((json_int_t)auditor->kind_counts[kind]));
    json_auto_t *levels = status_of_all_runs(&auditor->facts, head->size);
    return json_pack("{s:b, s:s, s:s, s:b, s:I, s:s, s:I, s:o, s:O, s:I, s:I, s:O, s:I, s:O, s:O}",
                     "passed", json_array_size(auditor->wrong_levels) == 0, "log",
                     auditor->log_key.name, "network", digest_text(&auditor->network.id).text,
                     "sandbox", auditor->network.genesis.sandbox, "treeSize",
                     (json_int_t)head->size, "root", digest_text(&head->root).text,
                     "extendsTreeSize", (json_int_t)earlier_size, "statements", kinds, "ignored",
                     auditor->ignored, "valuesRecomputed", (json_int_t)auditor->values_recomputed,
                     "valuesSkipped", (json_int_t)auditor->values_skipped, "wrongValues",
                     auditor->wrong_values, "levelsCompared", (json_int_t)auditor->levels_compared,
                     "wrongLevels", auditor->wrong_levels, "runs", json_at(levels, "runs"));
}

static bool add_run_status(const struct auditor *auditor, const char *name, json_t *report,
                           struct error *err) {
    struct digest run;
    SCOPED(evidence_free) struct evidence evidence = {0};
    if (!ledger_find_run(&auditor->facts, name, &run, err) ||
        !evidence_gather(&auditor->facts, &run, &evidence))
        return false;
    SCOPED(verdict_free) struct verdict verdict = policy_evaluate(&evidence);
    json_object_set_new(
        report, "run",
        status_of_run(&auditor->facts, &evidence, &verdict, json_count_at(report, "treeSize")));
    return true;
}

static void print_problems(const char *heading, const json_t *problems) {
    size_t count = json_array_size(problems);
    if (count) print_line("%s: %zu", heading, count);
    for (size_t i = 0; i < count && i < SHOWN_PROBLEMS; i++) {
        const json_t *item = json_array_get(problems, i);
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

static void print_report(const struct auditor *auditor, const json_t *report) {
    uint64_t size = json_count_at(report, "treeSize");
    uint64_t attestations = auditor->kind_counts[STATEMENT_ATTESTATION];
    print_line("The log %s is sound: its checkpoint signs these %" PRIu64 " entries.",
               auditor->log_key.name, size);
    if (json_count_at(report, "extendsTreeSize"))
        print_line("It has only grown since the checkpoint of %" PRIu64 " entries.",
                   json_count_at(report, "extendsTreeSize"));
    if (auditor->network.genesis.sandbox)
        print_line("It is a sandbox: simulated devices count, so its levels prove nothing.");
    print_line("%" PRIu64 " statements are rightly signed and keep the rules; %" PRIu64
               " of %" PRIu64 " leases have an attestation.",
               size - json_array_size(auditor->ignored), attestations,
               auditor->kind_counts[STATEMENT_LEASE]);
    print_problems("Statements that break a rule, and are not counted", auditor->ignored);
    if (auditor->deep)
        print_line("%" PRIu64 " signed output values were recomputed on the CPU.",
                   auditor->values_recomputed);
    if (auditor->values_skipped)
        print_line("%" PRIu64
                   " were not: their operation is unknown here, or their cases are too large.",
                   auditor->values_skipped);
    print_problems("Results that sign a wrong output value", auditor->wrong_values);
    print_problems("Levels that the log does not support", auditor->wrong_levels);
    size_t runs = json_array_size(json_at(report, "runs"));
    if (!auditor->served)
        print_line("Derived the levels of %zu run%s. They were not compared with any that the "
                   "coordinator shows.",
                   runs, text_plural(runs));
    else if (json_is_true(json_at(report, "passed")))
        print_line("Derived the levels of %zu run%s. The %" PRIu64
                   " that the coordinator shows agree%s.",
                   runs, text_plural(runs), auditor->levels_compared,
                   auditor->levels_compared == 1 ? "s" : "");
    if (!json_at(report, "run")) {
        print_run_list(report);
        return;
    }
    print_line("%s", "");
    print_run_status(json_at(report, "run"));
}

/* With --json, a program that reads only stdout learns of a broken log too. */
static bool report_broken(const struct cli_call *call, const struct error *err) {
    json_auto_t *report =
        json_pack("{s:b, s:o}", "passed", false, "fault", json_printable(err->message));
    if (err->code == ERR_FALSE && cli_flag(call, "json")) print_json(report);
    return false;
}

static bool run_audit(const struct cli_call *call, struct error *err) {
    SCOPED(log_source_close) struct log_source source = {0};
    SCOPED(auditor_free)
    struct auditor auditor = {.source = &source, .deep = cli_flag(call, "deep")};
    struct tree_head head;
    struct tree_head earlier = {0};
    struct label prefix;
    const char *run = cli_value(call, "run");
    if (!verifier_key_from_argument(cli_value(call, "log-key"), &auditor.log_key, err) ||
        (run && !run_name_parse(run, &prefix, err)) ||
        (cli_value(call, "since") &&
         !read_earlier_head(cli_value(call, "since"), &auditor.log_key, &earlier, err)) ||
        !log_source_open(&source, call->operands[0], err))
        return false;
    auditor_begin(&auditor);
    if (!read_head_and_levels(call, &auditor, &head, err) ||
        !log_walk(&source, &head, (struct log_visitor){auditor_visit, &auditor}, err) ||
        !log_check_extends(&source, &earlier, &head, err))
        return report_broken(call, err);

    json_auto_t *report = make_report(&auditor, &head, earlier.size);
    bool levels_agree = json_array_size(auditor.wrong_levels) == 0;
    if (run && !add_run_status(&auditor, run, report, err) && levels_agree) return false;
    if (cli_flag(call, "json"))
        print_json(report);
    else
        print_report(&auditor, report);
    return levels_agree ||
           FAIL(err, ERR_FALSE, "Believe the levels derived here, and tell the operator.",
                "the coordinator shows levels that its log does not support");
}

const struct cli_command audit_command = {
    .name = "audit",
    .operands = {"URL|DIR"},
    .summary = "Prove a log, and recompute every run's level from it alone",
    .details =
        "Needs no GPU, and for a folder no network. Exits with 1 if the log is broken, or if the\n"
        "coordinator shows a level that the log does not support.",
    .options = {{.name = "log-key",
                 .placeholder = "VKEY",
                 .help = "the log's public key, or a file that holds it",
                 .required = true},
                {.name = "run",
                 .placeholder = "RUN",
                 .help = "also show this run's status, as the log gives it"},
                {.name = "since",
                 .placeholder = "FILE",
                 .help = "prove that the log only grew since this checkpoint or receipt"},
                {.name = "deep",
                 .help = "recompute on the CPU the output values that results sign"},
                OPTION_JSON},
    .run = run_audit,
};
