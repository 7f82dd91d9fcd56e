#include "client/capture/trace.h"

#include <inttypes.h>

/* Below this, round numbers such as 0x7000 are more likely a tensor's extent. */
#define LOWEST_SURE_HIGH 0x7100

static const char *const holding_names[] = {"fresh",    "unread",   "rewritten", "idle",
                                            "uniform",  "constant", "addresses", "state",
                                            "too_much", "host",     "managed",   NULL};

static const struct field allocation_fields[] = {
    FIELD(struct allocation, address, "address", &integer_field),
    FIELD(struct allocation, bytes, "bytes", &integer_field),
    FIELD(struct allocation, from, "from", &integer_field),
    FIELD(struct allocation, until, "until", &integer_field),
    FIELD(struct allocation, holds, "holds", &enum_field, .detail = holding_names),
    FIELD(struct allocation, fill, "fill", &integer_field, .optional = true, .max = UINT8_MAX),
    FIELD(struct allocation, blob, "blob", &digest_field, .optional = true),
    FIELDS_END,
};

struct trace_source {
    struct trace trace;
    json_t *memory;
    uint64_t tensors[MAX_TENSORS];
    size_t tensor_count;
};

static const struct field trace_fields[] = {
    FIELD_VERSION(1),
    FIELD(struct trace_source, trace.axes, "axes", &axes_field),
    FIELD(struct trace_source, trace.events, "events", &json_field),
    FIELD(struct trace_source, trace.address_highs, "addressHighs", &json_field),
    FIELD(struct trace_source, trace.low_ranges, "lowRanges", &json_field, .optional = true),
    FIELD(struct trace_source, memory, "memory", &json_field),
    FIELD_LIST(struct trace_source, tensors, tensor_count, "tensors", &integer_field),
    FIELDS_END,
};

const struct allocation *trace_find(const struct trace *trace, uint64_t address, size_t event) {
    const struct allocation *ends_there = NULL;
    FOR_EACH_ITEM (struct allocation, item, &trace->allocations) {
        if (event < item->from || event >= item->until) continue;
        if (address - item->address < item->bytes) return item;
        if (address - item->address == item->bytes) ends_there = item;
    }
    return ends_there;
}

bool trace_is_address_high(const struct trace *trace, uint32_t high) {
    size_t i;
    json_t *item;
    json_array_foreach (trace->address_highs, i, item)
        if (json_number_value(item) == high) return true;
    return false;
}

bool trace_is_address_top(const struct trace *trace, uint32_t high) {
    size_t i;
    json_t *item;
    int64_t known;
    json_array_foreach (trace->address_highs, i, item)
        if (json_to_integer(item, &known) && (uint64_t)known >> 8 == high >> 8)
            return high >= LOWEST_SURE_HIGH;
    return false;
}

bool trace_is_low_address(const struct trace *trace, uint64_t word) {
    size_t i;
    json_t *range;
    json_array_foreach (trace->low_ranges, i, range)
        if (word >= json_count_at(range, "from") && word < json_count_at(range, "until"))
            return true;
    return false;
}

/* A plan's tensor is a buffer of its own, between guards. */
static bool claim_allocation(struct trace *trace, const struct tensor *tensor, uint64_t address,
                             struct error *err) {
    static const char remedy[] =
        "Write the result into the output that it is given, or a new tensor.";
    uint64_t elements;
    if (!tensor_elements(tensor, &trace->axes, &elements, err)) return false;
    uint64_t bytes = elements * dtype_size(tensor->dtype);
    struct allocation *found =
        (struct allocation *)trace_find(trace, address, json_array_size(trace->events));
    if (!found || found->holds >= HOLDS_HOST)
        return REFUSE(err, remedy, "'%s' is returned in memory that is not plain device memory",
                      tensor->name);
    if (found->tensor)
        return REFUSE(err, remedy, "'%s' is returned as a view of '%s'", tensor->name,
                      found->tensor->name);
    if (found->address != address || found->bytes != bytes)
        return REFUSE(err, remedy,
                      "'%s' is returned as a view of %" PRIu64 " bytes in a tensor of %" PRIu64,
                      tensor->name, bytes, found->bytes);
    found->tensor = tensor;
    return true;
}

bool trace_read(json_t *document, const struct operation *operation, struct trace *trace,
                struct error *err) {
    struct trace_source source = {0};
    if (!record_read(document, trace_fields, &source, err)) return FAIL_WITHIN(err, "the trace");
    *trace = source.trace;
    size_t i;
    json_t *item;
    json_array_foreach (source.memory, i, item) {
        struct allocation allocation = {0};
        if (!record_read(item, allocation_fields, &allocation, err))
            return FAIL_WITHIN(err, "the trace's memory");
        buffer_append(&trace->allocations, &allocation, sizeof allocation);
    }
    for (i = 0; i < operation->tensor_count; i++)
        if (!claim_allocation(trace, &operation->tensors[i], source.tensors[i], err)) return false;
    return true;
}

void trace_free(struct trace *trace) {
    buffer_free(&trace->allocations);
}
