#include "agent/job.h"

#include "agent/supplies.h"
#include "base/clock.h"
#include "base/console.h"
#include "protocol/conformance.h"

/* The trial of a sound GPU takes about a second, so a tight --time-limit is stretched for it. */
#define TRIAL_SECONDS 60
#define TRIAL_PATIENCE 5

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

static void announce(const struct job *job, const struct measurement *measurement) {
    const char *verdict = correctness_names[measurement->correctness];
    if (measurement->rival.ratio.ppm)
        print_event("run %s: %s, in %s of the time of run %s", digest_short(&job->run).text,
                    verdict, ratio_text(measurement->rival.ratio).text,
                    digest_short(&job->lease.against.run).text);
    else if (measurement->correctness == CORRECTNESS_PASSED)
        print_event("run %s: %s in %s", digest_short(&job->run).text, verdict,
                    text_duration(measurement_aggregate(measurement).ns).text);
    else
        print_event("run %s: %s: %s", digest_short(&job->run).text, verdict,
                    measurement->failure.message);
    const char *doubt = measurement_doubt(measurement);
    if (doubt) print_event("run %s: " DOUBT_WARNING, digest_short(&job->run).text, doubt);
}

void job_result_free(struct job_result *result) {
    statement_free(&result->attestation);
}

/* A GPU that hangs on everything would otherwise blame one bundle after another. */
static bool check_gpu_responds(struct supervision supervision, const struct digest *seed,
                               struct error *err) {
    SCOPED(known_operation_free) struct known_operation known = {0};
    SCOPED(bundle_free)
    struct bundle *bundle =
        operation_by_name("vecadd_u32", &known, err) ? operation_shipped(&known, true, err) : NULL;
    SCOPED(free_indirect) struct measurement *trial = allocate(1, sizeof *trial);
    supervision.progress(supervision.context, "trying the GPU after an overrun");
    supervision.progress = NULL;
    supervision.time_limit_seconds =
        min_u64(TRIAL_SECONDS, TRIAL_PATIENCE * supervision.time_limit_seconds);
    if (!bundle || !supervisor_run(&supervision, bundle, NULL, &known, seed, trial, err))
        return false;
    return trial->correctness == CORRECTNESS_PASSED ||
           FAIL(err, ERR_ENVIRONMENT, NULL, "since an overrun, even a shipped kernel fails: %s",
                trial->failure.message);
}

static enum job_outcome spoilt_unless_cancelled(const struct supervision *supervision) {
    return supervision->keep_going(supervision->context) ? JOB_SPOILT : JOB_POSTPONED;
}

/* Returns JOB_ATTESTED if there is a measurement to sign. */
static enum job_outcome measure(struct job_site *site, const struct job *job,
                                const struct digest *seed, struct measurement *measurement,
                                struct error *err) {
    struct supervision supervision = site->supervision;
    struct signed_profile *profile = &site->profile;
    supervision.time_limit_seconds = min_u64(supervision.time_limit_seconds, job->seconds);
    if (site->may_be_wedged && !check_gpu_responds(site->supervision, seed, err))
        return spoilt_unless_cancelled(&supervision);
    site->may_be_wedged = false;
    supervision.progress(supervision.context, "fetching the bundle");
    SCOPED(http_close) struct http_client *http = http_open(membership_url(site->membership), err);
    if (!http) return JOB_FAILED;
    SCOPED(supplies_free) struct supplies supplies = {0};
    struct supply_line line = {http, site->cache, &site->membership->pins.network, &site->offer,
                               &supervision};
    if (!supplies_fetch(&line, &job->lease, &supplies, err)) {
        if (err->code == ERR_ENVIRONMENT) return JOB_POSTPONED;
        *measurement = *site->idle;
        measurement->device = site->offer.device;
        measurement->seed = *seed;
        measurement->rival.bundle = job->lease.against.bundle;
        measurement_set_not_run(measurement, FAILURE_BUNDLE_UNAVAILABLE, err->message);
        return JOB_ATTESTED;
    }
    struct digest named =
        profiling_for_job(site->membership, &site->offer, &supervision, http, profile);
    if (!supervisor_run(&supervision, supplies.bundle, supplies.rival, &supplies.operation, seed,
                        measurement, err))
        return spoilt_unless_cancelled(&supervision);
    site->may_be_wedged = measurement->failure.reason == FAILURE_TIME_LIMIT;
    if (profile_describes(&profile->profile, &measurement->device))
        measurement->profile = named;
    else if (profile->statement.body)
        profile->renew_at_ms = 0;
    return JOB_ATTESTED;
}

enum job_outcome job_run(struct job_site *site, const struct job *job, struct job_result *result,
                         struct error *err) {
    const struct membership *membership = site->membership;
    struct attestation attestation = {job->id, job->lease.bundle, job->lease.nonce,
                                      digest_random()};
    const struct measurement *measurement = &attestation.measurement;
    struct digest seed = lease_seed(&job->lease, &attestation.salt);
    enum job_outcome outcome = measure(site, job, &seed, &attestation.measurement, err);
    if (outcome != JOB_ATTESTED) return outcome;
    announce(job, measurement);
    TEXT_COPY(attestation.provider, site->provider);
    result->failure = measurement->failure;
    result->met_other_work =
        calibration_was_busy(&measurement->before) || calibration_was_busy(&measurement->after);
    struct draft draft = {STATEMENT_ATTESTATION, job->run,           membership->pins.network.id,
                          clock_unix_seconds(),  attestation_fields, &attestation};
    return statement_sign(&draft, membership->key, &result->attestation, err) ? JOB_ATTESTED
                                                                              : JOB_FAILED;
}
