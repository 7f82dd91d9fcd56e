/* krerun search: finds runs among those that a coordinator imported. */
#include <inttypes.h>

#include "base/console.h"
#include "client/commands.h"
#include "client/remote.h"
#include "client/status_view.h"

#define DEFAULT_LIMIT 100

static bool fetch_runs(struct http_client *http, const char *words, uint64_t limit, json_t *result,
                       struct error *err) {
    json_t *runs = json_at(result, "runs");
    for (struct digest after = {0};;) {
        buffer_scoped path = {0};
        buffer_format(&path, API_PREFIX "/imports?after=%s&q=", digest_text(&after).text);
        http_append_escaped(http, words, &path);
        json_auto_t *page = remote_get_json(http, buffer_text(&path), err);
        if (!page) return false;
        json_object_set(result, "total", json_at(page, "total"));
        size_t i;
        json_t *run;
        json_array_foreach (json_at(page, "runs"), i, run)
            if (json_array_size(runs) < limit) json_array_append(runs, run);
        if (!i || json_array_size(runs) == limit ||
            !digest_parse(json_text_at(page, "next"), &after))
            return true;
    }
}

static bool run_search(const struct cli_call *call, struct error *err) {
    SCOPED(remote_close) struct remote remote = {0};
    json_auto_t *result = json_pack("{s:i, s:[]}", "total", 0, "runs");
    uint64_t limit = DEFAULT_LIMIT;
    buffer_scoped words = {0};
    for (size_t i = 0; i < CLI_MAX_OPERANDS && call->operands[i]; i++)
        buffer_format(&words, "%s ", call->operands[i]);
    if (!cli_number(call, "limit", 1, 1000000, &limit, err) || !remote_open(call, &remote, err) ||
        !fetch_runs(remote.http, buffer_text(&words), limit, result, err))
        return false;
    if (cli_flag(call, "json")) {
        print_json(result);
        return true;
    }
    size_t i;
    json_t *run;
    json_array_foreach (json_at(result, "runs"), i, run) {
        uint64_t ns = json_count_at(run, "latencyNs");
        const char *state =
            json_is_true(json_at(run, "canBind")) ? "needs a bundle" : "cannot be rerun";
        print_line(
            "%.19s %s  %-19s  %-15s  %s (%s)%s%s", json_text_at(run, "run"),
            text_padded(ns ? text_duration(ns).text : "-", -10).text, json_text_at(run, "hardware"),
            json_at(run, "cannotRerunBecause") ? state : level_text(run).text,
            json_text_at(run, "title"), json_text_at(run, "source"),
            json_at(run, "cannotRerunBecause") && json_is_true(json_at(run, "implausible"))
                ? ", implausible"
                : "",
            json_is_true(json_at(run, "retractedByIndex")) ? ", which the index has retracted"
                                                           : "");
    }
    uint64_t total = json_count_at(result, "total");
    if (i < total)
        print_progress("These are %zu of %" PRIu64 ". Add words, or raise --limit.", i, total);
    if (!total) print_progress("No imported run matches.");
    return true;
}

const struct cli_command search_command = {
    .name = "search",
    .operands = {"[WORD]", "[WORD]", "[WORD]"},
    .summary = "List the runs that the coordinator imported from KernelIndex",
    .details = "Each word must be in the run's title, hardware or source, as in `krerun search "
               "vectoradd h100`.",
    .options = {{.name = "limit",
                 .placeholder = "N",
                 .help = "list no more than this; default 100"},
                OPTION_SERVER,
                OPTION_JSON},
    .run = run_search,
};
