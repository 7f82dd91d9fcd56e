#include "coordinator/blobs.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/encoding.h"
#include "coordinator/coordinator.h"

/* Blobs that no claim has followed yet, from all publishers together. */
#define UNADMITTED_LIMIT (4 * BUNDLE_TOTAL_LIMIT)

struct download {
    struct journal *journal;
    struct digest digest;
    uint64_t next_piece;
};

struct incoming {
    struct blob blob;
    uint64_t received;
    int spool;
    crypto_hash_sha256_state hash;
};

static struct journal *journal_of(const struct exchange *exchange) {
    return &((struct coordinator *)exchange->context)->journal;
}

static bool digest_from_path(const struct exchange *exchange, struct digest *digest,
                             struct error *err) {
    return digest_parse(exchange->rest, digest) ||
           FAIL(err, ERR_MALFORMED, "Name a blob as sha256: and 64 lower-case hex digits.",
                "'%.80s' is not a digest", exchange->rest);
}

static bool next_piece(void *state, struct buffer *piece) {
    struct download *download = state;
    struct error ignored;
    journal_begin(download->journal, ACCESS_READ);
    return journal_end(download->journal,
                       store_blob_piece(download->journal->store, &download->digest,
                                        download->next_piece++, piece),
                       &ignored);
}

bool blob_download(struct exchange *exchange, struct error *err) {
    struct download *download = allocate(1, sizeof *download);
    struct journal *journal = download->journal = journal_of(exchange);
    exchange->stream = (struct web_stream){.next = next_piece, .state = download};
    exchange->content_type = "application/octet-stream";
    exchange->immutable = true;
    if (!digest_from_path(exchange, &download->digest, err)) return false;
    journal_begin(journal, ACCESS_READ);
    exchange->stream.size = store_blob_size(journal->store, &download->digest, true);
    return journal_end(journal, true, err) &&
           (exchange->stream.size ||
            FAIL(err, ERR_NOT_FOUND, "Publish the bundle that holds it.",
                 "no admitted bundle holds the blob %s", digest_short(&download->digest).text));
}

static bool read_permit(const struct exchange *exchange, struct blob *blob, struct error *err) {
    const char *header = exchange_header(exchange, UPLOAD_HEADER);
    buffer_scoped envelope = {0};
    if (!digest_from_path(exchange, &blob->digest, err)) return false;
    if (!header || !base64_decode(header, strlen(header), &envelope))
        return FAIL(err, ERR_MALFORMED, "Upload with `krerun publish`.",
                    "an upload needs a signed statement, in base64, in its " UPLOAD_HEADER
                    " header");
    SCOPED(statement_free) struct statement statement = {0};
    struct upload upload;
    if (!statement_open_text(envelope.data, envelope.size, &statement, err) ||
        !statement_read(&statement, STATEMENT_UPLOAD, upload_fields, &upload, err))
        return false;
    blob->bytes = upload.bytes;
    return (digest_equal(&statement.subject, &blob->digest) &&
            digest_equal(&statement.network, &journal_of(exchange)->network.id)) ||
           FAIL(err, ERR_FORBIDDEN, "Sign a statement for this blob and this coordinator.",
                "the upload was signed for another blob or network");
}

static bool spool_failed(struct error *err) {
    return FAIL(err, ERR_ENVIRONMENT, "Check the free space in the coordinator's folder.",
                "cannot spool an upload: %s", strerror(errno));
}

bool blob_upload_begin(struct exchange *exchange, struct error *err) {
    struct incoming *incoming = exchange->state = allocate(1, sizeof *incoming);
    incoming->spool = -1;
    if (!read_permit(exchange, &incoming->blob, err)) return false;
    crypto_hash_sha256_init(&incoming->hash);
    struct path path = path_join(journal_of(exchange)->folder.text, ".upload-XXXXXX");
    incoming->spool = mkostemp(path.text, O_CLOEXEC);
    return (incoming->spool >= 0 && unlink(path.text) == 0) || spool_failed(err);
}

bool blob_upload_take(struct exchange *exchange, const void *data, size_t size, struct error *err) {
    struct incoming *incoming = exchange->state;
    incoming->received += size;
    if (incoming->received > incoming->blob.bytes)
        return FAIL(err, ERR_TOO_LARGE, "Send the blob that was signed for.",
                    "the body is longer than the %" PRIu64 " bytes signed for",
                    incoming->blob.bytes);
    crypto_hash_sha256_update(&incoming->hash, data, size);
    return descriptor_write_all(incoming->spool, data, size) || spool_failed(err);
}

static bool store_spool(struct database *store, const struct incoming *incoming,
                        struct error *err) {
    const struct blob *blob = &incoming->blob;
    store_blob_begin(store, blob, clock_unix_seconds());
    if (store_unadmitted_bytes(store) > UNADMITTED_LIMIT)
        return FAIL(err, ERR_ENVIRONMENT, "They are dropped after an hour.",
                    "too many uploads are waiting for their claims");
    for (uint64_t at = 0; at < blob->bytes; at += BLOB_PIECE_BYTES) {
        buffer_scoped piece = {0};
        size_t size = min_u64(BLOB_PIECE_BYTES, blob->bytes - at);
        if (pread(incoming->spool, buffer_extend(&piece, size), size, (off_t)at) != (ssize_t)size)
            return spool_failed(err);
        store_blob_put_piece(store, &blob->digest, at / BLOB_PIECE_BYTES, &piece);
    }
    return true;
}

bool blob_upload_finish(struct exchange *exchange, struct error *err) {
    struct incoming *incoming = exchange->state;
    struct journal *journal = journal_of(exchange);
    struct digest actual;
    crypto_hash_sha256_final(&incoming->hash, actual.bytes);
    if (incoming->received != incoming->blob.bytes ||
        !digest_equal(&actual, &incoming->blob.digest))
        return FAIL(err, ERR_MALFORMED, "Upload it again; nothing was kept.",
                    "blob %s is damaged: the %" PRIu64 " bytes that arrived hash to %s",
                    digest_short(&incoming->blob.digest).text, incoming->received,
                    digest_short(&actual).text);
    exchange_answer_json(exchange, json_pack("{s:s, s:I}", "blob", digest_text(&actual).text,
                                             "bytes", (json_int_t)incoming->received));
    journal_begin(journal, ACCESS_WRITE);
    return journal_end(journal, store_spool(journal->store, incoming, err), err);
}

void blob_upload_release(struct exchange *exchange) {
    struct incoming *incoming = exchange->state;
    if (incoming && incoming->spool >= 0) close(incoming->spool);
    free(incoming);
}
