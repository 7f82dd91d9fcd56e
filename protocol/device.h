/* What is published about a GPU: never its UUID, its host's name or its address. */
#ifndef KRERUN_PROTOCOL_DEVICE_H
#define KRERUN_PROTOCOL_DEVICE_H

#include "base/digest.h"
#include "base/record.h"

#define GPU_UUID_SIZE 16
#define MAX_PLACEMENTS 8

/* What decides whether two times may be compared. The product's name implies its form factor. */
struct hardware {
    char product[72];
    uint64_t sm_count, memory_bytes;
    bool mig;
};

struct device {
    struct hardware hardware;
    uint64_t compute_capability; /* 90 for 9.0 */
    uint64_t l2_bytes;
    uint64_t cuda_version;   /* the driver's, 13000 for 13.0 */
    char driver_version[24]; /* "unknown" without NVML */
    struct digest gpu;       /* see device_pseudonym */
    bool simulated;
};

extern const struct field hardware_fields[];
extern const struct field device_fields[];

bool hardware_same_class(const struct hardware *a, const struct hardware *b);
/* Whether a card could be what an imported claim names: "NVIDIA H100" fits "NVIDIA H100 PCIe", and
 * "NVIDIA L4" does not fit "NVIDIA L40S". A MIG slice fits no name. */
bool hardware_fits_name(const struct hardware *card, const struct hardware *named);
/* The one or the other, as the claim is imported or made here. */
bool hardware_fits_claim(const struct hardware *card, const struct hardware *claimed, bool is_name);
/* How much the harness writes to empty L2. */
uint64_t device_flush_bytes(const struct device *device);
/* How much a calibration reads and writes, beside that. It does not depend on what is free, so that
 * cards of one class measure alike. */
uint64_t device_arena_bytes(const struct device *device);
/* How many copies of a case's buffers the harness allocates. It does not depend on what is free, so
 * that cards of one class measure alike. */
size_t device_placements(const struct device *device, uint64_t buffer_bytes, size_t buffer_count);
/* The memory that a rerun allocates, for a bundle whose largest case has buffers of this size. */
uint64_t device_memory_for(const struct device *device, uint64_t buffer_bytes);
/* Whether that fits beside a CUDA context, on a GPU that is otherwise empty. */
bool device_can_hold(const struct device *device, uint64_t buffer_bytes);
/* As nvidia-smi writes it: "GPU-" and five groups of digits. For this machine's own use. */
struct label gpu_uuid_text(const uint8_t uuid[GPU_UUID_SIZE]);
struct label cuda_version_text(uint64_t version); /* "13.0" */
/* Tells two GPUs apart within `scope`, a network, without linking one across networks. */
struct digest device_pseudonym(const struct digest *scope, const uint8_t uuid[GPU_UUID_SIZE]);

#endif
