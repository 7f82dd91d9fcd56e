#include "protocol/device.h"

#include <inttypes.h>
#include <string.h>

#include "base/encoding.h"

const struct field hardware_fields[] = {
    FIELD(struct hardware, product, "product", &text_field),
    FIELD(struct hardware, sm_count, "smCount", &integer_field, .min = 1, .max = 65535),
    FIELD(struct hardware, memory_bytes, "memoryBytes", &integer_field, .min = 1),
    FIELD(struct hardware, mig, "mig", &boolean_field),
    FIELDS_END,
};

const struct field device_fields[] = {
    FIELD(struct device, hardware, "hardware", &record_field, .detail = hardware_fields),
    FIELD(struct device, compute_capability, "computeCapability", &integer_field, .min = 10,
          .max = 9999),
    FIELD(struct device, l2_bytes, "l2Bytes", &integer_field),
    FIELD(struct device, cuda_version, "cudaVersion", &integer_field, .max = 999999),
    FIELD(struct device, driver_version, "driverVersion", &text_field),
    FIELD(struct device, gpu, "gpu", &digest_field),
    FIELD(struct device, simulated, "simulated", &boolean_field),
    FIELDS_END,
};

/* Drivers and ECC reserve different amounts of one card's memory, but less than a tenth. */
static bool same_memory(const struct hardware *a, const struct hardware *b) {
    uint64_t larger = max_u64(a->memory_bytes, b->memory_bytes);
    return larger - min_u64(a->memory_bytes, b->memory_bytes) <= larger / 10;
}

bool hardware_same_class(const struct hardware *a, const struct hardware *b) {
    return text_equal(a->product, b->product) && a->sm_count == b->sm_count && a->mig == b->mig &&
           same_memory(a, b);
}

bool hardware_fits_name(const struct hardware *card, const struct hardware *named) {
    /* strchr finds the final NUL too. */
    return !card->mig && text_starts_with(card->product, named->product) &&
           strchr(" -", card->product[strlen(named->product)]) &&
           (!named->memory_bytes || same_memory(card, named));
}

bool hardware_fits_claim(const struct hardware *card, const struct hardware *claimed,
                         bool is_name) {
    return is_name ? hardware_fits_name(card, claimed) : hardware_same_class(claimed, card);
}

struct label gpu_uuid_text(const uint8_t uuid[GPU_UUID_SIZE]) {
    char hex[2 * GPU_UUID_SIZE + 1];
    struct label name;
    hex_encode(hex, uuid, GPU_UUID_SIZE);
    TEXT_FORMAT(name.text, "GPU-%.8s-%.4s-%.4s-%.4s-%.12s", hex, hex + 8, hex + 12, hex + 16,
                hex + 20);
    return name;
}

struct label cuda_version_text(uint64_t version) {
    struct label label;
    TEXT_FORMAT(label.text, "%" PRIu64 ".%" PRIu64, version / 1000, version % 1000 / 10);
    return label;
}

struct digest device_pseudonym(const struct digest *scope, const uint8_t uuid[GPU_UUID_SIZE]) {
    uint8_t input[DIGEST_SIZE + GPU_UUID_SIZE];
    memcpy(input, scope->bytes, DIGEST_SIZE);
    memcpy(input + DIGEST_SIZE, uuid, GPU_UUID_SIZE);
    return digest_derive("krerun gpu v1", input, sizeof input);
}

/* Twice the cache evicts all of it. The lower bound keeps the calibration's copy, which is of this
 * size too, long enough to time on a card with a small cache. */
uint64_t device_flush_bytes(const struct device *device) {
    return max_u64(2 * device->l2_bytes, device->hardware.memory_bytes >> 30 << 20);
}

uint64_t device_arena_bytes(const struct device *device) {
    uint64_t bytes = MIB(1024);
    while (bytes > MIB(2) && bytes > device->hardware.memory_bytes / 16) bytes /= 2;
    return bytes;
}

static uint64_t placement_budget(const struct device *device) {
    return device->hardware.memory_bytes / 128;
}

size_t device_placements(const struct device *device, uint64_t buffer_bytes, size_t buffer_count) {
    /* The driver rounds a large allocation up to whole pages of 2 MiB, and a small one by less. */
    uint64_t rounding = min_u64(buffer_bytes, buffer_count * MIB(2)) + buffer_count * KIB(16);
    uint64_t each = buffer_bytes + buffer_bytes / 64 + rounding + KIB(256);
    return min_u64(1 + placement_budget(device) / each, MAX_PLACEMENTS);
}

/* The share of the buffers covers the checks' scratch; the last term, guards and the rounding up of
 * each allocation. */
uint64_t device_memory_for(const struct device *device, uint64_t buffer_bytes) {
    return buffer_bytes + buffer_bytes / 64 + 2 * device_flush_bytes(device) +
           placement_budget(device) + device->hardware.memory_bytes / 256;
}

bool device_can_hold(const struct device *device, uint64_t buffer_bytes) {
    uint64_t context = min_u64(MIB(640), device->hardware.memory_bytes / 8);
    return device_memory_for(device, buffer_bytes) + context <= device->hardware.memory_bytes;
}
