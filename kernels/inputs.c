#include "kernels/inputs.h"

#include <string.h>

#include "kernels/device/typed.h"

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

struct stream inputs_drawn_stream(const struct launch_id *id, size_t number,
                                  const struct tensor *tensor, const struct axes *axes) {
    static const enum generator generators[] = {[DRAW_NORMAL] = GENERATE_TYPED_NORMAL,
                                                [DRAW_UNIFORM] = GENERATE_TYPED_UNIFORM,
                                                [DRAW_INTEGERS] = GENERATE_TYPED_INTEGERS,
                                                [DRAW_BITS] = GENERATE_BITS};
    const struct drawing *drawing = &tensor->drawing;
    bool is_normal = drawing->distribution == DRAW_NORMAL;
    struct stream stream = inputs_stream(id, number, generators[drawing->distribution]);
    stream.dtype = tensor->dtype;
    stream.scale = (float)(is_normal ? drawing->deviation : drawing->to - drawing->from);
    stream.shift = (float)(is_normal ? drawing->mean : drawing->from);
    int64_t low = 0;
    int64_t high = 0;
    struct error checked_with_the_case;
    if (drawing->distribution == DRAW_INTEGERS)
        definition_integer_range(tensor, axes, &low, &high, &checked_with_the_case);
    stream.least = (double)low;
    stream.span = (u32)(high - low);
    return stream;
}

bool inputs_are_typed(struct stream stream) {
    return stream.generator >= GENERATE_TYPED_NORMAL;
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
        uint64_t index = (from + done) / sizeof(struct quad);
        struct quad values =
            inputs_are_typed(stream) ? typed_quad(stream, index) : generate_quad(stream, index);
        size_t skip = (from + done) % sizeof values;
        size_t take = min_u64(sizeof values - skip, size - done);
        memcpy((uint8_t *)out + done, (const uint8_t *)&values + skip, take);
        done += take;
    }
}
