/* krerun export: writes a rerun as KernelIndex's manifests. */
#include <inttypes.h>
#include <string.h>

#include "base/console.h"
#include "client/commands.h"
#include "client/remote.h"
#include "protocol/claim.h"
#include "protocol/manifest.h"

#define ENTRY_ADVICE "`krerun status RUN` gives the entry of each rerun."

static bool read_attestation(const struct remote *remote, uint64_t entry,
                             struct statement *statement, struct attestation *attestation,
                             struct error *err) {
    const struct measurement *measurement = &attestation->measurement;
    if (!remote_entry(remote, entry, statement, err)) return false;
    if (!statement_read(statement, STATEMENT_ATTESTATION, attestation_fields, attestation, err))
        return FAIL_ADVISING(err, ENTRY_ADVICE);
    if (measurement_has_rival(measurement))
        return FAIL(err, ERR_USAGE, ENTRY_ADVICE,
                    "it compares two bundles, and is no run of either");
    if (measurement->correctness == CORRECTNESS_NOT_RUN)
        return FAIL(err, ERR_USAGE, ENTRY_ADVICE, "its host could not run the kernel: %s",
                    measurement->failure.message);
    return measurement_check(measurement, err);
}

/* The manifest will name the run's implementation, which another binding may not be. */
static bool check_standing(const json_t *status, uint64_t entry, const struct digest *bundle,
                           struct error *err) {
    bool is_endorsed = !json_at(status, "imported");
    size_t i;
    json_t *item;
    json_array_foreach (json_at(status, "imported.bindings"), i, item)
        if (text_equal(json_text_at(item, "bundle"), digest_text(bundle).text))
            is_endorsed = json_is_true(json_at(item, "endorsed"));
    if (!is_endorsed)
        return FAIL(err, ERR_FORBIDDEN, "Export a rerun of the endorsed bundle.",
                    "its binding is not the endorsed one");
    json_array_foreach (json_at(status, "reruns"), i, item) {
        if (json_count_at(item, "entry") != entry) continue;
        if (json_at(item, "discountedAt"))
            return FAIL(err, ERR_FORBIDDEN, "Export another rerun.",
                        "the operator voided it or revoked its key, at entry %" PRIu64,
                        json_count_at(item, "discountedAt"));
        if (json_at(item, "onlyAnnotatesBecause"))
            print_progress("It does not count towards the run's level, as %s.",
                           json_text_at(item, "onlyAnnotatesBecause"));
    }
    return true;
}

static json_t *make_manifests(const struct remote *remote, uint64_t entry, struct error *err) {
    SCOPED(statement_free) struct statement statement = {0};
    SCOPED(statement_free) struct statement claim = {0};
    struct attestation attestation = {0};
    if (!read_attestation(remote, entry, &statement, &attestation, err)) return NULL;
    json_auto_t *status =
        remote_run_status(remote->http, digest_text(&statement.subject).text, err);
    struct digest run;
    if (!status || !check_standing(status, entry, &attestation.bundle, err) ||
        !remote_entry(remote, json_count_at(status, "claim.entry"), &claim, err) ||
        !manifest_digest(json_at(claim.body, "run"), "BenchmarkRun", &run, err))
        return NULL;
    if (!digest_equal(&run, &statement.subject)) {
        error_set(err, ERR_FALSE, "Tell the coordinator's operator.",
                  "the coordinator gave the claim of another run");
        return NULL;
    }
    return claim_from_rerun(&attestation.measurement, json_at(claim.body, "run"), &statement.id,
                            statement.signed_at, err);
}

static bool write_files(const char *folder, const json_t *manifests, struct error *err) {
    static const char *const members[] = {"run", "protocol", "environment"};
    SCOPED(staged_folder_discard) struct staged_folder stage = {0};
    if (!folder_check_free(folder, err) || !staged_folder_begin(&stage, folder, 0755, err))
        return false;
    for (size_t i = 0; i < ARRAY_LEN(members); i++)
        if (!json_write_file(path_format("%s/%s.json", stage.work.text, members[i]).text,
                             json_at(manifests, members[i]), err))
            return false;
    return staged_folder_commit(&stage, false, err);
}

static bool run_export(const struct cli_call *call, struct error *err) {
    SCOPED(remote_close) struct remote remote = {0};
    const char *folder = cli_value(call, "output");
    uint64_t entry;
    if (!text_to_u64(call->operands[0], strlen(call->operands[0]), &entry))
        return FAIL(err, ERR_USAGE, ENTRY_ADVICE, "'%.80s' is not the number of an entry",
                    call->operands[0]);
    if (!remote_open(call, &remote, err) || !remote_learn_network(call, &remote, err)) return false;
    json_auto_t *manifests = make_manifests(&remote, entry, err);
    if (!manifests) return FAIL_WITHIN(err, "entry %" PRIu64, entry);
    if (folder && !write_files(folder, manifests, err)) return false;
    if (folder && !cli_flag(call, "json"))
        print_line("Wrote run.json, protocol.json and environment.json in %s.", folder);
    else
        print_json(manifests);
    return true;
}

const struct cli_command export_command = {
    .name = "export",
    .operands = {"ENTRY"},
    .summary = "Write a rerun as KernelIndex's run, protocol and environment manifests",
    .details =
        "ENTRY is its attestation's. The time is krerun's own statistic, whatever the claim's "
        "was.\n"
        "The manifests are not signed; `krerun audit --export` gives evidence that can be checked.",
    .options = {{.name = "output",
                 .placeholder = "DIR",
                 .help = "write three files in this new folder, instead of printing"},
                OPTION_SERVER,
                OPTION_STATE,
                OPTION_JSON},
    .run = run_export,
};
