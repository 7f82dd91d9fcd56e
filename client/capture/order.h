/* Turns a trace's streams, events, graphs and waits into steps and what each must come after. */
#ifndef KRERUN_CLIENT_CAPTURE_ORDER_H
#define KRERUN_CLIENT_CAPTURE_ORDER_H

#include "client/capture/trace.h"
#include "protocol/plan.h"

struct step_set {
    uint64_t bits[MAX_STEPS / 64];
};

struct ordered_step {
    json_t *event;           /* borrowed */
    size_t position;         /* of it, or of its graph, among the trace's events */
    struct step_set earlier; /* all that ends before it begins */
};

/* An upload to no allocation, so to a module's variable. A plan gives that an initial value. */
struct early_upload {
    json_t *event;
    size_t follows; /* this many steps */
    bool is_claimed;
};

struct order {
    struct ordered_step steps[MAX_STEPS];
    size_t step_count;
    struct buffer initial_values; /* of struct early_upload */
    bool reads_on_host;
    size_t first_read_follows; /* this many steps */
};

/* Fills a zeroed value, which needs order_free whether or not this succeeds. */
bool order_events(const struct trace *trace, struct order *order, struct error *err);
void order_free(struct order *order);
/* The fewest steps that imply all of `earlier`, as a plan's "after". */
json_t *order_dependencies(const struct order *order, size_t step);

#endif
