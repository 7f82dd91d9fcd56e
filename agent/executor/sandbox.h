/* Confines the executor before the driver starts its threads, which then inherit the limits. The
 * driver parses and compiles a stranger's code in this process, and may have flaws. */
#ifndef KRERUN_AGENT_EXECUTOR_SANDBOX_H
#define KRERUN_AGENT_EXECUTOR_SANDBOX_H

#include "agent/executor/cuda.h"
#include "protocol/measurement.h"

#define ISOLATION_LANDLOCK "landlock"

/* Applies what this kernel offers, and lists that in the measurement's `isolation`. Fails only if
 * a mechanism is there and cannot be applied. */
bool sandbox_enter(const struct cuda *cuda, struct measurement *measurement, struct error *err);

#endif
