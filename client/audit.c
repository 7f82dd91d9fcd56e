/* krerun audit: proves a log, and derives every level from it alone. */
#include <inttypes.h>

#include "base/clock.h"
#include "base/console.h"
#include "base/stop.h"
#include "client/audit_memory.h"
#include "client/audit_report.h"
#include "client/auditor.h"
#include "client/commands.h"
#include "client/excerpt.h"
#include "client/remote.h"
#include "protocol/log_layout.h"
#include "protocol/run_name.h"
#include "protocol/status.h"

#define DEFAULT_FOLLOW_SECONDS 10
#define LONGEST_FOLLOW_SECONDS 86400
/* A file can be missing or mismatched for a moment, while a proxy or a mirror is updated. */
#define ROUNDS_FOR_DAMAGE_TO_PASS 6

struct audit {
    const struct cli_call *call;
    struct log_source source;
    struct audit_memory memory;
    struct tree_head since;
    uint64_t follow_seconds;
    bool failure_is_final;    /* so that looking again cannot help */
    json_t *report, *excerpt; /* of the latest round that proved the log */
};

static void audit_free(struct audit *audit) {
    log_source_close(&audit->source);
    audit_memory_close(&audit->memory);
    json_decref(audit->report);
    json_decref(audit->excerpt);
}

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
                                 struct buffer *checkpoint, struct tree_head *head,
                                 struct error *err) {
    struct tree_head before;
    if (!log_read_head(auditor->source, &auditor->log_key, checkpoint, &before, err) ||
        !read_served_levels(call, auditor, err) ||
        !log_read_head(auditor->source, &auditor->log_key, checkpoint, head, err))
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
    if (!file_read_trimmed(path, CHECKPOINT_LIMIT, &text, err)) return false;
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

static bool check_history(struct audit *audit, struct log_tree *tree,
                          const struct buffer *checkpoint, struct error *err) {
    bool extends_since = log_check_extends(tree, &audit->since, err);
    if (extends_since && log_check_extends(tree, &audit->memory.head, err)) return true;
    audit->failure_is_final = !tree->failure.code;
    if (extends_since && audit->failure_is_final)
        audit_memory_save_conflict(&audit->memory, checkpoint, err);
    return false;
}

/* Levels from before the remembered checkpoint would never be compared with anything. */
static bool check_levels_are_current(const struct auditor *auditor,
                                     const struct tree_head *remembered, struct error *err) {
    uint64_t basis = json_count_at(auditor->served, "treeSize");
    return !auditor->served || basis >= remembered->size ||
           FAIL(err, ERR_FALSE,
                "The levels are stale. Audit again; if it stays so, do not trust them.",
                "the levels shown rest on %" PRIu64 " entries, and an earlier audit saw %" PRIu64,
                basis, remembered->size);
}

static json_t *make_report(const struct audit *audit, struct auditor *auditor,
                           const struct tree_head *head, uint64_t first) {
    const json_t *levels = auditor_levels(auditor, head->size);
    json_t *report = json_pack(
        "{s:b, s:s, s:s, s:b, s:I, s:s, s:I, s:I}", "passed",
        json_array_size(auditor->wrong_levels) == 0, "log", auditor->log_key.name, "network",
        digest_text(&auditor->network.id).text, "sandbox", auditor->network.genesis.sandbox,
        "treeSize", (json_int_t)head->size, "root", digest_text(&head->root).text,
        "extendsTreeSize", (json_int_t)max_u64(audit->since.size, audit->memory.head.size),
        "entriesRead", (json_int_t)(head->size - first));
    json_object_update_new(report, auditor_findings(auditor));
    json_object_update_new(
        report, json_pack("{s:b, s:I, s:O, s:O}", "levelsServed", auditor->served != NULL,
                          "levelsCompared", (json_int_t)auditor->levels_compared, "wrongLevels",
                          auditor->wrong_levels, "runs", json_at(levels, "runs")));
    return report;
}

/* For --run and --export. */
static bool add_run(struct audit *audit, const struct fact_storage *facts, struct log_tree *tree,
                    const struct buffer *checkpoint, json_t *report, struct error *err) {
    struct digest run;
    if (!run_find(facts, cli_value(audit->call, "run"), &run, err))
        return !json_is_true(json_at(report, "passed")); /* then the wrong level is the news */
    json_object_set_new(report, "run", status_of_run_named(facts, &run, tree->head.size));
    if (!cli_value(audit->call, "export")) return true;
    audit->excerpt = excerpt_make(facts, &run, tree, checkpoint, err);
    /* Whoever is sent a file that does not verify would blame its sender. */
    json_auto_t *checked =
        audit->excerpt ? excerpt_check(audit->excerpt, &audit->memory.log_key, err) : NULL;
    return checked || FAIL_WITHIN(err, "the run was not exported");
}

/* Needs a transaction of the memory. */
static json_t *prove_log(struct audit *audit, struct error *err) {
    const struct cli_call *call = audit->call;
    struct audit_memory *memory = &audit->memory;
    SCOPED(auditor_free)
    struct auditor auditor = {&audit->source, memory->log_key, cli_flag(call, "deep"),
                              facts_in_database(memory->store)};
    buffer_scoped checkpoint = {0};
    struct tree_head head;
    struct log_tree tree;
    audit_memory_recall(memory, !audit->report && cli_flag(call, "from-start"), auditor.deep);
    uint64_t first = memory->findings ? memory->head.size : 0;
    if (!read_head_and_levels(call, &auditor, &checkpoint, &head, err) ||
        !log_tree_open(&tree, &audit->source, &head, err) ||
        !check_history(audit, &tree, &checkpoint, err) ||
        !check_levels_are_current(&auditor, &memory->head, err) ||
        !auditor_replay(&auditor, &tree, first, memory->findings, err))
        return NULL;
    json_auto_t *findings = auditor_findings(&auditor);
    json_auto_t *report = make_report(audit, &auditor, &head, first);
    audit_memory_keep(memory, &checkpoint, findings);
    if (cli_value(call, "run") && !add_run(audit, &auditor.facts, &tree, &checkpoint, report, err))
        return NULL;
    return json_incref(report);
}

/* Under --follow, each report is one line. */
static void print_json_report(const struct audit *audit, const json_t *report) {
    if (cli_flag(audit->call, "follow"))
        print_json_line(report);
    else
        print_json(report);
}

static void show(const struct audit *audit, const json_t *report) {
    bool is_news = !json_is_true(json_at(report, "passed")) ||
                   json_count_at(report, "treeSize") != json_count_at(audit->report, "treeSize");
    if (!is_news) return;
    if (cli_flag(audit->call, "json"))
        print_json_report(audit, report);
    else if (audit->report)
        print_audit_news(audit->report, report);
    else
        print_audit_report(report);
}

static bool audit_once(struct audit *audit, struct error *err) {
    if (!database_begin(audit->memory.store, ACCESS_WRITE)) {
        database_end(audit->memory.store, false, err);
        return FAIL_ADVISING(err,
                             "Another audit of this log is running. Wait, or pass --no-memory.");
    }
    json_auto_t *report = prove_log(audit, err);
    bool is_stored = database_end(audit->memory.store, report != NULL, err);
    audit->failure_is_final |= !is_stored;
    if (!is_stored || !report) return false;
    show(audit, report);
    json_decref(audit->report);
    audit->report = json_incref(report);
    if (audit->excerpt && !excerpt_write(cli_value(audit->call, "export"), audit->excerpt, err))
        return false;
    audit->failure_is_final = !json_is_true(json_at(report, "passed"));
    return !audit->failure_is_final ||
           FAIL(err, ERR_FALSE, "Believe the levels derived here, and tell the operator.",
                "the coordinator shows levels that its log does not support");
}

/* An outage is waited out for ever, and damaged files for a few rounds. */
static bool follow(struct audit *audit, struct error *err) {
    stop_watch_signals();
    size_t damaged_rounds = 0;
    for (bool was_proved = true;;) {
        if (!stop_requested()) clock_sleep_ms(1000 * audit->follow_seconds);
        if (stop_requested()) return true;
        bool is_proved = audit_once(audit, err);
        damaged_rounds = is_proved ? 0 : damaged_rounds + (err->code != ERR_ENVIRONMENT);
        if (audit->failure_is_final || damaged_rounds > ROUNDS_FOR_DAMAGE_TO_PASS) return false;
        if (!is_proved && (was_proved || err->code != ERR_ENVIRONMENT))
            print_event("%s; still trying", err->message);
        if (is_proved && !was_proved) print_event("auditing again");
        was_proved = is_proved;
    }
}

/* With --json, a program that reads only stdout learns of a broken log too. */
static bool report_fault(const struct audit *audit, const struct error *err) {
    json_auto_t *fault =
        json_pack("{s:b, s:o}", "passed", false, "fault", json_printable(err->message));
    bool is_reported = json_is_false(json_at(audit->report, "passed"));
    if (err->code == ERR_FALSE && !is_reported && cli_flag(audit->call, "json"))
        print_json_report(audit, fault);
    return false;
}

static bool read_options(struct audit *audit, struct verifier_key *log_key, struct error *err) {
    const struct cli_call *call = audit->call;
    const char *run = cli_value(call, "run");
    struct label prefix;
    if (cli_value(call, "export") && (!run || cli_flag(call, "follow")))
        return FAIL(err, ERR_USAGE, NULL, "--export goes with --run, and without --follow");
    if (cli_flag(call, "every") && !cli_flag(call, "follow"))
        return FAIL(err, ERR_USAGE, NULL, "--every goes with --follow");
    return verifier_key_from_argument(cli_value(call, "log-key"), log_key, err) &&
           cli_number(call, "every", 1, LONGEST_FOLLOW_SECONDS, &audit->follow_seconds, err) &&
           (!run || run_name_parse(run, &prefix, err)) &&
           (!cli_value(call, "since") ||
            read_earlier_head(cli_value(call, "since"), log_key, &audit->since, err));
}

static bool run_audit(const struct cli_call *call, struct error *err) {
    SCOPED(audit_free)
    struct audit audit = {.call = call, .follow_seconds = DEFAULT_FOLLOW_SECONDS};
    struct verifier_key log_key;
    struct path state;
    bool remembers = !cli_flag(call, "no-memory");
    bool ok = read_options(&audit, &log_key, err) &&
              log_source_open(&audit.source, call->operands[0], err) &&
              (!remembers || cli_state_folder(call, &state, err)) &&
              audit_memory_open(&audit.memory, remembers ? state.text : NULL, &log_key, err) &&
              audit_once(&audit, err) && (!cli_flag(call, "follow") || follow(&audit, err));
    return ok || report_fault(&audit, err);
}

const struct cli_command audit_command = {
    .name = "audit",
    .operands = {"URL|DIR"},
    .summary = "Prove a log, and recompute every run's level from it alone",
    .details =
        "Needs no GPU, and for a folder no network. Exits with 1 if the log is broken, or if the\n"
        "coordinator shows a level that the log does not support. It remembers each "
        "log's\ncheckpoint, proves that the log only grew since, and reads only what is new.",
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
                {.name = "export",
                 .placeholder = "FILE",
                 .help = "write that run's statements and proofs, for `krerun verify`"},
                {.name = "follow", .help = "keep watching, until something is false"},
                {.name = "every",
                 .placeholder = "SECONDS",
                 .help = "how often --follow looks; default 10"},
                {.name = "from-start", .help = "read the remembered entries again too"},
                {.name = "no-memory",
                 .help = "neither use nor change what earlier audits remembered"},
                OPTION_STATE,
                OPTION_JSON},
    .run = run_audit,
};
