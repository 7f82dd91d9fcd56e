/* krerun request and cancel: ask for reruns of a run and follow them, or stop asking. */
#include <inttypes.h>

#include "base/clock.h"
#include "base/console.h"
#include "client/commands.h"
#include "client/remote.h"
#include "client/status_view.h"
#include "protocol/policy.h"

#define DEFAULT_TIMEOUT_SECONDS 3600
#define FIRST_POLL_MS 100
#define SLOWEST_POLL_MS 2000
/* A coordinator that restarts is back within this, and the request is still queued. */
#define OUTAGE_PATIENCE_MS 30000

struct watch {
    struct digest run, against; /* the second is zero unless two runs are compared */
    uint64_t request_entry, timeout_seconds;
    enum level goal; /* LEVEL_REPORTED if none was given */
    uint64_t shown_entry;
    struct buffer shown_queue;
    json_t *status;
    json_t *topic; /* borrowed from that: itself, or its comparison. Has `reruns` and `queue`. */
};

static void watch_free(struct watch *watch) {
    buffer_free(&watch->shown_queue);
    json_decref(watch->status);
}

static enum level level_named(const char *name) {
    unsigned level = LEVEL_REPORTED;
    text_find_name(level_names, name, &level);
    return (enum level)level;
}

static bool goal_is_reached(const struct watch *watch) {
    return watch->goal != LEVEL_REPORTED &&
           level_named(json_text_at(watch->status, "level")) >= watch->goal;
}

/* The latest rerun after an entry that has this value, or NULL. One that is voided or revoked, or
 * of another binding, is passed over. */
static const json_t *find_rerun(const struct watch *watch, uint64_t after, const char *key,
                                const char *value) {
    const json_t *found = NULL;
    size_t i;
    json_t *rerun;
    json_array_foreach (json_at(watch->topic, "reruns"), i, rerun)
        if (json_count_at(rerun, "entry") > after && !json_at(rerun, "discountedAt") &&
            (watch->topic != watch->status ||
             json_equal(json_at(rerun, "bundle"), json_at(watch->status, "claim.bundle"))) &&
            text_equal(json_text_at(rerun, key), value))
            found = rerun;
    return found;
}

/* Without a goal, the wait ends when the network has done what the agents online can do. */
static bool wait_is_over(const struct watch *watch) {
    const json_t *queue = json_at(watch->topic, "queue");
    if (goal_is_reached(watch) || json_is_false(json_at(watch->status, "canRerun"))) return true;
    if (json_array_size(json_at(queue, "running"))) return false;
    if (!json_count_at(queue, "position")) return true;
    if (watch->goal != LEVEL_REPORTED)
        return !json_is_true(json_at(watch->status, "canRise")) &&
               !json_count_at(queue, "agentsMatching");
    if (json_count_at(queue, "agentsMatching")) return false;
    return json_count_at(queue, "agentsOnline") ||
           json_is_true(json_at(watch->topic, "disputed")) ||
           find_rerun(watch, watch->request_entry, "state", "answered");
}

/* Returns whether there was any. */
static bool show_news(struct watch *watch) {
    uint64_t shown_before = watch->shown_entry;
    size_t i;
    json_t *rerun;
    json_array_foreach (json_at(watch->topic, "reruns"), i, rerun) {
        if (json_count_at(rerun, "entry") <= shown_before) continue;
        buffer_scoped line = {0};
        describe_rerun(rerun, watch->status, &line);
        print_progress("  %s", buffer_text(&line));
        watch->shown_entry = max_u64(watch->shown_entry, json_count_at(rerun, "entry"));
    }
    buffer_scoped line = {0};
    describe_queue(json_at(watch->topic, "queue"), &line);
    if (wait_is_over(watch) || text_equal(buffer_text(&line), buffer_text(&watch->shown_queue)))
        return watch->shown_entry > shown_before;
    print_progress("  %s", buffer_text(&line));
    buffer_truncate(&watch->shown_queue, 0);
    buffer_append(&watch->shown_queue, line.data, line.size);
    return true;
}

static bool refresh(struct http_client *http, struct watch *watch, struct error *err) {
    bool is_paired = !digest_is_zero(&watch->against);
    struct path path = path_format(API_PREFIX "/runs/%s%s%s", digest_hex(&watch->run).text,
                                   is_paired ? "?against=" : "",
                                   is_paired ? digest_hex(&watch->against).text : "");
    json_auto_t *status = remote_get_json(http, path.text, err);
    json_t *topic = is_paired ? json_array_get(json_at(status, "comparisons"), 0) : status;
    if (!status) return false;
    if (!topic)
        return FAIL(err, ERR_NOT_FOUND, "Request it with `krerun request RUN --against OTHER`.",
                    "the coordinator knows of no such comparison");
    json_decref(watch->status);
    watch->status = json_incref(status);
    watch->topic = topic;
    return true;
}

static bool follow(struct http_client *http, struct watch *watch, struct error *err) {
    uint64_t heard_ms = clock_monotonic_ms();
    uint64_t end_ms = heard_ms + 1000 * watch->timeout_seconds;
    for (uint64_t pause_ms = FIRST_POLL_MS;;
         pause_ms = min_u64(pause_ms + pause_ms / 4, SLOWEST_POLL_MS)) {
        if (show_news(watch)) pause_ms = FIRST_POLL_MS;
        if (wait_is_over(watch)) return true;
        if (clock_monotonic_ms() >= end_ms)
            return FAIL(err, ERR_ENVIRONMENT,
                        "The request stays queued; `krerun status` shows how it goes on.",
                        "still waiting after %" PRIu64 " s: %s", watch->timeout_seconds,
                        buffer_text(&watch->shown_queue));
        clock_sleep_ms(pause_ms);
        if (refresh(http, watch, err))
            heard_ms = clock_monotonic_ms();
        else if (err->code != ERR_ENVIRONMENT ||
                 clock_monotonic_ms() > min_u64(heard_ms + OUTAGE_PATIENCE_MS, end_ms))
            return false;
    }
}

static bool conclude(const struct watch *watch, struct error *err) {
    static const char see_status[] = "Its status gives the reasons.";
    if (goal_is_reached(watch)) return true;
    if (json_is_true(json_at(watch->status, "retracted")))
        return FAIL(err, ERR_FALSE, see_status, "the run is retracted");
    if (json_is_false(json_at(watch->status, "canRerun")))
        return FAIL(err, ERR_ENVIRONMENT, "Its status says what is missing.",
                    "it cannot be rerun, as %s", json_text_at(watch->status, "cannotRerunBecause"));
    if (json_is_true(json_at(watch->topic, "disputed")))
        return FAIL(err, ERR_FALSE, see_status, "the run is disputed");
    if (watch->goal != LEVEL_REPORTED)
        return FAIL(err, ERR_FALSE, see_status, "the run did not become %s",
                    level_names[watch->goal]);
    /* If the agents online had nothing to add, their earlier reruns are the answer. */
    uint64_t after =
        find_rerun(watch, watch->request_entry, "state", "answered") ? watch->request_entry : 0;
    buffer_scoped queue = {0};
    describe_queue(json_at(watch->topic, "queue"), &queue);
    const json_t *failed = find_rerun(watch, after, "correctness", "wrong");
    if (!failed) failed = find_rerun(watch, after, "correctness", "faulted");
    if (json_at(failed, "failedInTurnOf"))
        return FAIL(err, ERR_FALSE, "That changes no level. Request that run alone.",
                    "the kernel of run %.19s failed in its turn: %s",
                    json_text_at(failed, "failedInTurnOf"),
                    json_text_at(failed, "failure.message"));
    if (failed)
        return FAIL(err, ERR_FALSE, see_status, "the kernel failed in a rerun: %s",
                    json_text_at(failed, "failure.message"));
    if (find_rerun(watch, after, "type", "regression_observed") &&
        !find_rerun(watch, after, "type", "reproduced"))
        return FAIL(err, ERR_FALSE, see_status,
                    "the kernel was slower than claimed in every comparable rerun");
    if (find_rerun(watch, after, "correctness", "passed")) {
        if (!after) print_progress("No agent that is online can add to the earlier reruns.");
        return true;
    }
    const json_t *unable = find_rerun(watch, after, "correctness", "not_run");
    if (!json_count_at(watch->topic, "queue.position"))
        return FAIL(err, ERR_ENVIRONMENT, "Request it again.",
                    "the request expired or was cancelled without a rerun");
    return FAIL(err, ERR_ENVIRONMENT,
                "The request stays queued for other agents. If the bundle is at fault, publish it "
                "again or mend it.",
                "no agent that is online could run it: %s",
                unable ? json_text_at(unable, "failure.message") : buffer_text(&queue));
}

static bool read_options(const struct cli_call *call, struct watch *watch, bool *waits,
                         struct error *err) {
    const char *goal = cli_value(call, "until");
    watch->goal = level_named(goal);
    watch->timeout_seconds = DEFAULT_TIMEOUT_SECONDS;
    *waits = goal || cli_flag(call, "wait") || cli_flag(call, "timeout");
    if (goal && cli_flag(call, "against"))
        return FAIL(err, ERR_USAGE, NULL,
                    "a comparison changes no level, so --until goes without --against");
    if (goal && watch->goal < LEVEL_VERIFIED)
        return FAIL(err, ERR_USAGE, NULL, "--until takes verified or replicated, not '%s'", goal);
    return cli_number(call, "timeout", 1, UINT32_MAX, &watch->timeout_seconds, err);
}

/* Logs a request or a cancellation of the run that the command names, and gets its status then. */
static bool submit(const struct cli_call *call, struct remote *remote, enum statement_kind kind,
                   struct watch *watch, struct submission *submission, struct error *err) {
    const char *other = cli_value(call, "against");
    if (!remote_open(call, remote, err) ||
        !remote_find_run(remote->http, call->operands[0], &watch->run, err) ||
        (other && !remote_find_run(remote->http, other, &watch->against, err)))
        return false;
    struct request request = {digest_random(), watch->against};
    SCOPED(statement_free) struct statement statement = {0};
    return remote_introduce(call, remote, err) &&
           remote_sign(
               remote,
               (struct draft){
                   .kind = kind, .subject = watch->run, .fields = request_fields, .body = &request},
               &statement, err) &&
           remote_submit(remote, &statement, submission, err) && refresh(remote->http, watch, err);
}

static bool run_request(const struct cli_call *call, struct error *err) {
    SCOPED(remote_close) struct remote remote = {0};
    SCOPED(watch_free) struct watch watch = {0};
    struct submission submission;
    bool waits;
    if (!read_options(call, &watch, &waits, err) ||
        !submit(call, &remote, STATEMENT_REQUEST, &watch, &submission, err))
        return false;
    watch.request_entry = watch.shown_entry = submission.entry;
    print_progress("%s a %s of \"%s\" (entry %" PRIu64 ").",
                   submission.is_new ? "Requested" : "You have already requested",
                   cli_flag(call, "against") ? "comparison" : "rerun",
                   json_text_at(watch.status, "title"), submission.entry);
    if (cli_flag(call, "against") && text_equal(json_text_at(watch.status, "level"), "reported"))
        print_progress("Its binding is not endorsed, so no result will be marked as trusted.");
    bool ok = !waits || (follow(remote.http, &watch, err) && conclude(&watch, err));
    if (cli_flag(call, "json"))
        print_json(watch.status);
    else if (cli_flag(call, "against"))
        print_comparison(watch.topic, watch.status);
    else
        print_run_status(watch.status);
    return ok;
}

static bool run_cancel(const struct cli_call *call, struct error *err) {
    SCOPED(remote_close) struct remote remote = {0};
    SCOPED(watch_free) struct watch watch = {0};
    struct submission submission;
    if (!submit(call, &remote, STATEMENT_CANCELLATION, &watch, &submission, err)) return false;
    json_t *queue = json_at(watch.topic, "queue");
    if (cli_flag(call, "json")) {
        json_auto_t *result = json_pack("{s:s, s:I, s:O?}", "run", digest_text(&watch.run).text,
                                        "entry", (json_int_t)submission.entry, "queue", queue);
        print_json(result);
        return true;
    }
    print_line("Cancelled, as entry %" PRIu64 ".", submission.entry);
    if (json_count_at(queue, "requests"))
        print_line("The run stays queued, because somebody else has requested it too.");
    else if (json_count_at(queue, "position"))
        print_line("The run stays queued: a failure, a slower time or a withdrawn result put it "
                   "there too.");
    if (json_array_size(json_at(queue, "running")))
        print_line("A rerun that has begun goes on, and its result will be logged.");
    return true;
}

const struct cli_command cancel_command = {
    .name = "cancel",
    .operands = {"RUN"},
    .summary = "Withdraw your request for reruns of a run",
    .details = "Other people's requests stay, and so does a rerun that follows up a failure or a "
               "slower time.\nA rerun that has begun goes on.",
    .options = {{.name = "against",
                 .placeholder = "RUN",
                 .help = "withdraw the comparison with this run instead"},
                {.name = "key",
                 .placeholder = "FILE",
                 .help = "sign with this key; the operator's cancels every request"},
                OPTION_SERVER,
                OPTION_STATE,
                OPTION_JSON},
    .run = run_cancel,
};

const struct cli_command request_command = {
    .name = "request",
    .operands = {"RUN"},
    .summary = "Ask for reruns of a run, then show its status",
    .details =
        "A request stays queued for a week, or until the run is replicated or disputed. A wait\n"
        "exits with 1 if the kernel failed, was slower or is disputed, and with 3 if nobody ran "
        "it.",
    .options = {{.name = "against",
                 .placeholder = "RUN",
                 .help = "instead, run the two in turns on one GPU for the ratio of their times"},
                {.name = "wait",
                 .help = "show progress until the agents that are online have done what they can"},
                {.name = "until",
                 .placeholder = "LEVEL",
                 .help = "wait until the run is verified or replicated instead"},
                {.name = "timeout",
                 .placeholder = "SECONDS",
                 .help = "wait no longer than this; default 3600"},
                OPTION_SERVER,
                OPTION_STATE,
                OPTION_JSON},
    .run = run_request,
};
