/* From a lease to a signed attestation. */
#ifndef KRERUN_AGENT_JOB_H
#define KRERUN_AGENT_JOB_H

#include "agent/cache.h"
#include "agent/profiling.h"
#include "protocol/message.h"

struct job {
    struct digest id, run; /* the lease's id and its subject */
    struct lease lease;
    uint64_t seconds; /* that the lease allows. Relative, so that our clock need not be right. */
};

/* Accepts only a lease that the pinned coordinator signed for this agent on this network. */
bool job_from_lease(const struct membership *membership, json_t *envelope, struct job *job,
                    struct error *err);

enum job_outcome {
    JOB_ATTESTED,  /* whatever the verdict */
    JOB_POSTPONED, /* cancelled, past a limit, or the download broke off: hand the lease back */
    JOB_SPOILT,    /* by this machine, before the bundle ran: hand the lease back, and count it */
    JOB_FAILED,    /* this machine cannot do jobs any more */
};

/* What a worker brings to each of its jobs. */
struct job_site {
    const struct membership *membership;
    struct cache *cache;
    const char *provider;
    const struct measurement *idle; /* the probe's, for when the bundle cannot be had */
    struct offer offer;
    struct supervision supervision;
    struct signed_profile profile; /* kept from job to job */
    bool may_be_wedged;            /* a job ran out of time, and nothing has run since */
};

/* Zero unless the job is attested. */
struct job_result {
    struct statement attestation;
    struct failure failure;
    bool met_other_work;
};
void job_result_free(struct job_result *result);

enum job_outcome job_run(struct job_site *site, const struct job *job, struct job_result *result,
                         struct error *err);

#endif
