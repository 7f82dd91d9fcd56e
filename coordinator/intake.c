#include "coordinator/intake.h"

#include "base/clock.h"
#include "protocol/demand.h"
#include "protocol/ledger.h"

#define REQUEST_LIFETIME_SECONDS (UINT64_C(7) * 24 * 3600)
#define UPLOAD_ADVICE "Run `krerun publish` again; it uploads the whole bundle first."

struct bundle *intake_load_bundle(struct journal *journal, const struct digest *digest,
                                  struct error *err) {
    uint64_t size = store_blob_size(journal->store, digest, false);
    if (size == 0 || size > BUNDLE_MANIFEST_LIMIT) {
        error_set(err, ERR_NOT_FOUND, UPLOAD_ADVICE, "no manifest of bundle %s has been uploaded",
                  digest_short(digest).text);
        return NULL;
    }
    buffer_scoped manifest = {0};
    store_blob_read(journal->store, digest, &manifest);
    struct bundle *bundle = bundle_from_blob(&manifest, digest, err);
    if (!bundle && !err->remedy[0]) error_advise(err, UPLOAD_ADVICE);
    return bundle;
}

/* From now on they are served, and never dropped. */
static bool keep_blobs(struct journal *journal, const struct bundle *bundle, struct error *err) {
    FOR_EACH_ITEM (struct bundle_blob, held, &bundle->blobs) {
        if (store_blob_size(journal->store, &held->blob.digest, false) != held->blob.bytes)
            return FAIL(err, ERR_NOT_FOUND, UPLOAD_ADVICE,
                        "the bundle's blob %s has not been uploaded",
                        digest_short(&held->blob.digest).text);
        store_blob_admit(journal->store, &held->blob.digest, false);
    }
    store_blob_admit(journal->store, &bundle->digest, true);
    return true;
}

static bool keep_reference(struct journal *journal, const struct statement *statement,
                           struct error *err) {
    struct digest digest;
    if (!digest_parse(json_text_at(statement->body, "reference.bundle"), &digest)) return true;
    SCOPED(bundle_free) struct bundle *reference = intake_load_bundle(journal, &digest, err);
    return reference && keep_blobs(journal, reference, err);
}

static bool admit_bundle(struct journal *journal, const struct digest *digest,
                         struct admission *admission, struct error *err) {
    if (facts_get(&journal->facts, &bundle_table, digest, admission)) return true;
    SCOPED(bundle_free) struct bundle *bundle = intake_load_bundle(journal, digest, err);
    if (!bundle || !ledger_describe_bundle(&journal->facts, bundle, admission, err)) return false;
    buffer_scoped libraries = {0};
    if (journal->refuses_nvidia_code && bundle_holds_nvidia_code(bundle, &libraries))
        return FAIL(
            err, ERR_FORBIDDEN, "Publish a kernel that does not call them.",
            "this network refuses code from NVIDIA's libraries, and the bundle has some from %s",
            buffer_text(&libraries));
    if (!keep_blobs(journal, bundle, err)) return false;
    SCOPED(statement_free) struct statement statement = {0};
    struct draft draft = {.kind = STATEMENT_ADMISSION,
                          .subject = *digest,
                          .fields = admission_fields,
                          .body = admission};
    uint64_t index;
    return journal_sign_and_append(journal, draft, journal->coordinator_key, &statement, &index,
                                   err);
}

/* A claim is refused with its bundle, so a publisher never leaves a run that nobody can rerun. */
static bool admit_claimed_bundle(struct journal *journal, const struct digest *id,
                                 struct error *err) {
    struct run_fact run;
    struct admission admission;
    facts_get(&journal->facts, &run_table, id, &run);
    if (!admit_bundle(journal, &run.claim.bundle, &admission, err)) return false;
    struct digest cases = case_list_digest(&run.claim.cases);
    return (digest_equal(&admission.operation, &run.claim.operation) &&
            digest_equal(&admission.cases, &cases)) ||
           FAIL(err, ERR_MALFORMED, "Let `krerun publish` write the workload.",
                "the claim's operation or cases are not its bundle's");
}

/* A request adds nothing while an earlier one is queued and no lease has ended since. */
static bool request_is_pending(struct journal *journal, const struct evidence *evidence) {
    FOR_EACH_ITEM (struct rerun, rerun, &evidence->reruns)
        if (max_u64(rerun->fact.leased_at, rerun->fact.answered_at) > evidence->run.requested_at &&
            !rerun_is_open(&rerun->fact))
            return false;
    return evidence->run.requested_at &&
           store_queue_position(journal->store, &evidence->run.claim.run);
}

/* Finds an entry that another statement made, and that already says what this one would. */
static bool find_equivalent(struct journal *journal, const struct statement *statement,
                            uint64_t *entry) {
    SCOPED(evidence_free) struct evidence evidence = {0};
    if ((statement->kind != STATEMENT_CLAIM && statement->kind != STATEMENT_REQUEST) ||
        !digest_equal(&statement->network, &journal->network.id) ||
        !evidence_gather(&journal->facts, &statement->subject, &evidence))
        return false;
    *entry =
        statement->kind == STATEMENT_CLAIM ? evidence.run.claimed_at : evidence.run.requested_at;
    return statement->kind == STATEMENT_CLAIM
               ? public_key_equal(&statement->signer, &evidence.run.claim.publisher)
               : request_is_pending(journal, &evidence);
}

static void enqueue(struct journal *journal, const struct digest *run, uint64_t entry) {
    store_enqueue(journal->store, run, entry, clock_unix_seconds() + REQUEST_LIFETIME_SECONDS);
}

static void requeue_after_revocation(struct journal *journal, uint64_t entry) {
    buffer_scoped runs = {0};
    facts_list(&journal->facts, &run_id_table, NULL, &runs);
    FOR_EACH_ITEM (struct digest, run, &runs) {
        SCOPED(evidence_free) struct evidence evidence = {0};
        evidence_gather(&journal->facts, run, &evidence);
        FOR_EACH_ITEM (struct rerun, rerun, &evidence.reruns)
            if (!judge_why_only_annotates(&evidence, rerun, (struct horizon){entry, entry}) &&
                judge_why_only_annotates(&evidence, rerun, WHOLE_LOG))
                enqueue(journal, run, entry);
    }
}

static void settle_lease(struct journal *journal, const struct statement *attestation,
                         uint64_t entry) {
    struct digest lease;
    digest_parse(json_text_at(attestation->body, "lease"), &lease);
    store_remove_open_lease(journal->store, &lease);
    SCOPED(evidence_free) struct evidence evidence = {0};
    if (!evidence_gather(&journal->facts, &attestation->subject, &evidence)) return;
    SCOPED(verdict_free) struct verdict verdict = policy_evaluate(&evidence);
    /* A late answer may come after the run has left the queue. */
    if (demand_needs_follow_up(&evidence, &verdict)) enqueue(journal, &attestation->subject, entry);
    if (demand_is_met(&evidence, &verdict)) store_dequeue(journal->store, &attestation->subject);
}

static bool follow_up(struct journal *journal, const struct statement *statement, uint64_t entry,
                      struct error *err) {
    if (statement->kind == STATEMENT_REQUEST) enqueue(journal, &statement->subject, entry);
    if (statement->kind == STATEMENT_REVOCATION) requeue_after_revocation(journal, entry);
    if (statement->kind == STATEMENT_ATTESTATION) settle_lease(journal, statement, entry);
    if (statement->kind == STATEMENT_OPERATION) return keep_reference(journal, statement, err);
    return statement->kind != STATEMENT_CLAIM ||
           admit_claimed_bundle(journal, &statement->subject, err);
}

bool intake_accept(struct journal *journal, const struct statement *statement,
                   struct receipt *receipt, struct error *err) {
    struct entry_fact first;
    if (facts_get(&journal->facts, &entry_table, &statement->id, &first)) {
        receipt->entry = first.index;
    } else if (find_equivalent(journal, statement, &receipt->entry)) {
        return true;
    } else {
        receipt->is_new = true;
        struct admission admission;
        if (statement->kind == STATEMENT_CHECK &&
            !admit_bundle(journal, &statement->subject, &admission, err))
            return false;
        if (!journal_append(journal, statement, &receipt->entry, err) ||
            !follow_up(journal, statement, receipt->entry, err))
            return false;
    }
    journal_prove(journal, receipt->entry, &receipt->proof);
    return true;
}

bool intake_commit(struct journal *journal, const struct statement *statement,
                   struct receipt *receipt, struct error *err) {
    journal_begin(journal, ACCESS_WRITE);
    return journal_end(journal, intake_accept(journal, statement, receipt, err), err);
}

void receipt_free(struct receipt *receipt) {
    buffer_free(&receipt->proof);
}
