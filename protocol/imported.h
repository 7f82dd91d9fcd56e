/* An imported claim: a run of KernelIndex, as the coordinator logs it. It has no publisher and no
 * bundle, and its time was taken in its source's way. */
#ifndef KRERUN_PROTOCOL_IMPORTED_H
#define KRERUN_PROTOCOL_IMPORTED_H

#include "protocol/catalog.h"
#include "protocol/claim.h"

/* Whom the index credits for a run. All but the name may be empty. */
struct credit {
    char name[204], attribution[304], license[204], terms[604], url[304];
};
extern const struct field credit_fields[];

/* What the index says of a run besides its manifests. None of it is hashed, or moves a level. */
struct origin {
    char id[40], level[16];   /* the index's own; may be empty */
    bool retracted;           /* by the index */
    char implementation[208]; /* the name under which it serves the source code; may be empty */
    struct credit source;
};
extern const struct field origin_fields[];

/* Borrows from the object that it was read from. The implementation, the workload and the operation
 * are NULL unless the catalog that has them was imported. */
struct imported {
    struct claim claim;
    json_t *operation;
    struct origin origin;
};
extern const struct field imported_fields[];

/* How a claimed time came about. A rerun can stand in for the first four. */
enum method {
    METHOD_NATIVE,
    METHOD_EVENT_MEANS,
    METHOD_LAST_EVENT_MEAN,
    METHOD_CUPTI_MEAN,
    METHOD_LOCKED_CLOCKS,
    METHOD_UNKNOWN,
    METHOD_NO_TIME,
};

/* Why no bundle can be bound to a run. */
enum obstacle {
    OBSTACLE_NONE,
    OBSTACLE_OTHER_VENDOR,
    OBSTACLE_FAILED,
    OBSTACLE_NO_ARTIFACT,
    OBSTACLE_NO_WORKLOAD,
};

struct import_facts {
    struct digest listing;            /* of the whole struct imported */
    struct digest source_code;        /* zero if none is published */
    char source[104], benchmark[204]; /* the run's `sourceNative` ones; may be empty */
    uint64_t baseline_ns;             /* its reference implementation's time at the source, or 0 */
    enum method method;
    enum obstacle obstacle;
    struct origin origin;
};
extern const struct field import_facts_fields[];

/* Checks that the manifests name each other, and draws out the facts into zeroed values. */
bool imported_read(const struct imported *imported, struct claim_facts *claim,
                   struct import_facts *facts, struct error *err);
/* Fills a zeroed value, which needs catalog_run_free. */
void imported_to_catalog_run(const struct imported *imported, const struct digest *digest,
                             struct catalog_run *run);

/* Each is a clause that can follow "as" or a colon. The first is NULL for OBSTACLE_NONE. */
const char *obstacle_text(enum obstacle obstacle);
const char *method_text(enum method method);
/* Drops the cases that a time of this method leaves out. */
void method_narrow_picks(enum method method, struct picks *picks);
/* A measurement that passed, as the claim's source would have summed it up. */
struct aggregate imported_time_of(const struct measurement *measurement, enum method method,
                                  const struct picks *picks);

#endif
