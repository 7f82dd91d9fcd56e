#include "agent/job.h"

#include "base/clock.h"
#include "base/console.h"
#include "base/stop.h"

bool job_from_lease(const struct membership *membership, json_t *envelope, struct job *job,
                    struct error *err) {
    const struct network *network = &membership->pins.network;
    SCOPED(statement_free) struct statement statement = {0};
    if (!statement_open(envelope, &statement, err) ||
        !statement_read(&statement, STATEMENT_LEASE, lease_fields, &job->lease, err))
        return false;
    if (!public_key_equal(&statement.signer, &network->genesis.coordinator) ||
        !digest_equal(&statement.network, &network->id))
        return FAIL(err, ERR_FALSE, NULL,
                    "it is not signed by the pinned coordinator for this network");
    if (!public_key_equal(&job->lease.agent, key_public(membership->key)))
        return FAIL(err, ERR_FALSE, NULL, "it is for another agent");
    if (job->lease.deadline <= statement.signed_at)
        return FAIL(err, ERR_FALSE, NULL, "it allows no time");
    job->id = statement.id;
    job->run = statement.subject;
    job->seconds = job->lease.deadline - statement.signed_at;
    return true;
}

struct download {
    struct http_client *http;
    const struct supervision *supervision;
    uint64_t deadline_ms;
};

static bool download_may_go_on(void *context) {
    const struct download *download = context;
    return clock_monotonic_ms() < download->deadline_ms &&
           download->supervision->keep_going(download->supervision->context);
}

static bool fetch_blob(struct download *download, const struct digest *digest, size_t limit,
                       struct buffer *data, struct error *err) {
    char path[128];
    TEXT_FORMAT(path, API_PREFIX "/blobs/%s", digest_text(digest).text);
    struct http_request request = {
        .path = path, .limit = limit, .keep_going = download_may_go_on, .context = download};
    return http_send(download->http, &request, data, err);
}

static struct bundle *fetch_bundle(struct download *download, const struct digest *digest,
                                   struct error *err) {
    buffer_scoped manifest = {0};
    if (!fetch_blob(download, digest, BUNDLE_MANIFEST_LIMIT, &manifest, err)) return NULL;
    struct bundle *bundle = bundle_from_blob(&manifest, digest, err);
    if (!bundle) return NULL;
    FOR_EACH_ITEM (struct bundle_blob, held, &bundle->blobs) {
        if (fetch_blob(download, &held->blob.digest, held->blob.bytes, &held->data, err) &&
            blob_check(&held->blob, &held->data, err))
            continue;
        bundle_free(&bundle);
        break;
    }
    return bundle;
}

static void announce(const struct job *job, const struct measurement *measurement) {
    const char *verdict = correctness_names[measurement->correctness];
    if (measurement->correctness == CORRECTNESS_PASSED)
        print_event("run %s: %s in %s", digest_short(&job->run).text, verdict,
                    text_duration(measurement_aggregate(measurement).ns).text);
    else
        print_event("run %s: %s: %s", digest_short(&job->run).text, verdict,
                    measurement->failure.message);
}

enum job_outcome job_run(const struct membership *membership, const struct job *job,
                         struct supervision supervision, const struct measurement *idle,
                         struct statement *signed_attestation, struct error *err) {
    supervision.time_limit_seconds = min_u64(supervision.time_limit_seconds, job->seconds);
    struct attestation attestation = {.lease = job->id,
                                      .bundle = job->lease.bundle,
                                      .nonce = job->lease.nonce,
                                      .salt = digest_random()};
    struct measurement *measurement = &attestation.measurement;
    struct digest seed = lease_seed(&job->lease, &attestation.salt);

    supervision.progress(supervision.context, "fetching the bundle");
    SCOPED(http_close) struct http_client *http = http_open(membership->pins.url, err);
    if (!http) return JOB_FAILED;
    struct download download = {http, &supervision,
                                clock_monotonic_ms() + 1000 * supervision.time_limit_seconds};
    SCOPED(bundle_free) struct bundle *bundle = fetch_bundle(&download, &job->lease.bundle, err);
    if (bundle) {
        if (!supervisor_run(&supervision, bundle, &seed, measurement, err))
            return stop_requested() ? JOB_POSTPONED : JOB_FAILED;
    } else if (err->code == ERR_ENVIRONMENT) {
        return JOB_POSTPONED;
    } else {
        *measurement = *idle;
        measurement->seed = seed;
        measurement_set_not_run(measurement, FAILURE_BUNDLE_UNAVAILABLE, err->message);
    }
    announce(job, measurement);
    struct draft draft = {STATEMENT_ATTESTATION, job->run,           membership->pins.network.id,
                          clock_unix_seconds(),  attestation_fields, &attestation};
    return statement_sign(&draft, membership->key, signed_attestation, err) ? JOB_ATTESTED
                                                                            : JOB_FAILED;
}
