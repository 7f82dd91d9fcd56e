#include "client/remote.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/console.h"
#include "base/encoding.h"
#include "client/commands.h"
#include "keys/key_file.h"
#include "protocol/checkpoint.h"
#include "protocol/run_name.h"

bool remote_open(const struct cli_call *call, struct remote *remote, struct error *err) {
    if (!cli_value(call, "server"))
        return FAIL(err, ERR_USAGE, "Pass --server URL or set KRERUN_SERVER.",
                    "no coordinator is named");
    remote->http = http_open(cli_value(call, "server"), err);
    return remote->http != NULL;
}

struct secret_key *publisher_key(const char *state, struct error *err) {
    struct path path = path_join(state, PUBLISHER_KEY_NAME);
    bool existed = path_exists(path.text);
    struct secret_key *key = key_file_read_or_create(path.text, KEY_SIGNING, err);
    if (key && !existed) print_progress("Made your signing key, %s.", path.text);
    return key;
}

bool remote_learn_network(const struct cli_call *call, struct remote *remote, struct error *err) {
    struct transport unused;
    if (!cli_state_folder(call, &remote->state, err)) return false;
    json_auto_t *description = http_send_for_json(
        remote->http,
        &(struct http_request){.path = API_PREFIX "/network", .limit = NETWORK_DESCRIPTION_LIMIT},
        err);
    if (!description) err->code = ERR_ENVIRONMENT;
    return description && network_read_description(description, &remote->network, &unused, err);
}

bool remote_introduce(const struct cli_call *call, struct remote *remote, struct error *err) {
    if (!remote_learn_network(call, remote, err)) return false;
    const char *named = cli_value(call, "key");
    remote->key =
        named ? key_file_read(named, KEY_SIGNING, err) : publisher_key(remote->state.text, err);
    return remote->key != NULL;
}

void remote_close(struct remote *remote) {
    http_close(&remote->http);
    key_free(&remote->key);
}

bool remote_get(void *remote, const char *path, size_t limit, struct buffer *answer,
                struct error *err) {
    return http_send(((const struct remote *)remote)->http,
                     &(struct http_request){.path = path, .limit = limit}, answer, err);
}

bool remote_sign(const struct remote *remote, struct draft draft, struct statement *statement,
                 struct error *err) {
    draft.network = remote->network.id;
    draft.signed_at = clock_unix_seconds();
    return statement_sign(&draft, remote->key, statement, err);
}

static bool keep_receipt(const struct remote *remote, const struct statement *statement,
                         const char *proof, struct error *err) {
    struct path stem =
        path_format("%s/receipts/%s", remote->state.text, digest_hex(&statement->id).text);
    return statement_write_file(statement, path_format("%s.json", stem.text).text, err) &&
           file_write(path_format("%s.tlog-proof", stem.text).text, proof, strlen(proof), err);
}

static bool post_statement(const struct remote *remote, const char *path, const struct buffer *body,
                           const struct statement *statement, struct submission *submission,
                           struct error *err) {
    struct http_request request = {
        .method = "POST", .path = path, .body = body, .limit = 2 * CHECKPOINT_LIMIT};
    json_auto_t *answer = http_send_for_json(remote->http, &request, err);
    if (!answer) return false;
    *submission =
        (struct submission){json_count_at(answer, "entry"), !json_is_false(json_at(answer, "new"))};
    const char *text = json_text_at(answer, "proof");
    if (!text[0] && !submission->is_new) return true;
    struct log_proof proof;
    if (!log_proof_check(text, &remote->network.genesis.log_key, &statement->entry, &proof, err)) {
        err->code = ERR_ENVIRONMENT;
        error_advise(err, "It may not have been logged. Tell the coordinator's operator.");
        return FAIL_WITHIN(err, "the coordinator's receipt");
    }
    submission->entry = proof.index;
    return keep_receipt(remote, statement, text, err) ||
           FAIL_WITHIN(err, "it is logged, but its receipt is not kept");
}

bool remote_submit(const struct remote *remote, const struct statement *statement,
                   struct submission *submission, struct error *err) {
    return post_statement(remote, API_PREFIX "/statements", &statement->entry, statement,
                          submission, err);
}

bool remote_submit_note(const struct remote *remote, const struct statement *statement,
                        const struct note_text *text, struct submission *submission,
                        struct error *err) {
    json_auto_t *posted = json_pack("{s:o, s:o}", "envelope", statement_envelope(statement),
                                    "content", record_write(note_text_fields, text));
    buffer_scoped body = {0};
    json_append_compact(&body, posted);
    return post_statement(remote, API_PREFIX "/notes", &body, statement, submission, err);
}

static bool upload_blob(const struct remote *remote, const struct digest *digest,
                        const struct buffer *data, struct error *err) {
    struct upload upload = {data->size};
    SCOPED(statement_free) struct statement permit = {0};
    if (!remote_sign(remote,
                     (struct draft){.kind = STATEMENT_UPLOAD,
                                    .subject = *digest,
                                    .fields = upload_fields,
                                    .body = &upload},
                     &permit, err))
        return false;
    buffer_scoped header = {0};
    buffer_append_text(&header, UPLOAD_HEADER ": ");
    base64_append(&header, permit.entry.data, permit.entry.size);
    struct blob_path path = network_blob_path(digest);
    struct http_request request = {.method = "PUT",
                                   .path = path.text,
                                   .header = buffer_text(&header),
                                   .content_type = "application/octet-stream",
                                   .body = data,
                                   .limit = KIB(16)};
    buffer_scoped answer = {0};
    return http_send(remote->http, &request, &answer, err);
}

bool remote_upload_bundle(const struct remote *remote, const struct bundle *bundle,
                          struct error *err) {
    FOR_EACH_ITEM (struct bundle_blob, held, &bundle->blobs)
        if (!upload_blob(remote, &held->blob.digest, &held->data, err)) return false;
    return upload_blob(remote, &bundle->digest, &bundle->manifest, err);
}

json_t *remote_get_json(struct http_client *http, const char *path, struct error *err) {
    return http_send_for_json(http, &(struct http_request){.path = path, .limit = API_ANSWER_LIMIT},
                              err);
}

/* The user may be about to sign for this run, so it must be the one that they named. */
json_t *remote_run_status(struct http_client *http, const char *name, struct error *err) {
    struct label parsed;
    if (!run_name_parse(name, &parsed, err)) return NULL;
    json_auto_t *status =
        remote_get_json(http, path_format(API_PREFIX "/runs/%s", parsed.text).text, err);
    if (!status) return NULL;
    struct digest run;
    if (digest_parse(json_text_at(status, "run"), &run) &&
        (text_starts_with(digest_hex(&run).text, parsed.text) ||
         text_equal(json_text_at(status, "imported.origin.id"), parsed.text)))
        return json_incref(status);
    error_set(err, ERR_ENVIRONMENT, "Check that the URL is a krerun coordinator's.",
              "%s did not answer with that run", http_url(http));
    return NULL;
}

bool remote_find_run(struct http_client *http, const char *name, struct digest *run,
                     struct error *err) {
    json_auto_t *status = remote_run_status(http, name, err);
    return status && digest_parse(json_text_at(status, "run"), run);
}

bool remote_entry(const struct remote *remote, uint64_t index, struct statement *statement,
                  struct error *err) {
    struct log_proof proof;
    json_auto_t *answer =
        remote_get_json(remote->http, path_format(API_PREFIX "/entries/%" PRIu64, index).text, err);
    return answer && statement_open(json_at(answer, "envelope"), statement, err) &&
           log_proof_check(json_text_at(answer, "proof"), &remote->network.genesis.log_key,
                           &statement->entry, &proof, err) &&
           (proof.index == index ||
            FAIL(err, ERR_FALSE, "Tell the coordinator's operator.",
                 "the coordinator gave entry %" PRIu64 " for entry %" PRIu64, proof.index, index));
}

bool check_licence(const struct cli_call *call, const char *folder, const struct bundle *bundle,
                   struct error *err) {
    buffer_scoped libraries = {0};
    return cli_flag(call, "with-nvidia-code") || !bundle_holds_nvidia_code(bundle, &libraries) ||
           FAIL(err, ERR_USAGE, NVIDIA_CODE_ADVICE,
                "nothing was sent: %s holds code from NVIDIA's %s, and would be public for good",
                folder, buffer_text(&libraries));
}
