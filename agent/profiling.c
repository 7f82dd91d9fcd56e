#include "agent/profiling.h"

#include "base/clock.h"
#include "base/console.h"
#include "protocol/facts.h"
#include "protocol/profile_file.h"

#define LIFETIME_MS (UINT64_C(24) * 3600 * 1000)
/* After a failure, or a profile of a busy GPU. */
#define RETRY_MS (UINT64_C(15) * 60 * 1000)
#define LOGGING_SECONDS 10

void signed_profile_free(struct signed_profile *held) {
    statement_free(&held->statement);
}

static struct path latest_path(const char *state, const struct device *device) {
    return path_format("%s/profiles/latest/%s.json", state, digest_hex(&device->gpu).text);
}

bool calibration_was_busy(const struct calibration *calibration) {
    struct tables tables;
    struct error ignored;
    return tables_shipped(&tables, &ignored) && tables_call_busy(&tables, calibration->busy_ppm);
}

bool profiling_make(struct supervision supervision, const char *state, const struct secret_key *key,
                    struct signed_profile *held, struct error *err) {
    const struct device *device = &held->profile.device;
    signed_profile_free(held);
    supervision.scope = fact_key_of(key_public(key));
    if (!supervisor_calibrate(&supervision, &held->profile, err)) return false;
    struct draft draft = {STATEMENT_PROFILE,    device->gpu,    {{0}},
                          clock_unix_seconds(), profile_fields, &held->profile};
    return statement_sign(&draft, key, &held->statement, err) &&
           statement_write_file(&held->statement, profile_path(state, &held->statement.id).text,
                                err) &&
           (calibration_was_busy(&held->profile.calibration) ||
            statement_write_file(&held->statement, latest_path(state, device).text, err));
}

struct digest profiling_latest(const char *state, const struct secret_key *key,
                               const struct device *device) {
    SCOPED(signed_profile_free) struct signed_profile latest = {0};
    struct error ignored;
    bool holds = profile_file_read(latest_path(state, device).text, &latest.statement,
                                   &latest.profile, &ignored) &&
                 public_key_equal(&latest.statement.signer, key_public(key)) &&
                 profile_describes(&latest.profile, device);
    return holds ? latest.statement.id : (struct digest){{0}};
}

/* It is sent with every job, as the coordinator logs it once, and may have been restored since. */
static bool send_profile(struct http_client *http, const struct statement *statement,
                         struct error *err) {
    buffer_scoped answer = {0};
    struct http_request request = {.method = "POST",
                                   .path = API_PREFIX "/statements",
                                   .body = &statement->entry,
                                   .limit = KIB(64),
                                   .seconds = LOGGING_SECONDS};
    return http_send(http, &request, &answer, err);
}

static bool check_room(const struct offer *offer, struct error *err) {
    uint64_t needed = device_arena_bytes(&offer->device) + 2 * device_flush_bytes(&offer->device);
    return !offer->memory_limit || needed <= offer->memory_limit ||
           FAIL(err, ERR_ENVIRONMENT, NULL,
                "calibrating needs %s, which is more than --max-gpu-memory allows",
                text_bytes(needed).text);
}

struct digest profiling_for_job(const struct membership *membership, const struct offer *offer,
                                const struct supervision *supervision, struct http_client *http,
                                struct signed_profile *held) {
    struct error err = {.message = "the last calibration failed"};
    if (check_room(offer, &err) && clock_monotonic_ms() >= held->renew_at_ms) {
        supervision->progress(supervision->context, "calibrating the GPU");
        bool made =
            profiling_make(*supervision, membership->folder.text, membership->key, held, &err);
        if (!made) signed_profile_free(held);
        /* One that was cut short is made again for the next job. */
        if (!made && !supervision->keep_going(supervision->context)) return (struct digest){{0}};
        held->renew_at_ms =
            clock_monotonic_ms() +
            (made && !calibration_was_busy(&held->profile.calibration) ? LIFETIME_MS : RETRY_MS);
    }
    http_mind(http, supervision->keep_going, supervision->context);
    if (held->statement.body && send_profile(http, &held->statement, &err))
        return held->statement.id;
    print_event("this rerun names no profile: %s", err.message);
    return (struct digest){{0}};
}
