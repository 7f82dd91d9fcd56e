#include "coordinator/board/board.h"

#include <string.h>

#include "base/clock.h"
#include "base/console.h"
#include "coordinator/imports.h"
#include "coordinator/intake.h"
#include "coordinator/quotas.h"

#define LETTERS_AND_DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

/* The length of the host and port that the text starts with. They go into commands and TeX. */
static size_t host_length(const char *text) {
    return min_u64(strspn(text, LETTERS_AND_DIGITS ".-:[]"), 255);
}

static const char *after_scheme(const char *url) {
    return text_starts_with(url, "https://") || text_starts_with(url, "http://")
               ? strchr(url, '/') + 2
               : "";
}

bool board_check_public_url(const char *url, struct error *err) {
    if (!url) return true;
    const char *host = after_scheme(url);
    const char *rest = host + host_length(host);
    return (rest > host && (!*rest || text_equal(rest, "/"))) ||
           FAIL(err, ERR_USAGE, "Write it as https://reruns.example.org, with no path.",
                "--public-url is not the URL of a site");
}

static struct path site_of(const struct exchange *exchange) {
    const char *url = ((const struct coordinator *)exchange->context)->public_url;
    if (url) return path_format("%.*s", (int)(strlen(url) - text_ends_with(url, "/")), url);
    const char *host = exchange_header(exchange, "Host");
    return path_format("%s://%s",
                       text_equal(exchange_header(exchange, "X-Forwarded-Proto"), "https") ? "https"
                                                                                           : "http",
                       host && *host && !host[host_length(host)] ? host : "localhost");
}

/* A log's name may hold what a shell would act on. */
static void append_shell_word(struct buffer *out, const char *text) {
    bool is_plain = !text[strspn(text, LETTERS_AND_DIGITS "+-./:=_")];
    if (!is_plain) buffer_append_text(out, "'");
    for (; *text; text++) buffer_format(out, *text == '\'' ? "'\\%c'" : "%c", *text);
    if (!is_plain) buffer_append_text(out, "'");
}

static void answer_with_page(struct exchange *exchange, drawing *draw, const json_t *described) {
    const struct genesis *genesis =
        &((const struct coordinator *)exchange->context)->journal.network.genesis;
    struct path site = site_of(exchange);
    buffer_scoped log_key = {0};
    append_shell_word(&log_key, verifier_key_format(&genesis->log_key).text);
    draw(&(struct page){&exchange->answer, site.text, genesis->log_key.name, buffer_text(&log_key),
                        genesis->sandbox},
         described);
    exchange->content_type = "text/html; charset=utf-8";
    exchange->is_page = true;
}

bool board_show(struct exchange *exchange, view *describe, drawing *draw, struct error *err) {
    json_auto_t *described = describe(exchange, true, err);
    if (described) answer_with_page(exchange, draw, described);
    return described != NULL;
}

bool board_show_badge(struct exchange *exchange, struct error *err) {
    json_auto_t *status = view_run(exchange, false, err);
    if (status) draw_badge(&exchange->answer, status);
    exchange->content_type = "image/svg+xml";
    return status != NULL;
}

void board_explain(struct exchange *exchange, const json_t *problem) {
    answer_with_page(exchange, draw_problem, problem);
}

/* Otherwise any site could spend its own visitors' quotas here. Browsers send Sec-Fetch-Site only
 * over HTTPS or to this machine, and Origin with every form. */
static bool is_from_this_site(const struct exchange *exchange) {
    const char *relation = exchange_header(exchange, "Sec-Fetch-Site");
    const char *origin = exchange_header(exchange, "Origin");
    if (relation) return text_equal(relation, "same-origin");
    return !origin || text_equal(origin, site_of(exchange).text) ||
           text_equal(after_scheme(origin), exchange_header(exchange, "Host"));
}

static bool charge_visitor(const struct exchange *exchange, struct journal *journal,
                           struct error *err) {
    struct charge charge = {QUOTA_BOARD_REQUESTS, 1, *key_public(journal->coordinator_key),
                            exchange->origin};
    if (quotas_charge(journal, &charge, err)) return true;
    uint64_t seconds = err->retry_after_seconds;
    error_set(err, ERR_LIMITED, "Use `krerun request`, which has a larger quota.",
              "the board takes no more requests from you for now");
    err->retry_after_seconds = seconds;
    return false;
}

static bool log_request(const struct exchange *exchange, struct journal *journal,
                        struct digest *run, struct error *err) {
    if (!imports_find_run(journal, exchange->rest, run, err)) return false;
    json_auto_t *brief = imports_describe_briefly(journal, run);
    if (json_at(brief, "cannotRerunBecause") && !flag_at(brief, "canBind"))
        return FAIL(err, ERR_FORBIDDEN, "Its page says what is missing.",
                    "that run cannot be rerun, as %s", json_text_at(brief, "cannotRerunBecause"));
    if (store_count_requests(journal->store, run, NULL)) return true;
    SCOPED(statement_free) struct statement statement = {0};
    SCOPED(receipt_free) struct receipt receipt = {0};
    struct request request = {digest_random()};
    struct draft draft = {STATEMENT_REQUEST,    *run,           journal->network.id,
                          clock_unix_seconds(), request_fields, &request};
    return charge_visitor(exchange, journal, err) &&
           statement_sign(&draft, journal->coordinator_key, &statement, err) &&
           intake_accept(journal, &statement, NULL, &receipt, err);
}

bool board_request_rerun(struct exchange *exchange, struct error *err) {
    if (!is_from_this_site(exchange))
        return FAIL(err, ERR_FORBIDDEN, "Use the button on the run's own page.",
                    "another site sent this request");
    struct digest run;
    struct journal *journal = exchange_begin(exchange, ACCESS_WRITE);
    if (!journal_end(journal, log_request(exchange, journal, &run, err), err)) return false;
    print_event("a visitor of the board asks for run %s", digest_short(&run).text);
    exchange->status = 303;
    exchange->content_type = "text/plain; charset=utf-8";
    exchange->header.name = "Location";
    TEXT_FORMAT(exchange->header.value, "/runs/%s#queue", digest_hex(&run).text);
    return true;
}
