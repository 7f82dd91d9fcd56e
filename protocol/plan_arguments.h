/* The part of resolving a plan that turns buffer names and a launch's arguments into bytes. */
#ifndef KRERUN_PROTOCOL_PLAN_ARGUMENTS_H
#define KRERUN_PROTOCOL_PLAN_ARGUMENTS_H

#include "protocol/plan.h"

/* Reads {"buffer": NAME, "offset": N}, which must leave `bytes` inside the buffer. */
bool plan_read_location(const struct plan *plan, json_t *object, uint64_t bytes,
                        struct location *location, struct error *err);
/* Reads a list of `min_count` to `max_count` expressions, each from 1 to `max`. */
bool plan_read_extents(const struct plan *plan, json_t *list, size_t min_count, size_t max_count,
                       uint64_t max, uint64_t *extents, struct error *err);
bool plan_read_arguments(const struct plan *plan, json_t *list, struct launch *launch,
                         struct error *err);

#endif
