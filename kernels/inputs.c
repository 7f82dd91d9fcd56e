#include "kernels/inputs.h"

#include <string.h>

/* Hashes the seed, then the case, the launch and `extra` as little-endian 32-bit integers. */
static uint64_t derive(const char *purpose, const struct launch_id *id, uint32_t extra) {
    const uint32_t numbers[] = {id->case_number, id->launch, extra};
    uint8_t input[DIGEST_SIZE + sizeof numbers];
    memcpy(input, id->seed.bytes, DIGEST_SIZE);
    memcpy(input + DIGEST_SIZE, numbers, sizeof numbers);
    uint64_t first_bytes;
    memcpy(&first_bytes, digest_derive(purpose, input, sizeof input).bytes, sizeof first_bytes);
    return first_bytes;
}

static struct stream keyed(uint64_t key, size_t number, enum generator generator) {
    return (struct stream){{(u32)key, (u32)(key >> 32)}, (u32)number, generator, .scale = 1};
}

struct stream inputs_stream(const struct launch_id *id, size_t tensor, enum generator generator) {
    return keyed(derive("krerun inputs v1", id, 0), tensor, generator);
}

struct stream inputs_guard_stream(const struct launch_id *id, size_t buffer) {
    return keyed(derive("krerun guards v1", id, 0), buffer, GENERATE_BITS);
}

struct stream inputs_secret_stream(const struct launch_id *id) {
    return keyed(derive("krerun checks v1", id, 0), 0, GENERATE_BITS);
}

float inputs_parameter(const struct launch_id *id, uint32_t number) {
    return (float)(derive("krerun parameters v1", id, number) >> 40) * 0x1p-24F;
}

uint64_t inputs_secret_position(const struct launch_id *id, uint32_t number, uint64_t limit) {
    return derive("krerun positions v1", id, number) % limit;
}

void inputs_generate(struct stream stream, uint64_t from, size_t size, void *out) {
    for (size_t done = 0; done < size;) {
        struct quad values = generate_quad(stream, (from + done) / sizeof values);
        size_t skip = (from + done) % sizeof values;
        size_t take = min_u64(sizeof values - skip, size - done);
        memcpy((uint8_t *)out + done, (const uint8_t *)&values + skip, take);
        done += take;
    }
}
