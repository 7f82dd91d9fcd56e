/* Whether a requested run wants a rerun from a given agent. A pure function: it keeps an owner
 * from asking again until it is lucky, and volunteers from work that would tell nobody anything. */
#ifndef KRERUN_PROTOCOL_DEMAND_H
#define KRERUN_PROTOCOL_DEMAND_H

#include "protocol/policy.h"

/* In rising order of priority. */
enum want {
    WANT_NOTHING,
    WANT_LATER, /* once the trusted lease that is open has ended */
    WANT_ANNOTATION,
    WANT_VOICE,
};

struct candidate {
    struct public_key key;
    struct member_fact member;
    struct device device;
    bool vouched_only;
};

struct demand {
    enum want want;
    const char *why_not;       /* completes "an agent ...", for WANT_NOTHING */
    struct digest replay_seed; /* zero for fresh inputs */
};

struct demand demand_for(const struct evidence *evidence, const struct verdict *verdict,
                         const struct candidate *candidate);
/* A comparison moves no level, so it is at most WANT_ANNOTATION. */
struct demand demand_for_pair(const struct pair_evidence *pair, const struct candidate *candidate);
/* Whether two owners have compared them on two GPUs, so that the request can leave the queue. */
bool demand_pair_is_met(const struct pair_evidence *pair);

/* Whether the latest request has had a rerun that ran the kernel, to whatever end. */
bool demand_request_answered(const struct buffer *reruns, uint64_t requested_at);
/* Whether the results so far call for more reruns, whether or not anybody is asking. */
bool demand_needs_follow_up(const struct evidence *evidence, const struct verdict *verdict);
/* Whether no further rerun would change anything, so that the request can leave the queue. */
bool demand_is_met(const struct evidence *evidence, const struct verdict *verdict);

#endif
