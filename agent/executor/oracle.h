/* Judges the outputs of an operation that is defined by data, against its reference bundle. The
 * reference has buffers of its own, and runs on a launch's inputs only after that launch, so no
 * expected value is in device memory while the kernel can use it. */
#ifndef KRERUN_AGENT_EXECUTOR_ORACLE_H
#define KRERUN_AGENT_EXECUTOR_ORACLE_H

#include "agent/executor/placement.h"

#define ORACLE_SPREAD 127

/* A zeroed value can be closed. */
struct oracle {
    struct known_operation widened; /* borrows from the operation */
    struct program program;
    struct placement placement;
    bool has_answered;
    double first_answers[MAX_TENSORS][ORACLE_SPREAD];
};

bool oracle_open(struct oracle *oracle, struct gpu *gpu, const struct known_operation *operation);
void oracle_close(struct oracle *oracle);
/* Frees the last case's buffers, and allocates this one's. */
bool oracle_begin_case(struct oracle *oracle, const struct axes *axes);

/* The GPU compares every element, and the CPU some of them again. Raises `*max_error`. */
bool oracle_judge(struct oracle *oracle, const struct workspace *workspace,
                  const struct launch_id *id, double *max_error);
/* The negative controls. Overwrites the workspace's outputs with zeros, a constant and the answer
 * to other inputs, each of which must be refused. `id` only picks the draws. */
bool oracle_try_controls(struct oracle *oracle, const struct workspace *workspace,
                         const struct launch_id *id, struct refusals *refusals);
/* The first call keeps a spread of the reference's answers on the host. A later one, in the same
 * case, must get them again: the bundle shares the reference's context, and may have damaged it. */
bool oracle_check_itself(struct oracle *oracle, const struct workspace *workspace,
                         const struct digest *seed);

#endif
