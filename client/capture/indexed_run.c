#include "client/capture/indexed_run.h"

#include <stdio.h>
#include <string.h>

#include "base/console.h"
#include "base/http.h"
#include "client/operations.h"
#include "client/remote.h"
#include "protocol/imported.h"

static const char *index_url(const struct cli_call *call) {
    return cli_value(call, "index") ? cli_value(call, "index") : DEFAULT_INDEX;
}

static bool fetch(const struct cli_call *call, const char *path, size_t limit,
                  struct buffer *answer, struct error *err) {
    SCOPED(http_close) struct http_client *index = http_open(index_url(call), err);
    struct http_request request = {.path = path, .limit = limit, .follows_redirects = true};
    if (index && http_send(index, &request, answer, err)) return true;
    return FAIL_ADVISING(err, "Check --index. Offline, give --catalog and the source's file.");
}

/* ERR_NOT_FOUND if the coordinator has not imported it, or not with all of its manifests. */
static bool ask_coordinator(const struct cli_call *call, struct catalog_run *run,
                            struct error *err) {
    SCOPED(remote_close) struct remote remote = {0};
    struct digest id;
    if (!remote_open(call, &remote, err) ||
        !remote_find_run(remote.http, cli_value(call, "run"), &id, err))
        return false;
    json_auto_t *listing = remote_get_json(
        remote.http, path_format(API_PREFIX "/imports/%s", digest_text(&id).text).text, err);
    struct imported imported;
    struct claim_facts claim = {0};
    if (!listing || !record_read(listing, imported_fields, &imported, err) ||
        !imported_read(&imported, &claim, &(struct import_facts){0}, err))
        return false;
    if (!digest_equal(&claim.run, &id))
        return FAIL(err, ERR_FALSE, "Tell the coordinator's operator.",
                    "the coordinator gave the manifests of another run");
    if (!imported.claim.implementation || !imported.operation)
        return FAIL(err, ERR_NOT_FOUND, NULL, "the coordinator lacks its manifests");
    imported_to_catalog_run(&imported, &id, run);
    return true;
}

static bool read_catalog(const struct cli_call *call, struct catalog_run *run, struct error *err) {
    const char *file = cli_value(call, "catalog");
    buffer_scoped catalog = {0};
    if (!file && cli_value(call, "server")) {
        if (ask_coordinator(call, run, err)) return true;
        if (err->code != ERR_NOT_FOUND) return false;
    }
    if (!file) print_progress("Fetching the catalog of %s.", index_url(call));
    if (file ? !file_read(file, CATALOG_LIMIT, &catalog, err)
             : !fetch(call, "/api/v1/exports/catalog.jsonl.zst", CATALOG_LIMIT, &catalog, err))
        return false;
    return (catalog_unpack(&catalog, err) &&
            catalog_find_run(&catalog, cli_value(call, "run"), run, err)) ||
           FAIL_WITHIN(err, "%s", file ? file : "the catalog");
}

bool indexed_run_open(const struct cli_call *call, struct catalog_run *run,
                      struct known_operation *known, struct case_list *cases, struct error *err) {
    if (!read_catalog(call, run, err)) return false;
    if (digest_is_zero(&run->source))
        return FAIL(err, ERR_NOT_FOUND, "Only a run whose source is published can be captured.",
                    "run %s names no source", digest_short(&run->digest).text);
    const char *name =
        cli_value(call, "operation") ? cli_value(call, "operation") : catalog_builtin_name(run);
    if (name ? !operation_obtain(call, name, known, err)
             : !operation_obtain_by_digest(call, &run->operation_digest, known, err))
        return FAIL_WITHIN(err, "run %s is of %.80s", digest_short(&run->digest).text,
                           json_text_at(run->operation, "metadata.name"));
    return catalog_run_cases(run, &known->operation, cases, &(struct picks){0}, err) ||
           FAIL_WITHIN(err, "run %s", digest_short(&run->digest).text);
}

static bool not_the_source(const struct catalog_run *run, const char *what,
                           const struct digest *actual, const char *remedy, struct error *err) {
    return FAIL(err, ERR_FALSE, remedy,
                "%s is not the source of run %s: it hashes to %s, not to %s", what,
                digest_short(&run->digest).text, digest_short(actual).text,
                digest_short(&run->source).text);
}

static bool fetch_source(const struct cli_call *call, const struct catalog_run *run,
                         const char *path, struct error *err) {
    const char *slug = run->implementation_slug;
    buffer_scoped answer = {0};
    if (!slug[0] || slug[strspn(slug, "abcdefghijklmnopqrstuvwxyz0123456789-")])
        return FAIL(err, ERR_MALFORMED, "Name the source's file.",
                    "the catalog has no usable name for the implementation");
    if (!fetch(call, path_format("/api/v1/implementations/%s?include=source", slug).text,
               4 * SOURCE_LIMIT, &answer, err))
        return false;
    json_auto_t *dossier = json_parse(answer.data, answer.size, err);
    const char *source = json_text_at(dossier, "sourceCode.content");
    struct digest actual = digest_of_text(source);
    if (!source[0])
        return FAIL(err, ERR_NOT_FOUND, "Get it from the run's own source, and name its file.",
                    "%s does not give the source of %s", index_url(call), slug);
    if (!digest_equal(&actual, &run->source))
        return not_the_source(run, "what the index gave", &actual, "Nothing was saved or executed.",
                              err);
    return file_write(path, source, strlen(source), err);
}

static bool ask(const struct cli_call *call, const char *path, struct error *err) {
    char question[sizeof(struct path) + 100];
    TEXT_FORMAT(question, "%s is a stranger's program, and would run with your rights. Execute it?",
                path);
    if (cli_flag(call, "yes") || ask_yes_or_no(question)) return true;
    return FAIL(err, ERR_USAGE, "Read it. To execute it, run this again with --yes.",
                "the run's source is in %s, and was not executed", path);
}

bool indexed_run_source(const struct cli_call *call, const struct catalog_run *run,
                        const char *work, struct submission_file *file, struct path *given,
                        struct error *err) {
    const char *named = call->operands[0];
    const char *symbol = json_text_at(run->implementation, "spec.callable.symbol");
    const char *language = json_text_at(run->implementation, "spec.callable.language");
    *given = named ? path_format("%s", named)
                   : path_format("run-%s.py", digest_short(&run->digest).text);
    if (!named && !text_equal(language, "python") && !text_equal(language, "triton"))
        return FAIL(err, ERR_MALFORMED, "Compile it, and use `krerun pack`.",
                    "the run's source is %.20s, not Python", language);
    if (!named && !path_exists(given->text) && !fetch_source(call, run, given->text, err))
        return false;
    bool adds_symbol = symbol[0] && text_ends_with(given->text, ".py");
    if (!submission_file_open(adds_symbol ? path_format("%s:%s", given->text, symbol).text
                                          : given->text,
                              work, file, err))
        return false;
    if (!digest_equal(&file->digest, &run->source) &&
        !digest_equal(&file->raw_digest, &run->source))
        return not_the_source(run, given->text, &file->digest,
                              named ? "Leave the file out, and it is fetched."
                                    : "Move it away, and it is fetched again.",
                              err);
    file->digest = run->source;
    return named || (submission_file_isolate(file, work, err) && ask(call, given->text, err));
}
