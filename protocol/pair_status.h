/* The comparisons that a run is in, for its status. They never change a level. */
#ifndef KRERUN_PROTOCOL_PAIR_STATUS_H
#define KRERUN_PROTOCOL_PAIR_STATUS_H

#include "protocol/facts.h"

/* An array. Every ratio in it is of this run's time to the other's. */
json_t *status_of_pairs(const struct fact_storage *facts, const struct digest *run);

#endif
