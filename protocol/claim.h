/* A native claim: five KernelIndex manifests whose run names its publisher's key and its bundle, so
 * that nobody else can claim the run or swap its code. */
#ifndef KRERUN_PROTOCOL_CLAIM_H
#define KRERUN_PROTOCOL_CLAIM_H

#include "keys/key.h"
#include "protocol/bundle.h"
#include "protocol/measurement.h"

/* Borrows from the object that it was read from. */
struct claim {
    json_t *run, *protocol, *environment, *implementation, *workload;
};
extern const struct field claim_fields[];

/* What the policy needs of a claim. */
struct claim_facts {
    struct digest run, bundle, operation;
    struct public_key publisher;
    char title[204];
    struct case_list cases;
    uint64_t ns;
    struct hardware hardware;
    /* Whether the time is our statistic under our protocol, so that a rerun can stand in for it. */
    bool comparable;
};
extern const struct field claim_facts_fields[];

/* Checks that the manifests name each other, and draws out the facts. */
bool claim_read(const struct claim *claim, struct claim_facts *facts, struct error *err);

/* The run, protocol and environment manifests for a measurement that passed, in one object. */
json_t *claim_from_measurement(const struct measurement *measurement, const char *name,
                               const struct digest *receipt, uint64_t observed_at);
/* Completes such an object: adds the bundle's implementation and workload, and writes their
 * digests, the bundle and the publisher into the run. */
bool claim_bind(json_t *manifests, const struct bundle *bundle, const struct operation *operation,
                const struct public_key *publisher, struct error *err);

#endif
