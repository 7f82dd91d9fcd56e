/* What the driver has allocated, and when. */
#include <string.h>

#include "client/capture/recorder/recorder.h"

#define STILL_HELD JSON_SAFE_INTEGER

struct allocation {
    uint64_t address, bytes;
    const char *kind;
    bool is_fresh;        /* made during the recorded call */
    uint64_t from, until; /* it exists for the events from the one up to the other */
};

static struct buffer allocations;
/* The addresses that the host wrote to outside every allocation. */
static struct buffer strays;

static void add(const char *kind, uint64_t address, uint64_t bytes) {
    struct allocation made = {address, bytes, kind, is_recording(), event_count(), STILL_HELD};
    buffer_append(&allocations, &made, sizeof made);
}

static void forget_the_freed(void) {
    struct allocation *kept = BUFFER_ITEMS(struct allocation, &allocations);
    size_t count = 0;
    FOR_EACH_ITEM (struct allocation, item, &allocations)
        if (item->until == STILL_HELD) kept[count++] = *item;
    buffer_truncate(&allocations, count * sizeof *kept);
}

static void release(uint64_t address) {
    FOR_EACH_ITEM (struct allocation, item, &allocations)
        if (item->address == address && item->until == STILL_HELD) item->until = event_count();
    if (!is_recording()) forget_the_freed();
}

static bool is_allocated(uint64_t address) {
    FOR_EACH_ITEM (struct allocation, item, &allocations)
        if (address - item->address < item->bytes) return true;
    return false;
}

void memory_begin(void) {
    forget_the_freed();
    FOR_EACH_ITEM (struct allocation, item, &allocations) {
        item->is_fresh = false;
        item->from = 0;
    }
}

json_t *memory_describe(void) {
    json_t *list = json_array();
    FOR_EACH_ITEM (struct allocation, item, &allocations)
        json_array_append_new(
            list,
            json_pack("{s:I, s:I, s:s, s:I, s:I}", "address", (json_int_t)item->address, "bytes",
                      (json_int_t)item->bytes, "holds",
                      item->is_fresh && text_equal(item->kind, "unread") ? "fresh" : item->kind,
                      "from", (json_int_t)item->from, "until", (json_int_t)item->until));
    return list;
}

bool memory_holds_addresses(const void *data, size_t size) {
    for (size_t at = 0; at + sizeof(uint64_t) <= size; at += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, (const uint8_t *)data + at, sizeof word);
        if (word >> 32 && !(word >> 48) && is_allocated(word)) return true;
    }
    return false;
}

bool memory_was_written(uint64_t address, uint64_t bytes) {
    FOR_EACH_ITEM (uint64_t, stray, &strays)
        if (*stray - address < bytes) return true;
    return false;
}

void memory_note_write(uint64_t address) {
    if (!is_allocated(address) && !memory_was_written(address, 1))
        buffer_append(&strays, &address, sizeof address);
}

/* The asynchronous calls' parameters begin as these do. */
static void on_allocate(const struct call *call) {
    const cuMemAlloc_v2_params *given = call->parameters;
    add(text_equal(call->name, "cuMemAllocManaged") ? "managed" : "unread", *given->dptr,
        given->bytesize);
}

static void on_allocate_pitched(const struct call *call) {
    const cuMemAllocPitch_v2_params *given = call->parameters;
    add("unread", *given->dptr, *given->pPitch * given->Height);
}

static void on_allocate_host(const struct call *call) {
    const cuMemAllocHost_v2_params *given = call->parameters;
    add("host", (uintptr_t)*given->pp, given->bytesize);
}

static void on_register_host(const struct call *call) {
    const cuMemHostRegister_v2_params *given = call->parameters;
    add("host", (uintptr_t)given->p, given->bytesize);
}

static void on_free(const struct call *call) {
    release(((const cuMemFree_v2_params *)call->parameters)->dptr);
}

static void on_free_host(const struct call *call) {
    release((uintptr_t)((const cuMemFreeHost_params *)call->parameters)->p);
}

const struct handler memory_handlers[] = {
    {"cuMemAlloc", on_allocate},
    {"cuMemAllocAsync", on_allocate},
    {"cuMemAllocFromPoolAsync", on_allocate},
    {"cuMemAllocManaged", on_allocate},
    {"cuMemAllocPitch", on_allocate_pitched},
    {"cuMemAllocHost", on_allocate_host},
    {"cuMemHostAlloc", on_allocate_host},
    {"cuMemHostRegister", on_register_host},
    {"cuMemFree", on_free},
    {"cuMemFreeAsync", on_free},
    {"cuMemFreeHost", on_free_host},
    {"cuMemHostUnregister", on_free_host},
    {0},
};
