/* All that the log says about one run, gathered so that the policy can be a function of values. */
#ifndef KRERUN_PROTOCOL_EVIDENCE_H
#define KRERUN_PROTOCOL_EVIDENCE_H

#include "protocol/facts.h"

struct rerun {
    struct rerun_fact fact;
    struct member_fact
        runner; /* zeroed, and so community, for a key that the operator never named */
};

struct evidence {
    bool sandbox;
    struct tables tables;
    struct run_fact run;
    char publisher_owner[NAME_SIZE]; /* empty if the publisher's key is not declared */
    bool bundle_counts;              /* it is admitted, for the run's operation and cases */
    bool bundle_is_vouched;
    uint64_t buffer_bytes;
    struct buffer reruns; /* of struct rerun, in lease order */
};

/* Fills a zeroed value. False if there is no such run. */
bool evidence_gather(const struct fact_storage *facts, const struct digest *run,
                     struct evidence *evidence);
void evidence_free(struct evidence *evidence);

#endif
