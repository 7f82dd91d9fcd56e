/* The least time in which a card's memory could move a run's data, and what follows from it.
 * docs/model.md has the equations. A floor can mark a claim, so every doubt lowers it. */
#ifndef KRERUN_PROTOCOL_FLOOR_H
#define KRERUN_PROTOCOL_FLOOR_H

#include "protocol/facts.h"

/* For a case that starts with a cold L2, as an agent's does. */
uint64_t floor_of_case(const struct hardware_class *class, const struct work *work);
/* Over the cases that make up the run's time, as a rerun would be timed. 0 without any. */
uint64_t floor_of_rerun(const struct hardware_class *class, const struct run_fact *run);
/* The same, or lower if the claim was timed in a way that a rerun cannot stand in for. */
uint64_t floor_of_claim(const struct hardware_class *class, const struct run_fact *run);

/* Every byte of those cases over a time that is not 0, with no allowance for L2. */
double floor_gb_per_second(const struct run_fact *run, uint64_t ns);
/* In millionths of a time that is not 0. More than a million is implausible. */
uint64_t floor_share_ppm(uint64_t floor_ns, uint64_t ns);
/* SOL-ExecBench's score in millionths: a million at the floor, and half of that at the baseline.
 * False where it has no meaning, which is below the floor or with a baseline that is not above. */
bool floor_score_ppm(uint64_t floor_ns, uint64_t baseline_ns, uint64_t ns, uint64_t *score);

#endif
