#include "coordinator/web.h"

#include <microhttpd.h>
#include <stdlib.h>
#include <string.h>

#include "base/console.h"
#include "base/text.h"

#define MAX_CONNECTIONS 256U
#define IDLE_SECONDS 30U
#define STREAM_BLOCK KIB(32)

struct web {
    struct MHD_Daemon *daemon;
    const struct route *routes;
    void *context;
};

struct request {
    struct exchange exchange;
    const struct route *route;
    uint64_t received;
    struct error failure;
};

struct streaming {
    struct web_stream stream;
    struct buffer piece;
    size_t sent;
};

const char *exchange_header(const struct exchange *exchange, const char *name) {
    return MHD_lookup_connection_value(exchange->connection, MHD_HEADER_KIND, name);
}

const char *exchange_parameter(const struct exchange *exchange, const char *name) {
    return MHD_lookup_connection_value(exchange->connection, MHD_GET_ARGUMENT_KIND, name);
}

void exchange_answer_json(struct exchange *exchange, json_t *value) {
    json_append_indented(&exchange->answer, value);
    json_decref(value);
}

static ssize_t read_stream(void *context, uint64_t position, char *out, size_t room) {
    struct streaming *streaming = context;
    (void)position;
    if (streaming->sent == streaming->piece.size) {
        streaming->sent = 0;
        buffer_truncate(&streaming->piece, 0);
        if (!streaming->stream.next(streaming->stream.state, &streaming->piece) ||
            !streaming->piece.size)
            return MHD_CONTENT_READER_END_WITH_ERROR;
    }
    size_t size = min_u64(room, streaming->piece.size - streaming->sent);
    memcpy(out, streaming->piece.data + streaming->sent, size);
    streaming->sent += size;
    return (ssize_t)size;
}

static void free_stream(void *context) {
    struct streaming *streaming = context;
    buffer_free(&streaming->piece);
    free(streaming->stream.state);
    free(streaming);
}

static struct MHD_Response *make_response(struct exchange *exchange) {
    if (!exchange->stream.next) /* The exchange outlives the response. */
        return MHD_create_response_from_buffer(exchange->answer.size, exchange->answer.data,
                                               MHD_RESPMEM_PERSISTENT);
    struct streaming *streaming = allocate(1, sizeof *streaming);
    streaming->stream = exchange->stream;
    exchange->stream.state = NULL;
    return MHD_create_response_from_callback(exchange->stream.size, STREAM_BLOCK, read_stream,
                                             streaming, free_stream);
}

static enum MHD_Result respond(struct exchange *exchange, const char *allow) {
    struct MHD_Response *response = make_response(exchange);
    if (!response) return MHD_NO;
    MHD_add_response_header(response, "Content-Type", exchange->content_type);
    MHD_add_response_header(response, "Cache-Control",
                            exchange->immutable ? "public, max-age=31536000, immutable"
                                                : "no-store");
    /* Strangers upload the blobs, so no browser may take one for a page. */
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    MHD_add_response_header(response, "Content-Security-Policy", "default-src 'none'; sandbox");
    if (allow) MHD_add_response_header(response, "Allow", allow);
    enum MHD_Result result = MHD_queue_response(exchange->connection, exchange->status, response);
    MHD_destroy_response(response);
    return result;
}

static unsigned status_for(enum error_code code) {
    switch (code) {
    case ERR_FALSE: return MHD_HTTP_UNPROCESSABLE_CONTENT;
    case ERR_NOT_FOUND: return MHD_HTTP_NOT_FOUND;
    case ERR_FORBIDDEN: return MHD_HTTP_FORBIDDEN;
    case ERR_TOO_LARGE: return MHD_HTTP_CONTENT_TOO_LARGE;
    case ERR_ENVIRONMENT: return MHD_HTTP_SERVICE_UNAVAILABLE;
    default: return MHD_HTTP_BAD_REQUEST;
    }
}

/* `allow` lists the path's methods, when the request used another. */
static enum MHD_Result refuse(struct request *request, const char *allow) {
    struct exchange *exchange = &request->exchange;
    struct error *failure = &request->failure;
    if (failure->code == ERR_ENVIRONMENT) {
        /* The cause names our paths, so it is for the operator and not for the peer. */
        print_event("a request failed: %s. %s", failure->message, failure->remedy);
        error_set(failure, ERR_ENVIRONMENT,
                  "Nothing was recorded. Try again later, or tell the operator.",
                  "the coordinator's storage is full or has failed");
    }
    exchange->status = allow ? MHD_HTTP_METHOD_NOT_ALLOWED : status_for(failure->code);
    exchange->content_type = "application/problem+json";
    exchange->immutable = false;
    exchange->stream.next = NULL;
    buffer_truncate(&exchange->answer, 0);
    exchange_answer_json(
        exchange,
        json_pack("{s:s, s:s, s:i, s:o, s:o}", "type", "about:blank", "title",
                  MHD_get_reason_phrase_for(exchange->status), "status", (int)exchange->status,
                  "detail", json_printable(failure->message), "remedy",
                  json_printable(failure->remedy[0] ? failure->remedy : "See docs/protocol.md.")));
    return respond(exchange, allow);
}

static bool within_limit(struct request *request, uint64_t size) {
    return size <= request->route->body_limit ||
           FAIL(&request->failure, ERR_TOO_LARGE, "Send less; docs/protocol.md lists the limits.",
                "the body is larger than this route's limit of %s",
                text_bytes(request->route->body_limit).text);
}

static enum MHD_Result begin_request(const struct web *web, struct request *request,
                                     const char *method, const char *path) {
    buffer_scoped allowed = {0};
    for (const struct route *route = web->routes; route->path; route++) {
        if (text_ends_with(route->path, "/") ? !text_starts_with(path, route->path)
                                             : !text_equal(path, route->path))
            continue;
        buffer_format(&allowed, "%s%s", allowed.size ? ", " : "", route->method);
        if (text_equal(route->method, text_equal(method, "HEAD") ? "GET" : method))
            request->route = route;
    }
    if (!request->route) {
        error_set(&request->failure, ERR_NOT_FOUND, "docs/protocol.md lists the routes.",
                  "there is no route %.16s %.200s", method, path);
        return refuse(request, allowed.size ? buffer_text(&allowed) : NULL);
    }
    request->exchange.rest = path + strlen(request->route->path);
    const char *length = exchange_header(&request->exchange, "Content-Length");
    bool ok =
        within_limit(request, length ? strtoull(length, NULL, 10) : 0) &&
        (!request->route->begin || request->route->begin(&request->exchange, &request->failure));
    return ok ? MHD_YES : refuse(request, NULL);
}

static enum MHD_Result handle(void *context, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *data,
                              size_t *size, void **state) {
    const struct web *web = context;
    struct request *request = *state;
    (void)version;
    if (!request) {
        *state = request = allocate(1, sizeof *request);
        request->exchange = (struct exchange){.context = web->context,
                                              .connection = connection,
                                              .status = MHD_HTTP_OK,
                                              .content_type = "application/json"};
        return begin_request(web, request, method, path);
    }
    const struct route *route = request->route;
    if (*size == 0)
        return !request->failure.code && route->answer(&request->exchange, &request->failure)
                   ? respond(&request->exchange, NULL)
                   : refuse(request, NULL);
    /* No answer can be given in the middle of a body. One that is a little too long is read to its
     * end, so that its sender learns why, and an endless one is cut. */
    request->received += *size;
    if (request->received > route->body_limit + MIB(1)) return MHD_NO;
    if (!request->failure.code && within_limit(request, request->received)) {
        if (route->take)
            route->take(&request->exchange, data, *size, &request->failure);
        else
            buffer_append(&request->exchange.body, data, *size);
    }
    *size = 0;
    return MHD_YES;
}

static void finish(void *context, struct MHD_Connection *connection, void **state,
                   enum MHD_RequestTerminationCode why) {
    struct request *request = *state;
    (void)context, (void)connection, (void)why;
    if (!request) return;
    if (request->route && request->route->release) request->route->release(&request->exchange);
    buffer_free(&request->exchange.body);
    buffer_free(&request->exchange.answer);
    free(request->exchange.stream.state);
    free(request);
    *state = NULL;
}

struct web *web_open(int listener, const struct route *routes, void *context, struct error *err) {
    struct web *web = allocate(1, sizeof *web);
    *web = (struct web){.routes = routes, .context = context};
    web->daemon = MHD_start_daemon(MHD_USE_EPOLL, 0, NULL, NULL, handle, web,
                                   MHD_OPTION_LISTEN_SOCKET, listener, MHD_OPTION_CONNECTION_LIMIT,
                                   MAX_CONNECTIONS, MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS,
                                   MHD_OPTION_NOTIFY_COMPLETED, finish, NULL, MHD_OPTION_END);
    if (web->daemon) return web;
    error_set(err, ERR_ENVIRONMENT,
              "Raise the limit on open files, and check that libmicrohttpd has epoll.",
              "cannot start the HTTP server");
    free(web);
    return NULL;
}

void web_close(struct web *web) {
    if (web) MHD_stop_daemon(web->daemon);
    free(web);
}

int web_descriptor(const struct web *web) {
    return MHD_get_daemon_info(web->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
}

long web_patience_ms(const struct web *web, long longest_ms) {
    MHD_UNSIGNED_LONG_LONG wanted;
    return MHD_get_timeout(web->daemon, &wanted) == MHD_YES
               ? (long)min_u64(wanted, (uint64_t)longest_ms)
               : longest_ms;
}

void web_pump(struct web *web) {
    MHD_run(web->daemon);
}
