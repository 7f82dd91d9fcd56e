/* Each operation's exact result on the CPU, in float64 and from the seed alone. They hold no tensor
 * in memory, so any size can be checked. */
#ifndef KRERUN_KERNELS_REFERENCE_H
#define KRERUN_KERNELS_REFERENCE_H

#include "kernels/inputs.h"

/* One launch's inputs. */
struct problem {
    uint64_t axes[4]; /* in alphabetical order */
    struct stream inputs[2];
    enum dtype dtype; /* of the inputs */
};

/* An output element. The caller gives `index`, and the reference the rest. */
struct expectation {
    uint64_t index;
    double value, tolerance;
};

/* What a reference costs, in input elements that it generates. */
struct reference_cost {
    uint64_t per_call, per_element;
};

struct reference {
    /* The expectations are in ascending order of index. */
    void (*compute)(const struct problem *problem, struct expectation *expected, size_t count);
    struct reference_cost (*cost)(const struct problem *problem);
};

/* As `reference->compute`, on all cores. */
void reference_compute(const struct reference *reference, const struct problem *problem,
                       struct expectation *expected, size_t count);

extern const struct reference identity_reference, addition_reference, grayscale_reference,
    vectorsum_reference, prefixsum_reference, histogram_reference, sort_reference, matmul_reference,
    gemm_nt_reference, conv2d_reference;

#endif
