/* The part of an operation that C code supplies for a built-in one, and an operator's file for any
 * other: how inputs are drawn, how far outputs may err, and the bundle that computes the reference.
 */
#ifndef KRERUN_PROTOCOL_DEFINITION_H
#define KRERUN_PROTOCOL_DEFINITION_H

#include "protocol/axes.h"

enum distribution { DRAW_NORMAL, DRAW_UNIFORM, DRAW_INTEGERS, DRAW_BITS };

struct drawing {
    enum distribution distribution;
    double mean, deviation; /* normal */
    double from, to;        /* uniform */
    json_t *low, *high;     /* integers: expressions for the least and the greatest */
};

/* An element may be off by the sum of these: a share of its exact value, a share of the root mean
 * square of its neighbours' exact values, and a constant. */
struct tolerance {
    double relative, neighbours, absolute;
};

struct reference_bundle {
    struct digest bundle;
    uint64_t buffer_bytes;
    bool captured; /* from a Python function, rather than packed from a plan */
};
extern const struct field reference_bundle_fields[];

struct operation;
struct tensor;

/* Fills in each tensor's drawing or tolerance, and the digests. For operation_read. */
bool definition_read(struct operation *operation, struct error *err);
/* The least and the greatest value of an input that is drawn from the integers. */
bool definition_integer_range(const struct tensor *tensor, const struct axes *axes, int64_t *low,
                              int64_t *high, struct error *err);
/* The operation as its reference computes it: floating-point outputs are in higher precision. */
void definition_widen(struct operation *operation);

#endif
