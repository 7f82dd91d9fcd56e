/* Matches requested runs with idle agents, and ends leases that get no answer. What a run wants is
 * the policy's to say (protocol/demand.h); this adds who is online and can load its code. */
#ifndef KRERUN_COORDINATOR_SCHEDULER_H
#define KRERUN_COORDINATOR_SCHEDULER_H

#include "coordinator/coordinator.h"
#include "protocol/policy.h"

/* Logs new leases, then pushes them. */
bool scheduler_dispatch(struct coordinator *coordinator, struct error *err);
/* Closes leases that are past their deadline or whose agent is gone, and drops what has expired. */
bool scheduler_sweep(struct coordinator *coordinator, struct error *err);

/* These need a transaction. */
bool scheduler_close_lease(struct coordinator *coordinator, const struct open_lease *lease,
                           enum closure reason, struct error *err);
/* What is being done about a run now, as the `queue` of its status. */
json_t *scheduler_describe(struct coordinator *coordinator, const struct evidence *evidence,
                           const struct verdict *verdict);
json_t *scheduler_describe_pair(struct coordinator *coordinator, const struct pair_evidence *pair);

/* Sends a lease that is in the log. */
void scheduler_push(struct coordinator *coordinator, const struct peer *peer,
                    const struct buffer *lease_entry);

#endif
