/* An image is one file of device code. CUDA's own rules say which GPUs and drivers can load it. */
#ifndef KRERUN_PROTOCOL_IMAGE_H
#define KRERUN_PROTOCOL_IMAGE_H

#include "protocol/device.h"

#define BLOB_LIMIT MIB(64)

enum image_format { IMAGE_PTX, IMAGE_CUBIN, IMAGE_FATBIN };

struct blob {
    struct digest digest;
    uint64_t bytes;
};

struct image {
    struct blob blob;
    enum image_format format;
    char target[12];      /* "sm_90" or "sm_90a"; empty in a fatbin, where the driver chooses */
    uint64_t ptx_version; /* 80 for ISA 8.0; PTX only */
};

extern const struct field image_fields[];

bool image_validate(const struct image *image, struct error *err);
/* 0 if the device cannot load the image. Otherwise, higher for the image that CUDA would prefer:
 * machine code over PTX, then the newest target. */
unsigned image_preference(const struct image *image, const struct device *device);
/* Such as "PTX 8.0 for sm_60". */
struct label image_text(const struct image *image);
/* Checks data against the size and the digest that name it. */
bool blob_check(const struct blob *blob, const struct buffer *data, struct error *err);

#endif
