/* Copies and memsets. */
#include <string.h>

#include "client/capture/recorder/recorder.h"
#include "protocol/image.h"

static bool is_on_host(uint64_t address) {
    unsigned type = 0;
    return driver.cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address) !=
               CUDA_SUCCESS ||
           type == CU_MEMORYTYPE_HOST;
}

static json_t *describe_upload(uint64_t to, const void *data, uint64_t bytes) {
    json_t *blob = bytes <= BLOB_LIMIT ? keep_blob(data, bytes) : NULL;
    return json_pack("{s:s, s:I, s:I, s:o*, s:b}", "type", "upload", "to", (json_int_t)to, "bytes",
                     (json_int_t)bytes, "blob", blob, "holdsAddresses",
                     blob && memory_holds_addresses(data, bytes));
}

/* `call` may say where the two ends are. */
static json_t *describe_copy(const char *call, uint64_t to, uint64_t from, uint64_t bytes) {
    if (!bytes) return NULL;
    if (!strstr(call, "toD") && is_on_host(to))
        return json_pack("{s:s, s:I}", "type", "download", "bytes", (json_int_t)bytes);
    if (!strstr(call, "Dto") && is_on_host(from))
        return describe_upload(to, (const void *)(uintptr_t)from, bytes);
    return json_pack("{s:s, s:I, s:I, s:I}", "type", "copy", "to", (json_int_t)to, "from",
                     (json_int_t)from, "bytes", (json_int_t)bytes);
}

json_t *describe_copy_3d(const CUDA_MEMCPY3D *copy) {
    size_t width = copy->WidthInBytes;
    if (copy->srcMemoryType == CU_MEMORYTYPE_ARRAY || copy->dstMemoryType == CU_MEMORYTYPE_ARRAY)
        return unsupported_event("a copy to or from a CUDA array");
    if (copy->Depth > 1 || copy->srcZ || copy->dstZ ||
        (copy->Height > 1 && (copy->srcPitch != width || copy->dstPitch != width)))
        return unsupported_event("a strided copy");
    uint64_t to =
        copy->dstMemoryType == CU_MEMORYTYPE_HOST ? (uintptr_t)copy->dstHost : copy->dstDevice;
    uint64_t from =
        copy->srcMemoryType == CU_MEMORYTYPE_HOST ? (uintptr_t)copy->srcHost : copy->srcDevice;
    return describe_copy("", to + copy->dstY * copy->dstPitch + copy->dstXInBytes,
                         from + copy->srcY * copy->srcPitch + copy->srcXInBytes,
                         width * copy->Height);
}

json_t *describe_memset(const CUDA_MEMSET_NODE_PARAMS *fill) {
    uint64_t width = fill->width * fill->elementSize;
    if (fill->height > 1 && fill->pitch != width) return unsupported_event("a strided memset");
    if (!width) return NULL;
    uint64_t bytes = width * max_u64(fill->height, 1);
    uint64_t mask = (UINT64_C(1) << 8 * fill->elementSize) - 1;
    return json_pack("{s:s, s:I, s:I, s:I, s:I}", "type", "memset", "to", (json_int_t)fill->dst,
                     "bytes", (json_int_t)bytes, "value", (json_int_t)(fill->value & mask),
                     "valueBytes", (json_int_t)fill->elementSize);
}

static bool is_asynchronous(const struct call *call) {
    return text_ends_with(call->name, "Async");
}

/* Every linear copy has these parameters, but that an address may be a pointer, and that only the
 * asynchronous ones have the stream. */
static void on_copy(const struct call *call) {
    cuMemcpyAsync_params given = {0};
    memcpy(&given, call->parameters,
           is_asynchronous(call) ? sizeof given : sizeof(cuMemcpy_params));
    if (!text_starts_with(call->name, "cuMemcpyDtoH")) memory_note_write(given.dst);
    if (is_recording())
        record_on_stream(call, given.hStream,
                         describe_copy(call->name, given.dst, given.src, given.ByteCount));
}

static void on_copy_2d(const struct call *call) {
    const cuMemcpy2DAsync_v2_params *given = call->parameters;
    const CUDA_MEMCPY2D *flat = given->pCopy;
    if (!is_recording()) return;
#define BOTH(member) .src##member = flat->src##member, .dst##member = flat->dst##member
    CUDA_MEMCPY3D copy = {BOTH(XInBytes),
                          BOTH(Y),
                          BOTH(MemoryType),
                          BOTH(Host),
                          BOTH(Device),
                          BOTH(Pitch),
                          .WidthInBytes = flat->WidthInBytes,
                          .Height = flat->Height};
#undef BOTH
    record_on_stream(call, is_asynchronous(call) ? given->hStream : NULL, describe_copy_3d(&copy));
}

static void on_copy_3d(const struct call *call) {
    const cuMemcpy3DAsync_v2_params *given = call->parameters;
    if (is_recording())
        record_on_stream(call, is_asynchronous(call) ? given->hStream : NULL,
                         describe_copy_3d(given->pCopy));
}

/* The three widths differ only in the type of the value, which padding follows. */
static void on_memset(const struct call *call) {
    const cuMemsetD32Async_params *given = call->parameters;
    CUDA_MEMSET_NODE_PARAMS fill = {.dst = given->dstDevice, .elementSize = 4, .width = given->N};
    if (strstr(call->name, "D8")) fill.elementSize = 1;
    if (strstr(call->name, "D16")) fill.elementSize = 2;
    memcpy(&fill.value, &given->ui, fill.elementSize);
    memory_note_write(fill.dst);
    if (is_recording())
        record_on_stream(call, is_asynchronous(call) ? given->hStream : NULL,
                         describe_memset(&fill));
}

#define AND_ASYNCHRONOUS(name, handle)                                                             \
    {name, handle}, {                                                                              \
        name "Async", handle                                                                       \
    }

const struct handler transfer_handlers[] = {
    AND_ASYNCHRONOUS("cuMemcpy", on_copy),
    AND_ASYNCHRONOUS("cuMemcpyHtoD", on_copy),
    AND_ASYNCHRONOUS("cuMemcpyDtoH", on_copy),
    AND_ASYNCHRONOUS("cuMemcpyDtoD", on_copy),
    AND_ASYNCHRONOUS("cuMemcpy2D", on_copy_2d),
    {"cuMemcpy2DUnaligned", on_copy_2d},
    AND_ASYNCHRONOUS("cuMemcpy3D", on_copy_3d),
    AND_ASYNCHRONOUS("cuMemsetD8", on_memset),
    AND_ASYNCHRONOUS("cuMemsetD16", on_memset),
    AND_ASYNCHRONOUS("cuMemsetD32", on_memset),
    {0},
};
