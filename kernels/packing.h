/* Makes a bundle from a hand-written plan.json and the files that it names. */
#ifndef KRERUN_KERNELS_PACKING_H
#define KRERUN_KERNELS_PACKING_H

#include "protocol/bundle.h"

struct file_source {
    bool (*read)(const void *context, const char *name, struct buffer *data, struct error *err);
    const void *context;
};

/* The bundle has its blobs loaded. Every case's plan resolves, and launches only kernels that the
 * files hold, with the arguments that they take, as far as the files' format tells. */
struct bundle *pack_bundle(json_t *source, const struct operation *operation,
                           const struct file_source *files, struct error *err);

#endif
