/* One entry of the log with its proof, and the checkpoint with the latest entries. */
#include <inttypes.h>
#include <string.h>

#include "coordinator/views/views.h"
#include "protocol/pair_status.h"
#include "protocol/status.h"

static json_t *describe_signed(const struct journal *journal, uint64_t index,
                               const struct statement *statement) {
    struct member_fact member;
    struct digest key = fact_key_of(&statement->signer);
    facts_get(&journal->facts, &member_table, &key, &member);
    const struct network *network = &journal->network;
    const char *role = public_key_equal(&statement->signer, &network->operator_key) ? "operator"
                       : public_key_equal(&statement->signer, &network->genesis.coordinator)
                           ? "coordinator"
                           : NULL;
    return json_pack(
        "{s:I, s:s, s:s, s:s, s:s, s:s, s:s*, s:s*, s:I}", "entry", (json_int_t)index, "id",
        digest_text(&statement->id).text, "kind", statement_kind_name(statement->kind),
        "subjectName", statement_subject_name(statement->kind), "subject",
        digest_text(&statement->subject).text, "signer", public_key_text(&statement->signer).text,
        "signerRole", role, "signerOwner", member.owner[0] ? member.owner : NULL, "signedAt",
        (json_int_t)statement->signed_at);
}

/* An attestation as its run's status has it, or its pair's. */
static json_t *find_rerun(const json_t *holder, uint64_t index) {
    size_t i;
    json_t *item;
    json_array_foreach (json_at(holder, "reruns"), i, item)
        if (json_count_at(item, "entry") == index) return item;
    return NULL;
}

static void add_rerun(struct journal *journal, uint64_t index, const struct statement *attestation,
                      json_t *entry) {
    const struct digest *run = &attestation->subject;
    struct digest topic = journal_topic_of(journal, attestation);
    json_auto_t *status = status_of_run_named(&journal->facts, run, journal->head.tree.size);
    json_auto_t *pair =
        digest_equal(&topic, run) ? NULL : status_of_pair(&journal->facts, run, &topic);
    json_object_set(entry, "title", json_at(status, "title"));
    json_object_set(entry, "against", json_at(pair, "against"));
    json_object_set(entry, "againstTitle", json_at(pair, "title"));
    json_object_set(entry, "rerun", find_rerun(pair ? pair : status, index));
}

static void add_meaning(struct journal *journal, uint64_t index, json_t *entry) {
    SCOPED(statement_free) struct statement statement = {0};
    view_open_entry(journal, index, &statement);
    json_t *opened = describe_signed(journal, index, &statement);
    json_object_set(opened, "body", statement.body);
    json_object_set_new(entry, "statement", opened);
    if (statement.kind == STATEMENT_ATTESTATION) add_rerun(journal, index, &statement, entry);
    struct note_fact note;
    if (statement.kind == STATEMENT_NOTE &&
        facts_get(&journal->facts, &note_table, &statement.id, &note) && note.taken_down.entry)
        json_object_set_new(entry, "takenDown", record_write(withdrawn_fields, &note.taken_down));
}

static bool order_named(const struct exchange *exchange, struct journal *journal, uint64_t *index,
                        struct proved *proved, struct error *err) {
    uint64_t size = journal->head.tree.size;
    return ((text_to_u64(exchange->rest, strlen(exchange->rest), index) && *index < size) ||
            FAIL(err, ERR_NOT_FOUND, "Entries are numbered from 0.",
                 "there is no entry '%.40s' among the log's %" PRIu64, exchange->rest, size)) &&
           proved_order(journal, *index, proved, err);
}

json_t *view_entry(struct exchange *exchange, bool in_full, struct error *err) {
    struct journal *journal = exchange_begin(exchange, ACCESS_READ);
    SCOPED(proved_free) struct proved proved = {0};
    uint64_t index = 0;
    json_t *entry = order_named(exchange, journal, &index, &proved, err) ? json_object() : NULL;
    if (entry) view_add_note_content(journal, index, entry);
    if (entry && in_full) add_meaning(journal, index, entry);
    entry = view_end(journal, entry, err);
    if (entry) proved_add(entry, &proved, "envelope", "proof");
    return entry;
}

static bool download(struct exchange *exchange, bool is_proof, struct error *err) {
    struct journal *journal = exchange_begin(exchange, ACCESS_READ);
    SCOPED(proved_free) struct proved proved = {0};
    uint64_t index = 0;
    if (!journal_end(journal, order_named(exchange, journal, &index, &proved, err), err))
        return false;
    const struct buffer *file = is_proof ? &proved.proof : &proved.entry;
    buffer_append(&exchange->answer, file->data, file->size);
    if (is_proof) exchange->content_type = "text/plain; charset=utf-8";
    exchange->immutable = !is_proof;
    exchange->header.name = "Content-Disposition";
    TEXT_FORMAT(exchange->header.value, "attachment; filename=\"entry-%" PRIu64 ".%s\"", index,
                is_proof ? "tlog-proof" : "json");
    return true;
}

bool entry_download_envelope(struct exchange *exchange, struct error *err) {
    return download(exchange, false, err);
}

bool entry_download_proof(struct exchange *exchange, struct error *err) {
    return download(exchange, true, err);
}

json_t *view_log(struct exchange *exchange, bool in_full, struct error *err) {
    buffer_scoped checkpoint = {0};
    uint64_t page = 1;
    (void)in_full;
    if (!view_read_number(exchange, "page", 1, &page, err)) return NULL;
    struct journal *journal = exchange_begin(exchange, ACCESS_READ);
    if (!journal_order_checkpoint(journal, &checkpoint, err)) return view_end(journal, NULL, err);
    uint64_t size = journal->head.tree.size;
    json_t *log = view_of_page(page, size);
    json_object_update_new(
        log,
        json_pack("{s:s, s:s, s:[]}", "network", digest_text(&journal->network.id).text, "logKey",
                  verifier_key_format(&journal->network.genesis.log_key).text, "entries"));
    for (uint64_t age = (page - 1) * ROWS_PER_PAGE; age < min_u64(size, page * ROWS_PER_PAGE);
         age++) {
        SCOPED(statement_free) struct statement statement = {0};
        view_open_entry(journal, size - 1 - age, &statement);
        json_array_append_new(json_at(log, "entries"),
                              describe_signed(journal, size - 1 - age, &statement));
    }
    log = view_end(journal, log, err);
    if (log) json_object_set_new(log, "checkpoint", json_string(buffer_text(&checkpoint)));
    return log;
}
