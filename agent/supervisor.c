#include "agent/supervisor.h"

#include <inttypes.h>
#include <string.h>

#include "agent/child.h"
#include "agent/executor/sandbox.h"
#include "base/clock.h"
#include "base/process.h"

/* A cold driver can take many seconds to wake a machine's GPUs. */
#define START_PATIENCE_MS 60000
#define EXIT_GRACE_MS 5000

struct session {
    const struct supervision *supervision;
    char *task; /* a flag for the executor, or NULL for a job */
    struct child child;
    struct report report;
};

static void session_end(struct session *session) {
    child_end(&session->child, 0);
}

static enum child_outcome receive_report(struct session *session) {
    buffer_scoped frame = {0};
    struct error ignored;
    enum child_outcome outcome = child_receive_frame(&session->child, REPORT_LIMIT, &frame);
    return outcome == CHILD_OK && !report_decode(frame.data, frame.size, &session->report, &ignored)
               ? CHILD_GONE
               : outcome;
}

static bool cancelled(struct error *err) {
    return FAIL(err, ERR_ENVIRONMENT, NULL, "the rerun was cancelled");
}

/* For a task with no bundle, whose executor did not give the report that was due. */
static bool explain_silence(const struct report *report, enum child_outcome outcome, int status,
                            const char *doing, struct error *err) {
    if (outcome == CHILD_CANCELLED) return cancelled(err);
    if (outcome == CHILD_OK && report->type == REPORT_NO_DEVICE)
        return FAIL(err, ERR_ENVIRONMENT, report->error.remedy, "%s", report->error.message);
    return FAIL(
        err, ERR_ENVIRONMENT,
        "Check that `nvidia-smi` works; the driver may need reinstalling, or the machine a reboot.",
        "the executor %s while it %s", outcome == CHILD_LATE ? "hung" : process_ending(status).text,
        doing);
}

static bool start(struct session *session, bool unconfined_probe, struct measurement *measurement,
                  struct error *err) {
    const struct supervision *supervision = session->supervision;
    char device[32];
    TEXT_FORMAT(device, "--device=%" PRIu64, supervision->device_ordinal);
    char *const arguments[] = {"krerun-agent", EXECUTOR_COMMAND, device,
                               unconfined_probe ? "--probe" : session->task, NULL};
    session->child = (struct child){.deadline_ms = clock_monotonic_ms() + START_PATIENCE_MS,
                                    .keep_going = supervision->keep_going,
                                    .context = supervision->context};
    if (!child_start(&session->child, arguments, err)) return false;
    enum child_outcome outcome = receive_report(session);
    const struct report *report = &session->report;
    if (outcome == CHILD_OK && report->type == REPORT_DEVICE) {
        *measurement = report->measurement;
        measurement->device.gpu = device_pseudonym(&supervision->scope, report->driver.uuid);
        return true;
    }
    int status = child_end(&session->child,
                           outcome == CHILD_LATE || outcome == CHILD_CANCELLED ? 0 : EXIT_GRACE_MS);
    return explain_silence(report, outcome, status, "started the NVIDIA driver", err);
}

/* After a boot, the first program to use the driver makes its device files, with a helper that the
 * sandbox forbids. So if a confined start fails, one that takes no job goes first. */
static bool start_confined(struct session *session, struct measurement *measurement,
                           struct error *err) {
    if (start(session, false, measurement, err)) return true;
    if (session->report.type != REPORT_NO_DEVICE || !session->report.error.message[0] ||
        !start(session, true, measurement, err))
        return false;
    child_end(&session->child, EXIT_GRACE_MS);
    if (start(session, false, measurement, err)) return true;
    session->report.driver.trouble = DRIVER_WORKS;
    return FAIL_WITHIN(err, "the driver works, but not inside the sandbox");
}

bool supervisor_probe(const struct supervision *supervision, struct measurement *measurement,
                      struct driver_facts *driver, struct error *err) {
    SCOPED(session_end) struct session session = {.supervision = supervision};
    bool is_usable = start_confined(&session, measurement, err);
    *driver = session.report.driver;
    return is_usable;
}

bool supervisor_calibrate(const struct supervision *supervision, struct profile *profile,
                          struct error *err) {
    SCOPED(session_end)
    struct session session = {.supervision = supervision, .task = "--calibrate"};
    const struct report *report = &session.report;
    struct measurement idle;
    if (!start_confined(&session, &idle, err)) return false;
    uint64_t limit_ms = min_u64(START_PATIENCE_MS, 1000 * supervision->time_limit_seconds);
    session.child.deadline_ms = clock_monotonic_ms() + limit_ms;
    enum child_outcome outcome = receive_report(&session);
    int status = child_end(&session.child, outcome == CHILD_GONE ? EXIT_GRACE_MS : 0);
    if (outcome == CHILD_LATE && limit_ms < START_PATIENCE_MS)
        return FAIL(err, ERR_ENVIRONMENT, "Raise --time-limit.",
                    "calibrating took longer than the time limit of %" PRIu64 " s",
                    supervision->time_limit_seconds);
    if (outcome != CHILD_OK || report->type != REPORT_PROFILE)
        return explain_silence(report, outcome, status, "calibrated the GPU", err);
    *profile = report->profile;
    profile->device = idle.device;
    return true;
}

static enum child_outcome send_frame(struct child *child, const struct buffer *data) {
    enum child_outcome outcome =
        child_send(child, &(uint32_t){(uint32_t)data->size}, sizeof(uint32_t));
    return outcome == CHILD_OK ? child_send(child, data->data, data->size) : outcome;
}

static enum child_outcome send_bundle(struct child *child, const struct bundle *bundle) {
    enum child_outcome outcome = send_frame(child, &bundle->manifest);
    FOR_EACH_ITEM (struct bundle_blob, held, &bundle->blobs)
        if (outcome == CHILD_OK) outcome = send_frame(child, &held->data);
    return outcome;
}

static enum child_outcome send_operation(struct child *child, const struct known_operation *known) {
    buffer_scoped definition = {0};
    if (known->reference) json_append_compact(&definition, known->definition);
    enum child_outcome outcome = send_frame(child, &definition);
    return outcome == CHILD_OK && known->reference ? send_bundle(child, known->reference) : outcome;
}

static enum child_outcome converse(struct session *session, const struct bundle *bundle,
                                   const struct bundle *rival,
                                   const struct known_operation *operation,
                                   const struct digest *seed) {
    const struct supervision *supervision = session->supervision;
    const struct report *report = &session->report;
    enum child_outcome outcome = child_send(&session->child, seed->bytes, DIGEST_SIZE);
    if (outcome == CHILD_OK) outcome = send_bundle(&session->child, bundle);
    if (outcome == CHILD_OK) outcome = send_operation(&session->child, operation);
    if (outcome == CHILD_OK) outcome = child_send(&session->child, &(uint8_t){rival != NULL}, 1);
    if (outcome == CHILD_OK && rival) outcome = send_bundle(&session->child, rival);
    for (size_t next = 0; outcome == CHILD_OK; next++) {
        outcome = receive_report(session);
        if (outcome != CHILD_OK || report->type == REPORT_MEASUREMENT) break;
        if (report->type != REPORT_CASE || report->case_index != next || next == bundle->case_count)
            return CHILD_GONE;
        char text[128];
        TEXT_FORMAT(text, "case %zu of %zu, %s", next + 1, bundle->case_count,
                    axes_text(&bundle->cases[next].axes).text);
        if (supervision->progress) supervision->progress(supervision->context, text);
    }
    return outcome;
}

/* Takes the executor's findings, but not its word for anything that the supervisor knows. */
static bool adopt(struct measurement *measurement, struct measurement *reported,
                  const struct bundle *bundle, struct error *err) {
    struct case_list cases;
    bundle_case_list(bundle, &cases);
    reported->reference = measurement->reference;
    reported->rival.bundle = measurement->rival.bundle;
    if (!measurement_check(reported, err) || !measurement_check_cases(reported, &cases, err))
        return false;
    measurement->correctness = reported->correctness;
    measurement->failure = reported->failure;
    measurement->rival = reported->rival;
    measurement->control_caught = reported->control_caught;
    measurement->before = reported->before;
    measurement->after = reported->after;
    measurement->case_count = reported->case_count;
    memcpy(measurement->cases, reported->cases, sizeof measurement->cases);
    return true;
}

bool supervisor_run(const struct supervision *supervision, const struct bundle *bundle,
                    const struct bundle *rival, const struct known_operation *operation,
                    const struct digest *seed, struct measurement *measurement, struct error *err) {
    SCOPED(session_end) struct session session = {.supervision = supervision};
    if (!start_confined(&session, measurement, err)) return false;
    measurement->seed = *seed;
    measurement->operation = bundle->operation;
    measurement->rival = (struct rival){0};
    if (rival) measurement->rival.bundle = rival->digest;
    const struct operation *rules = &operation->operation;
    measurement->reference =
        (struct reference_used){rules->definition_digest, rules->reference.bundle,
                                rules->reference.captured, operation->accepted_by};
    session.child.deadline_ms = clock_monotonic_ms() + 1000 * supervision->time_limit_seconds;
    enum child_outcome outcome = converse(&session, bundle, rival, operation, seed);
    /* An executor that has reported holds nothing more of value, and the kernel frees its memory.
     */
    int status = child_end(&session.child, outcome == CHILD_GONE ? EXIT_GRACE_MS : 0);
    if (outcome == CHILD_CANCELLED) return cancelled(err);
    if (outcome == CHILD_OK && adopt(measurement, &session.report.measurement, bundle, err))
        return true;

    char message[sizeof measurement->failure.message];
    if (outcome == CHILD_LATE)
        TEXT_FORMAT(message, "the rerun did not end within %" PRIu64 " s",
                    supervision->time_limit_seconds);
    else if (outcome == CHILD_GONE)
        TEXT_FORMAT(message, "the executor gave no result, and %s", process_ending(status).text);
    else
        TEXT_FORMAT(message, "the executor's result is not credible: %s", err->message);
    measurement_set_not_run(measurement,
                            outcome == CHILD_LATE ? FAILURE_TIME_LIMIT : FAILURE_EXECUTOR, message);
    return true;
}

void measurement_set_not_run(struct measurement *measurement, enum failure_reason reason,
                             const char *message) {
    measurement->correctness = CORRECTNESS_NOT_RUN;
    measurement->failure.reason = reason;
    TEXT_COPY(measurement->failure.message, message);
}

bool measurement_was_confined(const struct measurement *measurement) {
    for (size_t i = 0; i < measurement->isolation_count; i++)
        if (text_equal(measurement->isolation[i], ISOLATION_LANDLOCK)) return true;
    return false;
}
