/* What is worth telling KernelIndex about a run, and when to tell it. Pure functions. */
#ifndef KRERUN_COORDINATOR_FINDINGS_H
#define KRERUN_COORDINATOR_FINDINGS_H

#include "coordinator/index_store.h"
#include "protocol/policy.h"

/* The index lets a user file this many in any 24 hours. */
#define POSTINGS_PER_DAY 20
#define DAY_SECONDS UINT64_C(86400)

struct finding_to_send {
    struct digest id, run;
    uint64_t entry; /* of the attestation */
    struct digest
        corrects;        /* the finding that this one withdraws, and is needless without; or zero */
    json_t *attestation; /* as the index takes it. Its `body` holds `id` in hex. */
};

/* Appends one for each owner's settled voice, and a correction for each result that no longer
 * counts. Strangers' results are left out, since they would appear under the operator's name. */
void findings_of_run(const struct evidence *evidence, const char *public_url,
                     struct buffer *findings);
void findings_free(struct buffer *findings);

/* What an answer to a post means for its finding, and how long all posting then pauses. */
struct consequence {
    struct posting posting;
    uint64_t pause_seconds;
};
/* `status` is 0 if there was no answer. */
struct consequence consequence_of_answer(struct posting before, long status, bool may_have_arrived,
                                         uint64_t retry_after_seconds, uint64_t now);

#endif
