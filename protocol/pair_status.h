/* The comparisons that a run is in, for its status. They never change a level. */
#ifndef KRERUN_PROTOCOL_PAIR_STATUS_H
#define KRERUN_PROTOCOL_PAIR_STATUS_H

#include "protocol/facts.h"

/* Every ratio in these is of this run's time to the other's. The first is NULL for no such pair. */
json_t *status_of_pair(const struct fact_storage *facts, const struct digest *run,
                       const struct digest *id);
/* An object with `comparisonCount` and `comparisons`, which has those that were leased first. */
json_t *status_of_pairs(const struct fact_storage *facts, const struct digest *run);

#endif
