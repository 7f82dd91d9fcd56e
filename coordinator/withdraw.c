/* krerun-coordinator void, retract and take-down: withdraw one attestation, run or note. */
#include <inttypes.h>
#include <string.h>

#include "coordinator/commands.h"
#include "coordinator/imports.h"
#include "coordinator/operator.h"

struct target {
    const char *name; /* as the operator gave it */
    struct withdrawal withdrawal;
};

static bool read_entry(struct operator_act *act, const char *name, enum statement_kind kind,
                       struct statement *statement, struct error *err) {
    static const char advice[] = "`krerun status RUN` gives the entry of each rerun and note.";
    uint64_t index;
    buffer_scoped entry = {0};
    if (!text_to_u64(name, strlen(name), &index) || index >= act->journal.head.tree.size)
        return FAIL(err, ERR_NOT_FOUND, advice, "the log has no entry '%.40s'", name);
    store_log_entry(act->journal.store, index, &entry);
    return statement_open_text(entry.data, entry.size, statement, err) &&
           (statement->kind == kind ||
            FAIL(err, ERR_USAGE, advice, "entry %" PRIu64 " is of kind '%s', not '%s'", index,
                 statement_kind_name(statement->kind), statement_kind_name(kind)));
}

static bool log_withdrawal(struct operator_act *act, enum statement_kind kind,
                           const struct digest *subject, const struct target *target,
                           struct error *err) {
    return operator_log(act,
                        (struct draft){.kind = kind,
                                       .subject = *subject,
                                       .fields = withdrawal_fields,
                                       .body = &target->withdrawal},
                        err);
}

static bool log_void(struct operator_act *act, void *details, struct error *err) {
    const struct target *target = details;
    SCOPED(statement_free) struct statement attestation = {0};
    struct digest lease = {0};
    if (!read_entry(act, target->name, STATEMENT_ATTESTATION, &attestation, err)) return false;
    digest_parse(json_text_at(attestation.body, "lease"), &lease);
    TEXT_FORMAT(act->summary, "void entry %s, the attestation of run %s by key %s", target->name,
                digest_short(&attestation.subject).text,
                public_key_short(&attestation.signer).text);
    return log_withdrawal(act, STATEMENT_VOID, &lease, target, err);
}

static bool log_retraction(struct operator_act *act, void *details, struct error *err) {
    const struct target *target = details;
    struct digest run;
    if (!imports_find_run(&act->journal, target->name, &run, err)) return false;
    TEXT_FORMAT(act->summary, "retract run %s", digest_short(&run).text);
    return log_withdrawal(act, STATEMENT_RETRACTION, &run, target, err);
}

static bool log_takedown(struct operator_act *act, void *details, struct error *err) {
    const struct target *target = details;
    SCOPED(statement_free) struct statement note = {0};
    if (!read_entry(act, target->name, STATEMENT_NOTE, &note, err)) return false;
    TEXT_FORMAT(act->summary, "take down the text of entry %s, the note on run %s by key %s",
                target->name, digest_short(&note.subject).text,
                public_key_short(&note.signer).text);
    return log_withdrawal(act, STATEMENT_TAKEDOWN, &note.id, target, err);
}

static bool withdraw(const struct cli_call *call, operator_step *step, struct error *err) {
    struct target target = {.name = call->operands[1]};
    return cli_text(call, "reason", &text_field, target.withdrawal.reason, REASON_SIZE, err) &&
           operator_perform(call, step, &target, err);
}

static bool run_void(const struct cli_call *call, struct error *err) {
    return withdraw(call, log_void, err);
}

static bool run_retract(const struct cli_call *call, struct error *err) {
    return withdraw(call, log_retraction, err);
}

static bool run_take_down(const struct cli_call *call, struct error *err) {
    return withdraw(call, log_takedown, err);
}

const struct cli_command void_command = {
    .name = "void",
    .operands = {"DIR", "ENTRY"},
    .summary = "Stop one attestation from counting",
    .details = "It cannot be undone. The run's status keeps showing the attestation, with your "
               "reason, and the\nrun is queued again if it counted.",
    .options = {OPTION_REASON, OPTION_DRY_RUN, OPTION_YES, OPTION_OPERATOR_KEY, OPTION_DATABASE,
                OPTION_JSON},
    .run = run_void,
};

const struct cli_command retract_command = {
    .name = "retract",
    .operands = {"DIR", "RUN"},
    .summary = "Withdraw a run: it falls to reported, and gets no more reruns",
    .details = "It cannot be undone. The run stays listed, with its history and your reason.",
    .options = {OPTION_REASON, OPTION_DRY_RUN, OPTION_YES, OPTION_OPERATOR_KEY, OPTION_DATABASE,
                OPTION_JSON},
    .run = run_retract,
};

const struct cli_command take_down_command = {
    .name = "take-down",
    .operands = {"DIR", "ENTRY"},
    .summary = "Erase the text of a note",
    .details =
        "It cannot be undone. The log keeps the note's signer, type and digest, and your reason.",
    .options = {OPTION_REASON,
                {.name = "dry-run", .help = "check it, and log nothing"},
                {.name = "yes", .help = "has no effect, since this never asks"},
                OPTION_OPERATOR_KEY,
                OPTION_DATABASE,
                OPTION_JSON},
    .run = run_take_down,
};
