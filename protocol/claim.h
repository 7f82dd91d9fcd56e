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

/* What the policy needs of a claim. In an imported one, the hardware may be only a name, and the
 * bundle, operation, cases and publisher are those of its binding, or zero. */
struct claim_facts {
    struct digest run, bundle, operation;
    struct public_key publisher;
    char title[204];
    struct case_list cases;
    uint64_t ns;
    struct hardware hardware;
    /* Whether a rerun can stand in for the way in which the time was taken. */
    bool comparable;
};
extern const struct field claim_facts_fields[];

#define NATIVE_SOURCE "krerun"

/* Gives the run's digest, and checks that it names each of the other manifests that is not NULL. */
bool claim_check_digests(const struct claim *claim, struct digest *run, struct error *err);
/* Checks that the manifests name each other, and draws out the facts. */
bool claim_read(const struct claim *claim, struct claim_facts *facts, struct error *err);

bool claims_have_same_work(const struct claim_facts *a, const struct claim_facts *b);

/* The run, protocol and environment manifests for a measurement that passed, in one object. */
json_t *claim_from_measurement(const struct measurement *measurement, const char *name,
                               const struct digest *receipt, uint64_t observed_at);
/* The same three for an attestation with a verdict, as a run of the claimed run's implementation
 * and workload. */
json_t *claim_from_rerun(const struct measurement *measurement, const json_t *claimed_run,
                         const struct digest *attestation, uint64_t observed_at, struct error *err);
/* Completes the first such object: adds the bundle's implementation and workload, and writes their
 * digests, the bundle and the publisher into the run. */
bool claim_bind(json_t *manifests, const struct bundle *bundle, const struct operation *operation,
                const struct public_key *publisher, struct error *err);

#endif
