/* krerun-coordinator approve, revoke and accept: what the operator signs, also while the server
 * runs. */
#include <inttypes.h>

#include "base/clock.h"
#include "base/console.h"
#include "coordinator/commands.h"
#include "coordinator/intake.h"
#include "kernels/defined.h"
#include "keys/key_file.h"
#include "protocol/status.h"

static struct secret_key *read_operator_key(const struct cli_call *call, struct error *err) {
    const char *given = cli_value(call, "operator-key");
    struct secret_key *key = key_file_read(
        given ? given : path_join(call->operands[0], OPERATOR_KEY_NAME).text, KEY_SIGNING, err);
    if (!key && err->code == ERR_NOT_FOUND)
        error_advise(err, "Name the operator's key with --operator-key FILE.");
    return key;
}

static json_t *changed_runs(const json_t *before, const json_t *after) {
    json_t *changes = json_array();
    size_t i;
    json_t *now;
    json_array_foreach (json_object_get(after, "runs"), i, now) {
        json_t *was = json_array_get(json_object_get(before, "runs"), i);
        if (json_equal(was, now)) continue;
        json_t *change = json_copy(now);
        json_object_set(change, "levelBefore", json_object_get(was, "level"));
        json_object_set(change, "disputedBefore", json_object_get(was, "disputed"));
        json_array_append_new(changes, change);
    }
    return changes;
}

static void print_result(const struct cli_call *call, const char *summary, uint64_t entry,
                         json_t *changes) {
    bool dry_run = cli_flag(call, "dry-run");
    if (cli_flag(call, "json")) {
        json_auto_t *result =
            json_pack("{s:o*, s:O}", "entry", dry_run ? NULL : json_integer((json_int_t)entry),
                      "changedRuns", changes);
        print_json(result);
        return;
    }
    if (dry_run)
        print_line("Nothing was logged. This would %s, and change %zu run%s.", summary,
                   json_array_size(changes), text_plural(json_array_size(changes)));
    else
        print_line("Logged as entry %" PRIu64 ": %s.", entry, summary);
    size_t i;
    json_t *change;
    json_array_foreach (changes, i, change)
        print_line("  %.19s  %s%s -> %s%s  %s", json_text_at(change, "run"),
                   json_text_at(change, "levelBefore"),
                   json_is_true(json_at(change, "disputedBefore")) ? " (disputed)" : "",
                   json_text_at(change, "level"),
                   json_is_true(json_at(change, "disputed")) ? " (disputed)" : "",
                   json_text_at(change, "title"));
}

static void store_whole_blob(struct database *store, const struct digest *digest,
                             const struct buffer *data) {
    store_blob_begin(store, &(struct blob){*digest, data->size}, clock_unix_seconds());
    for (size_t at = 0; at < data->size; at += BLOB_PIECE_BYTES)
        store_blob_put_piece(
            store, digest, at / BLOB_PIECE_BYTES,
            &(struct buffer){data->data + at, min_u64(BLOB_PIECE_BYTES, data->size - at)});
}

static void store_bundle(struct database *store, const struct bundle *bundle) {
    FOR_EACH_ITEM (struct bundle_blob, held, &bundle->blobs)
        store_whole_blob(store, &held->blob.digest, &held->data);
    store_whole_blob(store, &bundle->digest, &bundle->manifest);
}

/* The statement is tried in a transaction, so its effect on levels is known before it is kept. Its
 * subject is the network unless the draft has one. `bundle` is one that it names, or NULL. */
static bool sign_and_log(const struct cli_call *call, struct draft draft,
                         const struct bundle *bundle, const char *summary, struct error *err) {
    SCOPED(journal_close) struct journal journal = {0};
    if (!journal_open(&journal, call->operands[0], err)) return false;
    SCOPED(key_free) struct secret_key *key = read_operator_key(call, err);
    SCOPED(statement_free) struct statement statement = {0};
    SCOPED(receipt_free) struct receipt receipt = {0};
    draft.network = journal.network.id;
    if (digest_is_zero(&draft.subject)) draft.subject = draft.network;
    draft.signed_at = clock_unix_seconds();
    if (!key || !statement_sign(&draft, key, &statement, err)) return false;

    journal_begin(&journal, ACCESS_WRITE);
    if (bundle) store_bundle(journal.store, bundle);
    json_auto_t *before = status_of_all_runs(&journal.facts, 0);
    bool ok = intake_accept(&journal, &statement, &receipt, err);
    json_auto_t *after = status_of_all_runs(&journal.facts, 0);
    bool stored = cli_flag(call, "dry-run") ? database_end(journal.store, false, err)
                                            : journal_end(&journal, ok, err);
    if (!ok || !stored) return false;
    json_auto_t *changes = changed_runs(before, after);
    print_result(call, summary, receipt.entry, changes);
    return true;
}

static bool read_keys(const struct cli_call *call, const char *option, struct public_key *keys,
                      size_t *count, struct error *err) {
    for (const char *text; (text = cli_nth_value(call, option, *count)); ++*count) {
        if (*count == MAX_APPROVED_KEYS)
            return FAIL(err, ERR_USAGE, "Approve the rest with a second command.",
                        "--%s is given more than %d times", option, MAX_APPROVED_KEYS);
        if (!public_key_parse(text, &keys[*count], err)) return FAIL_WITHIN(err, "--%s", option);
    }
    return true;
}

static bool run_approve(const struct cli_call *call, struct error *err) {
    struct approval approval = {.tier =
                                    cli_flag(call, "controlled") ? TIER_CONTROLLED : TIER_APPROVED};
    if (!cli_text(call, "owner", &name_field, approval.owner, sizeof approval.owner, err) ||
        !read_keys(call, "runner", approval.runners, &approval.runner_count, err) ||
        !read_keys(call, "publisher", approval.publishers, &approval.publisher_count, err))
        return false;
    char summary[160];
    TEXT_FORMAT(summary, "approve %zu runner key%s and %zu publisher key%s of the %s owner '%s'",
                approval.runner_count, text_plural(approval.runner_count), approval.publisher_count,
                text_plural(approval.publisher_count), tier_names[approval.tier], approval.owner);
    return sign_and_log(
        call,
        (struct draft){.kind = STATEMENT_APPROVAL, .fields = approval_fields, .body = &approval},
        NULL, summary, err);
}

static bool run_revoke(const struct cli_call *call, struct error *err) {
    struct revocation revocation = {0};
    const char *key = cli_value(call, "key");
    if (!key == !cli_value(call, "owner"))
        return FAIL(err, ERR_USAGE, NULL, "give either --key or --owner");
    if ((key && !public_key_parse(key, &revocation.key, err)) ||
        !cli_text(call, "owner", &name_field, revocation.owner, sizeof revocation.owner, err) ||
        !cli_text(call, "reason", &text_field, revocation.reason, sizeof revocation.reason, err) ||
        !cli_number(call, "from", 0, JSON_SAFE_INTEGER, &revocation.from_entry, err))
        return false;
    char summary[160];
    TEXT_FORMAT(summary, "revoke the %s %s from entry %" PRIu64, key ? "key" : "keys of",
                key ? public_key_short(&revocation.key).text : revocation.owner,
                revocation.from_entry);
    return sign_and_log(call,
                        (struct draft){.kind = STATEMENT_REVOCATION,
                                       .fields = revocation_fields,
                                       .body = &revocation},
                        NULL, summary, err);
}

/* An admission is its signer's word, so the operator should know whose it is. */
static void show_admission(const struct operation *operation) {
    SCOPED(statement_free) struct statement receipt = {0};
    struct check check = {0};
    struct error left_to_the_ledger;
    if (!statement_open(operation->admission, &receipt, &left_to_the_ledger) ||
        !statement_read(&receipt, STATEMENT_CHECK, check_fields, &check, &left_to_the_ledger))
        return;
    buffer_scoped tolerances = {0};
    json_append_compact(&tolerances, operation->tolerances);
    print_progress("Tolerances: %s", buffer_text(&tolerances));
    print_progress(
        "Key %s proved them on %s, where at least %.1f%% of each negative control was refused.",
        public_key_short(&receipt.signer).text, check.measurement.device.hardware.product,
        100 * measurement_least_refusal(&check.measurement));
}

static bool run_accept(const struct cli_call *call, struct error *err) {
    SCOPED(known_operation_free) struct known_operation known = {0};
    buffer_scoped libraries = {0};
    if (!defined_folder_read(call->operands[1], &known, err)) return false;
    if (bundle_holds_nvidia_code(known.reference, &libraries) &&
        !cli_flag(call, "with-nvidia-code"))
        return FAIL(err, ERR_USAGE, NVIDIA_CODE_ADVICE,
                    "the reference holds code from NVIDIA's %s, and would be served to everyone",
                    buffer_text(&libraries));
    show_admission(&known.operation);
    char summary[160];
    TEXT_FORMAT(summary, "accept the operation '%s', judged by the reference %s",
                known.operation.name, digest_short(&known.reference->digest).text);
    return sign_and_log(call,
                        (struct draft){.kind = STATEMENT_OPERATION,
                                       .subject = known.operation.digest,
                                       .fields = operation_fields,
                                       .body = &known.operation},
                        known.reference, summary, err);
}

const struct cli_command accept_command = {
    .name = "accept",
    .operands = {"DIR", "OPERATION"},
    .summary = "Add an operation that `krerun define` made to the network",
    .details = "It cannot be undone or changed. Every agent will run its reference, and every "
               "attestation\nof it will name your key as the one that accepted that.",
    .options = {{.name = "with-nvidia-code",
                 .help = "even if the reference has modules from NVIDIA's libraries"},
                {.name = "dry-run", .help = "check it, and log nothing"},
                OPTION_OPERATOR_KEY,
                OPTION_JSON},
    .run = run_accept,
};

const struct cli_command approve_command = {
    .name = "approve",
    .operands = {"DIR"},
    .summary = "Let an owner's keys count towards levels",
    .details = "It counts for leases from now on. List the owner's publishing keys too: an owner's "
               "reruns\n"
               "do not replicate its own runs, and keys that are not declared cannot be detected.",
    .options =
        {{.name = "owner", .placeholder = "NAME", .help = "who holds these keys", .required = true},
         {.name = "runner", .placeholder = "KEY", .help = "an agent's key", .repeatable = true},
         {.name = "publisher",
          .placeholder = "KEY",
          .help = "a key that the owner publishes with",
          .repeatable = true},
         {.name = "controlled",
          .help = "these are the operator's own runners, which grant `verified`"},
         OPTION_OPERATOR_KEY,
         OPTION_JSON},
    .run = run_approve,
};

const struct cli_command revoke_command = {
    .name = "revoke",
    .operands = {"DIR"},
    .summary = "Stop a key's or an owner's results from counting",
    .details =
        "It cannot be undone. Levels fall, history stays, and the affected runs are queued again.",
    .options = {{.name = "key", .placeholder = "KEY", .help = "the key to revoke"},
                {.name = "owner", .placeholder = "NAME", .help = "the owner whose keys to revoke"},
                {.name = "from",
                 .placeholder = "ENTRY",
                 .help = "the first entry that no longer counts; 0 for all",
                 .required = true},
                {.name = "reason",
                 .placeholder = "TEXT",
                 .help = "why, for the public log",
                 .required = true},
                {.name = "dry-run", .help = "show which runs would change, and log nothing"},
                OPTION_OPERATOR_KEY,
                OPTION_JSON},
    .run = run_revoke,
};
