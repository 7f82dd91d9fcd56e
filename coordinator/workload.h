/* What a claim timed, in one line, from its KernelIndex workload manifest. */
#ifndef KRERUN_COORDINATOR_WORKLOAD_H
#define KRERUN_COORDINATOR_WORKLOAD_H

#include "protocol/imported.h"

/* Such as "k=512, m=1 to 64, over 7 cases", as a JSON string. NULL if the manifest has no axes. */
json_t *workload_describe(const json_t *manifest, enum method method);
/* The value of an axis, which in a manifest need not be a number. */
void workload_append_value(struct buffer *text, const json_t *value);

#endif
