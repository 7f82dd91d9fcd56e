/* One rerun of a bundle, from the negative control to the last calibration. */
#ifndef KRERUN_AGENT_EXECUTOR_RERUN_H
#define KRERUN_AGENT_EXECUTOR_RERUN_H

#include "agent/executor/gpu.h"
#include "kernels/builtin.h"

/* Runs with `measurement->seed`, and fills in what was seen, failures included. A rival, which may
 * be NULL, has the same operation and cases, and takes turns with the bundle. */
void rerun_bundle(struct gpu *gpu, const struct bundle *bundle, const struct bundle *rival,
                  const struct known_operation *operation, void (*begin_case)(size_t index),
                  struct measurement *measurement);

#endif
