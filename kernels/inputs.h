/* How a rerun's seed becomes each launch's inputs and secret positions. An auditor derives the same
 * values on a CPU. Part of the protocol: changing any of it makes a new protocol family. */
#ifndef KRERUN_KERNELS_INPUTS_H
#define KRERUN_KERNELS_INPUTS_H

#include "kernels/device/generate.h"
#include "protocol/operation.h"

/* The case number of the negative control, which no bundle's case has. */
#define CONTROL_CASE UINT32_MAX

/* Launches are numbered from 0 in each case, warm-up included. */
struct launch_id {
    struct digest seed;
    uint32_t case_number, launch;
};

/* The stream of the operation's input number `tensor`. */
struct stream inputs_stream(const struct launch_id *id, size_t tensor, enum generator generator);
/* The same for an operation that is defined by data. */
struct stream inputs_drawn_stream(const struct launch_id *id, size_t number,
                                  const struct tensor *tensor, const struct axes *axes);
/* Whether the kernels of defined.cu make it, rather than those of harness.cu. */
bool inputs_are_typed(struct stream stream);
/* The pattern around buffer number `buffer`. */
struct stream inputs_guard_stream(const struct launch_id *id, size_t buffer);
/* For the device's check to pick secret positions with, after the launch. */
struct stream inputs_secret_stream(const struct launch_id *id);
/* A parameter of a launch's inputs, from 0 up to 1, in steps of 2^-24. */
float inputs_parameter(const struct launch_id *id, uint32_t number);
/* These have a key of their own, which never reaches the device. Results are below `limit`. */
uint64_t inputs_secret_position(const struct launch_id *id, uint32_t number, uint64_t limit);

/* Writes bytes `from` to `from + size` of a stream. */
void inputs_generate(struct stream stream, uint64_t from, size_t size, void *out);

#endif
