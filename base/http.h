/* Bounded HTTP requests through libcurl. A target of its own: keys/, protocol/ and kernels/ never
 * link it. */
#ifndef KRERUN_BASE_HTTP_H
#define KRERUN_BASE_HTTP_H

#include "base/json.h"

struct http_client;

struct http_request {
    const char *method; /* NULL for GET */
    const char *path;   /* appended to the client's URL */
    const char *header; /* one more "Name: value" line, or NULL */
    const char *content_type;
    const struct buffer *body;
    bool follows_redirects;
    size_t limit; /* the largest answer that is accepted */
    long seconds; /* for the whole request; 0 for as long as it keeps moving */
};

bool http_is_url(const char *text);
struct http_client *http_open(const char *url, struct error *err);
void http_close(struct http_client **client);
/* From now on `keep_going` is called often during a request, which ends if it returns false. NULL
 * undoes that. */
void http_mind(struct http_client *client, bool (*keep_going)(void *context), void *context);
/* The client's URL with no final slash, and the host in it. */
const char *http_url(const struct http_client *client);
const char *http_host(const struct http_client *client);

/* Replaces the contents of `answer`. A status other than 2xx is an error, which carries the
 * server's RFC 9457 `detail` and `remedy` when it sent them. */
bool http_send(struct http_client *client, const struct http_request *request,
               struct buffer *answer, struct error *err);
/* How the latest request went, for a caller that must not repeat one. */
struct http_outcome {
    long status;                  /* 0 if there was no answer */
    bool may_have_arrived;        /* false only if not a byte of it was sent */
    uint64_t retry_after_seconds; /* 0 unless the server said */
};
struct http_outcome http_last_outcome(const struct http_client *client);
bool http_is_loopback(const struct http_client *client);
/* Appends text as it must stand in a URL's query. */
void http_append_escaped(struct http_client *client, const char *text, struct buffer *out);

/* The same as http_send, for an answer that is a JSON object. */
json_t *http_send_for_json(struct http_client *client, const struct http_request *request,
                           struct error *err);

#endif
