/* Builds a bundle's plans from traces. It does no I/O and needs no GPU. */
#ifndef KRERUN_CLIENT_CAPTURE_BUILDER_H
#define KRERUN_CLIENT_CAPTURE_BUILDER_H

#include "protocol/operation.h"

struct build {
    const struct operation *operation;
    bool keeps_leftovers; /* leave argument bytes as the first capture had them */
    /* The members of a plan.json. Files are named by their digests. */
    json_t *modules, *constants, *plans, *cases;
    /* How a replay may differ from the original. */
    json_t *doubts; /* its keys are for the publisher to know even if the replay passes */
    size_t leftover_bytes;
    bool may_hide_leftovers; /* that the two processes have alike by chance */
    bool reads_on_host, differs_after_reading;
    char suspect[360]; /* empty if nothing is known to */
};

struct build build_begin(const struct operation *operation, bool keeps_leftovers);
void build_free(struct build *build);
void build_doubt(struct build *build, const char *format, ...) PRINTF_LIKE(2, 3);
/* The traces are of one case, from two processes. If they do not make one plan, the error says
 * where. */
bool build_add_case(struct build *build, json_t *first, json_t *second, struct error *err);
/* Also clears the leftovers that `other` found, whose first traces are the same as this one's. */
void build_take_in(struct build *build, const struct build *other);

#endif
