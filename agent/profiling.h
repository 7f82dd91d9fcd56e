/* Making, keeping and logging this agent's profiles. */
#ifndef KRERUN_AGENT_PROFILING_H
#define KRERUN_AGENT_PROFILING_H

#include "agent/membership.h"
#include "agent/supervisor.h"
#include "protocol/message.h"

/* A zeroed value is none. */
struct signed_profile {
    struct profile profile;
    struct statement statement;
    uint64_t renew_at_ms; /* for profiling_for_job */
};
void signed_profile_free(struct signed_profile *held);

/* Whether other work had the GPU, by the shipped tables. */
bool calibration_was_busy(const struct calibration *calibration);

/* Calibrates the GPU, and replaces `held` with the result, which the state folder keeps too.
 * That of a busy GPU does not become its latest. */
bool profiling_make(struct supervision supervision, const char *state, const struct secret_key *key,
                    struct signed_profile *held, struct error *err);
/* The id of the latest profile of a device whose pseudonym is for this key, if it still holds; or
 * zero. */
struct digest profiling_latest(const char *state, const struct secret_key *key,
                               const struct device *device);
/* Renews `held` if that is due, and has the coordinator log it. Returns its id, or zero after
 * saying why there is none: a rerun is worth having without one. */
struct digest profiling_for_job(const struct membership *membership, const struct offer *offer,
                                const struct supervision *supervision, struct http_client *http,
                                struct signed_profile *held);

#endif
