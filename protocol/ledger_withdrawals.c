/* The rules by which the operator withdraws one attestation, run or note. The log keeps it all. */
#include <inttypes.h>

#include "protocol/ledger_rules.h"

static bool withdraw(const struct logged *entry, struct withdrawn *withdrawn, struct error *err) {
    struct withdrawal withdrawal;
    if (!statement_read(entry->statement, entry->statement->kind, withdrawal_fields, &withdrawal,
                        err))
        return false;
    if (withdrawn->entry)
        return FAIL(err, ERR_FORBIDDEN, "There is nothing more to do.",
                    "entry %" PRIu64 " already withdrew it: %s", withdrawn->entry,
                    withdrawn->reason);
    withdrawn->entry = entry->index;
    TEXT_COPY(withdrawn->reason, withdrawal.reason);
    return true;
}

/* A lease with no answer cannot be voided, or the operator could silence a result unseen. */
bool rule_void(const struct logged *entry, struct error *err) {
    struct rerun_fact rerun;
    if (!facts_get(entry->facts, &rerun_table, &entry->statement->subject, &rerun) ||
        !rerun.answered_at)
        return FAIL(err, ERR_NOT_FOUND, "Name an attestation that `krerun status RUN` lists.",
                    "no attestation answers lease %s",
                    digest_short(&entry->statement->subject).text);
    if (!withdraw(entry, &rerun.voided, err)) return false;
    facts_put(entry->facts, &rerun_table, &rerun.id, &rerun.run, &rerun);
    return true;
}

bool rule_retraction(const struct logged *entry, struct error *err) {
    struct run_fact run;
    if (!rule_need_run(entry, &run, err) || !withdraw(entry, &run.retracted, err)) return false;
    facts_put(entry->facts, &run_table, &entry->statement->subject, NULL, &run);
    return true;
}

bool rule_takedown(const struct logged *entry, struct error *err) {
    struct note_fact note;
    if (!facts_get(entry->facts, &note_table, &entry->statement->subject, &note))
        return FAIL(err, ERR_NOT_FOUND, "Name a note that `krerun status RUN` lists.",
                    "there is no note %s in this log",
                    digest_short(&entry->statement->subject).text);
    if (!withdraw(entry, &note.taken_down, err)) return false;
    facts_put(entry->facts, &note_table, &entry->statement->subject, &note.run, &note);
    return true;
}
