/* The rules for what anyone may say of a run: a request, its cancellation, and a note. */
#include "protocol/ledger_rules.h"

static bool has_bundle(const struct run_fact *run, struct error *err) {
    return !digest_is_zero(&run->claim.bundle) ||
           FAIL(err, ERR_FORBIDDEN, "`krerun status` says what it lacks.",
                "run %s has no bundle to compare", digest_short(&run->claim.run).text);
}

bool rule_need_rival(const struct logged *entry, const struct run_fact *run,
                     const struct digest *against, struct run_fact *rival, struct error *err) {
    if (digest_equal(against, &run->claim.run))
        return FAIL(err, ERR_FORBIDDEN, "Name another run.", "a run is not compared with itself");
    struct logged other = {entry->facts, &(struct statement){.subject = *against}};
    if (!rule_need_standing_run(&other, rival, err) || !has_bundle(run, err) ||
        !has_bundle(rival, err))
        return false;
    return claims_have_same_work(&run->claim, &rival->claim) ||
           FAIL(err, ERR_FORBIDDEN, "Only runs of one operation and the same cases are compared.",
                "runs %s and %s do different work", digest_short(&run->claim.run).text,
                digest_short(against).text);
}

static void renew_pair(const struct logged *entry, const struct digest *against) {
    struct pair_fact pair;
    if (!facts_get(entry->facts, &pair_table, entry->topic, &pair))
        pair = (struct pair_fact){*entry->topic, entry->statement->subject, *against};
    pair.requested_at = entry->index;
    facts_put(entry->facts, &pair_table, &pair.id, NULL, &pair);
    const struct digest runs[] = {pair.first, pair.second};
    for (size_t i = 0; i < ARRAY_LEN(runs); i++) {
        struct digest key = fact_key_of_both(&runs[i], &pair.id);
        facts_put(entry->facts, &pair_link_table, &key, &runs[i], &pair.id);
    }
}

bool rule_request(const struct logged *entry, struct error *err) {
    const struct statement *statement = entry->statement;
    struct request request;
    struct run_fact run;
    struct run_fact rival;
    if (!statement_read(statement, STATEMENT_REQUEST, request_fields, &request, err) ||
        !rule_need_standing_run(entry, &run, err))
        return false;
    bool is_paired = !digest_is_zero(&request.against);
    if (is_paired && !rule_need_rival(entry, &run, &request.against, &rival, err)) return false;
    *entry->topic = fact_topic(&statement->subject, &request.against);
    /* One that joins a waiting request does not renew its allowance of leases. */
    bool renews = facts_request_is_used(entry->facts, entry->topic);
    run.requested_at = entry->index;
    if (renews && is_paired) renew_pair(entry, &request.against);
    if (renews && !is_paired) facts_put(entry->facts, &run_table, &statement->subject, NULL, &run);
    struct digest key = fact_key_of_request(entry->topic, &statement->signer);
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
    *entry->topic = fact_topic(&statement->subject, &cancellation.against);
    struct digest key = fact_key_of_request(entry->topic, &statement->signer);
    facts_get(entry->facts, &request_table, &key, &request);
    facts_get(entry->facts, &network_table, NULL, &network);
    if (!request.index && !public_key_equal(&statement->signer, &network.operator_key))
        return FAIL(err, ERR_FORBIDDEN,
                    "Only its requester or the operator can cancel a request. Check --state.",
                    "key %s has no request for that %s", public_key_short(&statement->signer).text,
                    digest_is_zero(&cancellation.against) ? "run" : "pair");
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
