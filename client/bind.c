/* krerun bind: says that a bundle was made from an imported run's source. */
#include <inttypes.h>

#include "base/console.h"
#include "client/capture/submission.h"
#include "client/commands.h"
#include "client/remote.h"
#include "protocol/bundle_folder.h"

static bool file_has_digest(const char *path, const struct digest *wanted, struct digest *digest,
                            struct error *err) {
    buffer_scoped source = {0};
    if (!file_read(path, SOURCE_LIMIT, &source, err)) return false;
    *digest = digest_of(source.data, source.size);
    if (digest_equal(digest, wanted)) return true;
    if (!file_read_text(path, SOURCE_LIMIT, &source, err)) return false;
    *digest = digest_of(source.data, source.size);
    return true;
}

/* What the coordinator would refuse anyway is refused here, before the bundle is sent. */
static bool find_source(const struct cli_call *call, const json_t *status,
                        const struct bundle *bundle, struct digest *source, struct error *err) {
    const char *file = cli_value(call, "source");
    struct digest wanted = {0};
    if (!json_at(status, "imported"))
        return FAIL(err, ERR_USAGE, "Publish your bundle as a run of its own.",
                    "that run is not imported, and has its publisher's bundle for good");
    if (!json_is_true(json_at(status, "imported.canBind")))
        return FAIL(err, ERR_FORBIDDEN, "Publish your bundle as a run of its own.",
                    "no bundle can be bound to that run, as %s",
                    json_text_at(status, "cannotRerunBecause"));
    digest_parse(json_text_at(status, "imported.sourceDigest"), &wanted);
    *source = bundle->capture.source;
    if (digest_is_zero(source) == !file)
        return FAIL(
            err, ERR_USAGE, NULL,
            file ? "%s was captured and names its own source, so it goes without --source"
                 : "%s was not captured, so name the file that it was built from with --source",
            call->operands[1]);
    if (file && !file_has_digest(file, &wanted, source, err)) return false;
    return digest_equal(source, &wanted) ||
           FAIL(err, ERR_FALSE,
                "Make the bundle with `krerun capture --run RUN`. Nothing was sent.",
                "%s was made from the source %s, and the run's is %s", call->operands[1],
                digest_short(source).text, digest_short(&wanted).text);
}

static bool run_bind(const struct cli_call *call, struct error *err) {
    SCOPED(remote_close) struct remote remote = {0};
    SCOPED(bundle_free) struct bundle *bundle = bundle_folder_read(call->operands[1], err);
    if (!bundle || !remote_open(call, &remote, err)) return false;
    json_auto_t *status = remote_run_status(remote.http, call->operands[0], err);
    struct binding binding = {bundle->digest};
    struct draft draft = {.kind = STATEMENT_BINDING, .fields = binding_fields, .body = &binding};
    SCOPED(statement_free) struct statement statement = {0};
    struct submission submission;
    if (!status || !digest_parse(json_text_at(status, "run"), &draft.subject) ||
        !find_source(call, status, bundle, &binding.source, err) ||
        !check_licence(call, call->operands[1], bundle, err) ||
        !remote_introduce(call, &remote, err) || !remote_sign(&remote, draft, &statement, err) ||
        !remote_upload_bundle(&remote, bundle, err) ||
        !remote_submit(&remote, &statement, &submission, err))
        return false;
    if (cli_flag(call, "json")) {
        json_auto_t *result =
            json_pack("{s:s, s:s, s:I, s:b}", "run", digest_text(&draft.subject).text, "bundle",
                      digest_text(&bundle->digest).text, "entry", (json_int_t)submission.entry,
                      "new", submission.is_new);
        print_json(result);
        return true;
    }
    print_line("%s bundle %s to \"%s\", as entry %" PRIu64 ".",
               submission.is_new ? "Bound" : "Already bound", digest_short(&bundle->digest).text,
               json_text_at(status, "title"), submission.entry);
    print_progress(
        "Its reruns count once the operator has run `krerun-coordinator endorse DIR %s %s`.",
        digest_short(&draft.subject).text, digest_short(&bundle->digest).text);
    return true;
}

const struct cli_command bind_command = {
    .name = "bind",
    .operands = {"RUN", "BUNDLE"},
    .summary = "Offer a bundle as the implementation of an imported run",
    .details = "Make it with `krerun capture --run RUN`. Its code becomes public, for good. Its "
               "reruns only\n"
               "annotate until the operator endorses it.",
    .options = {{.name = "source",
                 .placeholder = "FILE",
                 .help = "for a packed bundle, the run's source that it was built from"},
                OPTION_WITH_NVIDIA_CODE,
                OPTION_SERVER,
                OPTION_STATE,
                OPTION_JSON},
    .run = run_bind,
};
