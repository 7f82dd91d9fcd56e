/* Turns pairs of addresses into a plan's buffers. */
#include <inttypes.h>

#include "client/capture/pairing.h"

/* NaN in every floating-point type, so that a kernel which counts on fresh memory being zero fails.
 */
#define FRESH_FILL 0xFF

void pairing_suspect(struct pairing *pairing, const char *format, ...) {
    char what[200];
    va_list arguments;
    va_start(arguments, format);
    text_vformat(what, sizeof what, format, arguments);
    va_end(arguments);
    if (!pairing->build->suspect[0])
        TEXT_FORMAT(pairing->build->suspect, "%s %s", pairing->where, what);
}

struct label pairing_add_constant(struct pairing *pairing, const struct digest *blob) {
    struct label name;
    TEXT_FORMAT(name.text, "constant.%s", digest_short(blob).text);
    size_t i;
    json_t *known;
    json_array_foreach (pairing->build->constants, i, known)
        if (text_equal(json_text_at(known, "name"), name.text)) return name;
    json_array_append_new(pairing->build->constants, json_pack("{s:s, s:s}", "name", name.text,
                                                               "file", digest_hex(blob).text));
    return name;
}

static bool refuse_holding(const struct pairing *pairing, const struct allocation *allocation,
                           struct error *err) {
    static const char *const reasons[][2] = {
        [HOLDS_ADDRESSES] = {"device memory that holds pointers",
                             "Pass them as arguments, or have a kernel write them in every call."},
        [HOLDS_STATE] = {"memory through which the result depends on earlier calls",
                         "Reset it inside the function."},
        [HOLDS_TOO_MUCH] = {"a constant larger than the 64 MiB that a blob can hold",
                            "Compute it inside the function."},
        [HOLDS_HOST] = {"host memory", "Keep all that a kernel uses in device memory."},
        [HOLDS_MANAGED] = {"managed memory", "Allocate it with cudaMalloc or PyTorch."},
    };
    return REFUSE(err, reasons[allocation->holds][1], "%s points at %s, which cannot be captured",
                  pairing->where, reasons[allocation->holds][0]);
}

/* A schedule, for one, decides how the work is shared out and leaves the result as it is. */
static bool is_a_table(const struct allocation *first, const struct allocation *second) {
    return first->holds == HOLDS_IDLE && !digest_is_zero(&first->blob) &&
           digest_equal(&first->blob, &second->blob);
}

static uint64_t choose_fill(struct pairing *pairing, const struct allocation *allocation) {
    if (allocation->holds == HOLDS_FRESH) return FRESH_FILL;
    if (allocation->until <= json_array_size(pairing->traces[0].events)) {
        pairing_suspect(pairing, "points at memory that an earlier call left, and this one frees");
        return FRESH_FILL;
    }
    if (allocation->holds == HOLDS_IDLE && !pairing_is_in_a_library(pairing))
        build_doubt(pairing->build,
                    "The result does not depend on the %s that %s points at, so a replay has zeros "
                    "there. If they steer the work, its time is not the original's.",
                    text_bytes(allocation->bytes).text, pairing->where);
    return allocation->fill;
}

static bool name_buffer(struct pairing *pairing, struct pair *pair, struct error *err) {
    const struct allocation *first = pair->allocations[0];
    const struct allocation *second = pair->allocations[1];
    if (first->tensor) {
        TEXT_COPY(pair->name, first->tensor->name);
        return true;
    }
    for (size_t side = 0; side < 2; side++)
        if (pair->allocations[side]->holds >= HOLDS_ADDRESSES)
            return refuse_holding(pairing, pair->allocations[side], err);
    if ((first->holds >= HOLDS_UNIFORM || second->holds >= HOLDS_UNIFORM) &&
        (first->holds != second->holds || first->fill != second->fill ||
         !digest_equal(&first->blob, &second->blob)))
        return REFUSE(err, SAME_EVERY_TIME,
                      "the two captures differ: %s points at %s that were set before the call, to "
                      "other values in each",
                      pairing->where, text_bytes(first->bytes).text);
    if (first->holds == HOLDS_CONSTANT || is_a_table(first, second)) {
        TEXT_COPY(pair->name, pairing_add_constant(pairing, &first->blob).text);
        return true;
    }
    if (json_array_size(pairing->scratch) == MAX_SCRATCH)
        return REFUSE(err, "Fuse its kernels, or reuse its temporaries.",
                      "it has more than the %d temporaries that a plan can hold", MAX_SCRATCH);
    TEXT_FORMAT(pair->name, "scratch.%zu", json_array_size(pairing->scratch));
    json_array_append_new(pairing->scratch, json_pack("{s:s, s:I, s:I}", "name", pair->name,
                                                      "bytes", (json_int_t)first->bytes, "fill",
                                                      (json_int_t)choose_fill(pairing, first)));
    return true;
}

enum agreement pairing_find_place(struct pairing *pairing, const uint64_t addresses[2],
                                  bool surely_a_pointer, json_t **place, struct error *err) {
    struct pair pair = {{NULL}};
    for (size_t side = 0; side < 2; side++)
        pair.allocations[side] = trace_find(&pairing->traces[side], addresses[side],
                                            pairing->orders[side].steps[pairing->step].position);
    const struct allocation *first = pair.allocations[0];
    const struct allocation *second = pair.allocations[1];
    if (!first || !second || first->bytes != second->bytes || first->tensor != second->tensor)
        return PLACE_NONE;
    uint64_t offset = addresses[0] - first->address;
    if (offset != addresses[1] - second->address) return PLACE_NONE;
    if (first->holds == HOLDS_HOST && !surely_a_pointer) {
        pairing_suspect(pairing, "may point at host memory");
        return PLACE_NONE;
    }
    FOR_EACH_ITEM (struct pair, known, &pairing->pairs) {
        if ((known->allocations[0] == first) != (known->allocations[1] == second))
            return PLACE_NONE;
        if (known->allocations[0] == first) pair = *known;
    }
    if (!pair.name[0]) {
        if (!name_buffer(pairing, &pair, err)) return PLACE_REFUSED;
        buffer_append(&pairing->pairs, &pair, sizeof pair);
    }
    const struct allocation *last = pairing->last_pointed_at;
    if (last && last != first && addresses[0] == last->address + last->bytes &&
        !pairing_is_in_a_library(pairing))
        pairing_suspect(pairing,
                        "was taken for the start of one temporary, and may be the end of another");
    pairing->last_pointed_at = first;
    *place = json_pack("{s:s, s:o*}", "buffer", pair.name, "offset",
                       offset ? json_integer((json_int_t)offset) : NULL);
    return PLACE_FOUND;
}
