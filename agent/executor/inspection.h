/* Checks what a launch left. The device checks every element; the CPU recomputes some from the
 * seed and compares raw memory, so that a damaged checker or a faulty GPU cannot vouch for itself.
 */
#ifndef KRERUN_AGENT_EXECUTOR_INSPECTION_H
#define KRERUN_AGENT_EXECUTOR_INSPECTION_H

#include "agent/executor/workspace.h"

/* Fails with the first thing that is wrong. Raises `*max_error` to the largest error it saw. */
bool inspect_launch(const struct workspace *workspace, const struct launch_id *id,
                    double *max_error);
/* Fails unless both the device and the CPU find the output wrong. */
bool inspect_control(const struct workspace *workspace, const struct launch_id *id);
/* Reads the output values that the attestation signs. */
bool inspect_witnesses(const struct workspace *workspace, const struct launch_id *id,
                       struct case_result *result);

/* For an operation that is defined by data, whose outputs the oracle judges: the inputs and the
 * guards alone, and their negative control, which changes one byte of each. */
bool inspect_regions(const struct workspace *workspace, const struct launch_id *id);
bool inspect_changed_bytes(const struct workspace *workspace, const struct launch_id *id);

#endif
