/* Two recordings of one case, made by two processes with other inputs and addresses. A plan is what
 * they have in common, and this is the state of working it out. */
#ifndef KRERUN_CLIENT_CAPTURE_PAIRING_H
#define KRERUN_CLIENT_CAPTURE_PAIRING_H

#include "client/capture/builder.h"
#include "client/capture/order.h"

#define SAME_EVERY_TIME                                                                            \
    "A bundle does the same work for any inputs: keep its values on the GPU, seed what is "        \
    "random, "                                                                                     \
    "and have an autotuner remember its choice."

/* The same allocation in each recording, and the plan's buffer for it. */
struct pair {
    const struct allocation *allocations[2];
    char name[NAME_SIZE];
};

struct pairing {
    struct build *build;
    struct trace traces[2];
    struct order orders[2];
    struct buffer pairs;
    json_t *scratch, *globals;
    size_t step;                              /* that is being built */
    char where[160];                          /* in it, for messages */
    const struct allocation *last_pointed_at; /* by that step, in the first recording */
};

/* Of the current step, in one of the recordings. */
static inline json_t *pairing_event(const struct pairing *pairing, size_t side) {
    return pairing->orders[side].steps[pairing->step].event;
}

/* The libraries' structs and workspaces are known to be full of leftovers. */
static inline bool pairing_is_in_a_library(const struct pairing *pairing) {
    return text_starts_with(json_text_at(pairing_event(pairing, 0), "library"), "lib");
}

/* places.c */
enum agreement { PLACE_FOUND, PLACE_NONE, PLACE_REFUSED };
/* If the two addresses are one place in the current step, makes `*place` as a plan writes it. With
 * `surely_a_pointer`, memory that a plan cannot have is refused rather than passed over. */
enum agreement pairing_find_place(struct pairing *pairing, const uint64_t addresses[2],
                                  bool surely_a_pointer, json_t **place, struct error *err);
/* Returns the constant's name in the bundle. */
struct label pairing_add_constant(struct pairing *pairing, const struct digest *blob);
/* Keeps the first thing in which the plan may differ from the original. */
void pairing_suspect(struct pairing *pairing, const char *format, ...) PRINTF_LIKE(2, 3);

/* arguments.c */
json_t *pairing_argument(struct pairing *pairing, json_t *const recorded[2], struct error *err);

#endif
