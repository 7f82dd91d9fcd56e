/* The rules for what anyone may say of a run: a request, its cancellation, and a note. */
#include "protocol/ledger_rules.h"

bool rule_request(const struct logged *entry, struct error *err) {
    const struct statement *statement = entry->statement;
    struct request request;
    struct run_fact run;
    if (!statement_read(statement, STATEMENT_REQUEST, request_fields, &request, err) ||
        !rule_need_standing_run(entry, &run, err))
        return false;
    /* One that joins a waiting request does not renew its allowance of leases. */
    if (!run.requested_at || facts_request_is_used(entry->facts, &run)) {
        run.requested_at = entry->index;
        facts_put(entry->facts, &run_table, &statement->subject, NULL, &run);
    }
    struct digest key = fact_key_of_request(&statement->subject, &statement->signer);
    facts_put(entry->facts, &request_table, &key, NULL, &(struct entry_fact){entry->index});
    return true;
}

/* It cancels its signer's request, and the operator's cancels everybody's. */
bool rule_cancellation(const struct logged *entry, struct error *err) {
    const struct statement *statement = entry->statement;
    struct request cancellation;
    struct run_fact run;
    struct network network;
    struct entry_fact request;
    if (!statement_read(statement, STATEMENT_CANCELLATION, request_fields, &cancellation, err) ||
        !rule_need_run(entry, &run, err))
        return false;
    struct digest key = fact_key_of_request(&statement->subject, &statement->signer);
    facts_get(entry->facts, &request_table, &key, &request);
    facts_get(entry->facts, &network_table, NULL, &network);
    if (!request.index && !public_key_equal(&statement->signer, &network.operator_key))
        return FAIL(err, ERR_FORBIDDEN,
                    "Only its requester or the operator can cancel a request. Check --state.",
                    "key %s has no request for that run",
                    public_key_short(&statement->signer).text);
    facts_put(entry->facts, &request_table, &key, NULL, &(struct entry_fact){0});
    return true;
}

bool rule_note(const struct logged *entry, struct error *err) {
    const struct statement *statement = entry->statement;
    struct note_fact fact = {
        .entry = entry->index, .run = statement->subject, .signer = statement->signer};
    struct run_fact run;
    if (!statement_read(statement, STATEMENT_NOTE, note_fields, &fact.note, err) ||
        !rule_need_run(entry, &run, err))
        return false;
    facts_put(entry->facts, &note_table, &statement->id, &fact.run, &fact);
    return true;
}
