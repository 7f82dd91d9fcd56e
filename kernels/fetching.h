/* Bundles and defined operations from a coordinator, which is trusted for none of it: each blob is
 * checked by its digest, and a definition by the operator's signature. */
#ifndef KRERUN_KERNELS_FETCHING_H
#define KRERUN_KERNELS_FETCHING_H

#include "kernels/builtin.h"
#include "protocol/network.h"

/* Answers a GET of one of the coordinator's paths. */
struct getter {
    bool (*get)(void *context, const char *path, size_t limit, struct buffer *answer,
                struct error *err);
    void *context;
};

/* With its blobs loaded. */
struct bundle *fetch_bundle(const struct getter *getter, const struct digest *digest,
                            struct error *err);
/* Appends a struct acceptance_fact for each time that the operator accepted an operation. */
bool fetch_acceptances(const struct getter *getter, struct buffer *acceptances, struct error *err);
/* Fills a zeroed value with a defined operation. Of its references, this takes the one that was
 * proved on the GPU most like one of `capability`, or else the first. */
bool fetch_operation(const struct getter *getter, const struct network *network, const char *name,
                     uint64_t capability, struct known_operation *known, struct error *err);

#endif
