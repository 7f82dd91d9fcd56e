/* The built-in operations: for each, how its inputs are made, its reference on the CPU, its check
 * on the device, and a kernel that is wrong on purpose. */
#ifndef KRERUN_KERNELS_BUILTIN_H
#define KRERUN_KERNELS_BUILTIN_H

#include "kernels/inputs.h"
#include "protocol/bundle.h"

struct builtin {
    const char *name;
    const char *definition; /* operation.json */
    const char *plan, *ptx; /* of the shipped kernel; the PTX also holds the control */
    const char *control_entry, *control_case;
    const char *check_entry; /* in harness_ptx */
    enum generator generators[MAX_TENSORS];
    /* Writes `count` elements of the right output, from element `first` on. */
    void (*reference)(const struct stream *inputs, uint64_t first, size_t count, void *out);
};

extern const char harness_ptx[];

/* NULL past the last. */
const struct builtin *builtin_at(size_t index);

/* A built-in operation with its definition read. Zeroed, it can be freed. */
struct known_operation {
    const struct builtin *builtin;
    struct operation operation;
    json_t *definition;
};

bool operation_by_name(const char *name, struct known_operation *known, struct error *err);
bool operation_by_digest(const struct digest *digest, struct known_operation *known);
void known_operation_free(struct known_operation *known);

/* Every built-in operation has one output, its last tensor. */
const struct tensor *operation_output(const struct known_operation *known);
/* Computes part of a launch's output on the CPU, from the seed alone. */
void operation_expect(const struct known_operation *known, const struct launch_id *id,
                      uint64_t first, size_t count, void *out);
/* Where the values that an attestation signs for a case lie, and which launch made them. */
struct launch_id witness_launch(const struct digest *seed, size_t case_number, size_t sample_count);
uint64_t witness_position(const struct launch_id *id, size_t number, uint64_t elements);

/* The negative control as a bundle of one small case, with its blob loaded. */
struct bundle *operation_control(const struct known_operation *known, struct error *err);

#endif
