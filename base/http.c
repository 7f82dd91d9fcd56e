#include "base/http.h"

#include <curl/curl.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/process.h"
#include "base/stop.h"
#include "base/text.h"

#define LONGEST_PAUSE_SECONDS 30
#define MOST_PAUSES 5
#define CONNECT_SECONDS 10L
/* A transfer ends when it stays below this speed for this long, so no server can hold us. */
#define SLOWEST_BYTES_PER_SECOND 1024L
#define SLOW_SECONDS 30L
#define PROBLEM_LIMIT KIB(16)

struct http_client {
    CURL *curl;
    char url[1024], host[256];
    bool (*keep_going)(void *context);
    void *context;
};

struct transfer {
    const struct http_client *client;
    const struct http_request *request;
    struct buffer *answer;
    bool too_large;
};

bool http_is_url(const char *text) {
    return strncasecmp(text, "http://", 7) == 0 || strncasecmp(text, "https://", 8) == 0;
}

static bool read_host(struct http_client *client) {
    CURLU *parsed = curl_url();
    char *host = NULL;
    bool ok = parsed && curl_url_set(parsed, CURLUPART_URL, client->url, 0) == CURLUE_OK &&
              curl_url_get(parsed, CURLUPART_HOST, &host, 0) == CURLUE_OK;
    if (ok) TEXT_COPY(client->host, host);
    curl_free(host);
    curl_url_cleanup(parsed);
    return ok;
}

struct http_client *http_open(const char *url, struct error *err) {
    struct http_client *client = allocate(1, sizeof *client);
    size_t length = strlen(url);
    while (length > 0 && url[length - 1] == '/') length--;
    TEXT_FORMAT(client->url, "%.*s", (int)length, url);
    if (length >= sizeof client->url) {
        error_set(err, ERR_USAGE, "Write it as http://HOST:PORT or https://HOST.",
                  "a server's URL has at most %zu bytes", sizeof client->url - 1);
    } else if (!http_is_url(url) || strpbrk(url, "?#") || !read_host(client)) {
        error_set(err, ERR_USAGE, "Write it as http://HOST:PORT or https://HOST.",
                  "'%.200s' is not a server's URL", url);
    } else {
        client->curl = curl_easy_init();
        if (client->curl) return client;
        error_set(err, ERR_ENVIRONMENT, "Reinstall libcurl.", "libcurl cannot start");
    }
    http_close(&client);
    return NULL;
}

void http_close(struct http_client **client) {
    if (!*client) return;
    curl_easy_cleanup((*client)->curl);
    free(*client);
    *client = NULL;
}

void http_mind(struct http_client *client, bool (*keep_going)(void *context), void *context) {
    client->keep_going = keep_going;
    client->context = context;
}

static bool is_called_off(const struct http_client *client) {
    return stop_requested() || (client->keep_going && !client->keep_going(client->context));
}

const char *http_url(const struct http_client *client) {
    return client->url;
}

const char *http_host(const struct http_client *client) {
    return client->host;
}

static size_t take_piece(char *piece, size_t unit, size_t count, void *context) {
    struct transfer *transfer = context;
    size_t size = unit * count;
    transfer->too_large =
        transfer->answer->size + size > max_u64(transfer->request->limit, PROBLEM_LIMIT);
    if (transfer->too_large) return 0;
    buffer_append(transfer->answer, piece, size);
    return size;
}

static int ask_to_go_on(void *context, curl_off_t to_receive, curl_off_t received,
                        curl_off_t to_send, curl_off_t sent) {
    (void)to_receive, (void)received, (void)to_send, (void)sent;
    return is_called_off(((struct transfer *)context)->client);
}

/* A packaged libcurl knows only the place where its own distribution keeps certificates. The
 * agent's tarball brings some too, for a bare container. Empty where there are none. */
static struct path find_certificates(void) {
    static const char *const places[] = {
        "/etc/ssl/certs/ca-certificates.crt",                /* Debian, Ubuntu, Arch */
        "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", /* Fedora, RHEL, Amazon Linux */
        "/etc/pki/tls/certs/ca-bundle.crt",                  /* their older releases */
        "/etc/ssl/ca-bundle.pem",                            /* SUSE */
    };
    /* Even if it is missing: a slip must not widen the trust that it was set to narrow. */
    const char *chosen = getenv("SSL_CERT_FILE");
    if (chosen && chosen[0]) return path_format("%s", chosen);
    for (size_t i = 0; i < ARRAY_LEN(places); i++)
        if (path_exists(places[i])) return path_format("%s", places[i]);
    struct path packaged = path_join(process_folder().text, "../share/krerun/ca-certificates.crt");
    return path_exists(packaged.text) ? packaged : (struct path){""};
}

static void trust_certificates(CURL *curl) {
    struct path file = find_certificates();
    if (!file.text[0]) return;
    curl_easy_setopt(curl, CURLOPT_CAINFO, file.text);
    curl_easy_setopt(curl, CURLOPT_PROXY_CAINFO, file.text);
}

static bool unreachable(const char *url, CURLcode result, struct error *err) {
    error_set(err, ERR_ENVIRONMENT, "Check the URL, and that the coordinator is running.",
              "cannot reach %s: %s", url, curl_easy_strerror(result));
    if (result != CURLE_PEER_FAILED_VERIFICATION && result != CURLE_SSL_CACERT_BADFILE)
        return false;
    struct path file = find_certificates();
    if (!file.text[0])
        return FAIL_ADVISING(err, "This machine has no CA certificates. Install ca-certificates, "
                                  "or set SSL_CERT_FILE to a PEM file of them.");
    if (result == CURLE_SSL_CACERT_BADFILE)
        return FAIL_ADVISING(
            err, "No certificate can be read from %s. Set SSL_CERT_FILE to a PEM file of them.",
            file.text);
    return FAIL_ADVISING(err,
                         "Check the host's name and this machine's clock. If its CA is not in %s, "
                         "set SSL_CERT_FILE to a PEM file that has it.",
                         file.text);
}

static CURLcode perform(CURL *curl, const char *url, struct transfer *transfer) {
    const struct http_request *request = transfer->request;
    char content_type[96];
    TEXT_FORMAT(content_type, "Content-Type: %s",
                request->content_type ? request->content_type : "application/json");
    struct curl_slist *headers = request->body ? curl_slist_append(NULL, content_type) : NULL;
    if (request->header) headers = curl_slist_append(headers, request->header);

    curl_easy_reset(curl);
    trust_certificates(curl);
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, (long)request->follows_redirects);
    curl_easy_setopt(curl, CURLOPT_MAXREDIRS, 5L);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "krerun/" KRERUN_VERSION);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, CONNECT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, request->seconds);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, SLOWEST_BYTES_PER_SECOND);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, SLOW_SECONDS);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, take_piece);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, transfer);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, ask_to_go_on);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, transfer);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    if (request->body) {
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, buffer_text(request->body));
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body->size);
    }
    if (request->method) curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request->method);
    CURLcode result = curl_easy_perform(curl);
    curl_slist_free_all(headers);
    return result;
}

static enum error_code code_for_status(long status) {
    switch (status) {
    case 400: return ERR_MALFORMED;
    case 403: return ERR_FORBIDDEN;
    case 404: return ERR_NOT_FOUND;
    case 413: return ERR_TOO_LARGE;
    case 422: return ERR_FALSE;
    default: return ERR_ENVIRONMENT;
    }
}

static bool refused(const char *url, long status, const struct buffer *answer, struct error *err) {
    json_auto_t *problem = json_parse(answer->data, answer->size, err);
    if (json_text_at(problem, "detail")[0] && json_text_at(problem, "remedy")[0])
        return FAIL(err, code_for_status(status), json_text_at(problem, "remedy"), "%s",
                    json_text_at(problem, "detail"));
    return FAIL(err, status == 404 ? ERR_NOT_FOUND : ERR_ENVIRONMENT,
                "Check that the URL is a krerun coordinator's; redirects are not followed.",
                "%s answered with HTTP status %ld", url, status);
}

static bool send_once(struct http_client *client, const struct http_request *request,
                      struct buffer *answer, struct error *err) {
    buffer_scoped url = {0};
    buffer_format(&url, "%s%s", client->url, request->path);
    buffer_truncate(answer, 0);
    struct transfer transfer = {.client = client, .request = request, .answer = answer};
    CURLcode result = perform(client->curl, buffer_text(&url), &transfer);
    long status = 0;
    curl_easy_getinfo(client->curl, CURLINFO_RESPONSE_CODE, &status);
    if (result != CURLE_OK && !transfer.too_large) return unreachable(client->url, result, err);
    if (status < 200 || status > 299) return refused(buffer_text(&url), status, answer, err);
    if (transfer.too_large || answer->size > request->limit)
        return FAIL(err, ERR_TOO_LARGE, "Tell the coordinator's operator.",
                    "%s sent more than the expected %s", buffer_text(&url),
                    text_bytes(request->limit).text);
    return true;
}

struct http_outcome http_last_outcome(const struct http_client *client) {
    struct http_outcome outcome = {0};
    curl_off_t wait = 0;
    long sent = 0;
    curl_easy_getinfo(client->curl, CURLINFO_RESPONSE_CODE, &outcome.status);
    curl_easy_getinfo(client->curl, CURLINFO_RETRY_AFTER, &wait);
    curl_easy_getinfo(client->curl, CURLINFO_REQUEST_SIZE, &sent);
    outcome.retry_after_seconds = wait > 0 ? (uint64_t)wait : 0;
    outcome.may_have_arrived = sent > 0;
    return outcome;
}

/* An audit or a download asks as fast as it can, and a server may tell it to pause. */
static bool pause_as_asked(struct http_client *client, const struct http_request *request) {
    struct http_outcome outcome = http_last_outcome(client);
    if (request->method || request->seconds || outcome.status != 429 ||
        !outcome.retry_after_seconds || outcome.retry_after_seconds > LONGEST_PAUSE_SECONDS)
        return false;
    uint64_t end_ms = clock_monotonic_ms() + 1000 * outcome.retry_after_seconds;
    for (; clock_monotonic_ms() < end_ms; clock_sleep_ms(100))
        if (is_called_off(client)) return false;
    return true;
}

bool http_send(struct http_client *client, const struct http_request *request,
               struct buffer *answer, struct error *err) {
    for (int pauses = 0; !send_once(client, request, answer, err); pauses++)
        if (pauses == MOST_PAUSES || !pause_as_asked(client, request)) return false;
    return true;
}

bool http_is_loopback(const struct http_client *client) {
    return text_equal(client->host, "localhost") || text_equal(client->host, "127.0.0.1") ||
           text_equal(client->host, "[::1]");
}

void http_append_escaped(struct http_client *client, const char *text, struct buffer *out) {
    char *escaped = curl_easy_escape(client->curl, text, 0);
    if (escaped) buffer_append_text(out, escaped);
    curl_free(escaped);
}

json_t *http_send_for_json(struct http_client *client, const struct http_request *request,
                           struct error *err) {
    buffer_scoped answer = {0};
    if (!http_send(client, request, &answer, err)) return NULL;
    json_t *value = json_parse(answer.data, answer.size, err);
    if (json_is_object(value)) return value;
    json_decref(value);
    error_set(err, ERR_ENVIRONMENT, "Check that the URL is a krerun coordinator's.",
              "%s%s did not answer with a JSON object", client->url, request->path);
    return NULL;
}
