/* Volunteers' cards, each as its latest verdict describes it. */
#include "coordinator/views/views.h"

static json_t *describe_card(struct journal *journal, const struct card *card) {
    SCOPED(statement_free) struct statement attestation = {0};
    SCOPED(statement_free) struct statement lease = {0};
    struct member_fact member;
    struct rerun_fact rerun;
    struct digest key = fact_key_of(&card->agent);
    facts_get(&journal->facts, &member_table, &key, &member);
    view_open_entry(journal, card->latest_entry, &attestation);
    struct digest lease_id = statement_digest_at(&attestation, "lease");
    facts_get(&journal->facts, &rerun_table, &lease_id, &rerun);
    /* The date is the coordinator's, since an agent can sign any. */
    view_open_entry(journal, rerun.leased_at, &lease);
    /* The last revocation reaches furthest back. One that does not reach back, as a rotation's,
     * takes nothing away. */
    struct revoked_span span = member.revocation_count
                                   ? member.revocations[member.revocation_count - 1]
                                   : (struct revoked_span){0};
    bool is_revoked = span.from < span.at;
    return json_pack(
        "{s:s, s:s, s:s*, s:b, s:o*, s:b, s:o, s:O*, s:O*, s:I, s:I, s:I, s:I}", "agent",
        public_key_text(&card->agent).text, "tier", tier_names[member.tier], "owner",
        member.owner[0] ? member.owner : NULL, "revoked", is_revoked, "revokedFrom",
        is_revoked ? json_integer((json_int_t)span.from) : NULL, "retired", span.at && !is_revoked,
        "device", record_write(device_fields, &rerun.device), "provider",
        json_at(attestation.body, "provider"), "calibration",
        json_at(attestation.body, "measurement.calibrationBefore"), "passes",
        (json_int_t)card->passes, "failures", (json_int_t)card->failures, "latestEntry",
        (json_int_t)card->latest_entry, "latestLeasedAt", (json_int_t)lease.signed_at);
}

json_t *view_volunteers(struct exchange *exchange, bool in_full, struct error *err) {
    buffer_scoped cards = {0};
    uint64_t page = 1;
    (void)in_full;
    if (!view_read_number(exchange, "page", 1, &page, err)) return NULL;
    struct journal *journal = exchange_begin(exchange, ACCESS_READ);
    json_t *volunteers = view_of_page(page, store_count_cards(journal->store));
    json_object_set_new(volunteers, "cards", json_array());
    store_list_cards(journal->store, (page - 1) * ROWS_PER_PAGE, ROWS_PER_PAGE, &cards);
    FOR_EACH_ITEM (struct card, card, &cards)
        json_array_append_new(json_at(volunteers, "cards"), describe_card(journal, card));
    return view_end(journal, volunteers, err);
}
