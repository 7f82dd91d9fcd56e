/* Kernel launches: their shape, attributes and argument bytes, and the tensor maps among those. */
#include <string.h>

#include "base/encoding.h"
#include "client/capture/recorder/recorder.h"
#include "protocol/plan.h"

#define TENSOR_MAP_ALIGNMENT 64

/* Each map that the driver encoded, by its bytes in hex; and cache preferences, by function. */
static json_t *tensor_maps, *carveouts;

static json_t *extents(unsigned x, unsigned y, unsigned z) {
    return json_pack("[I, I, I]", (json_int_t)x, (json_int_t)y, (json_int_t)z);
}

static void find_tensor_maps(const char *hex, size_t size, json_t *argument) {
    json_auto_t *found = json_array();
    for (size_t at = 0; at + TENSOR_MAP_SIZE <= size; at += TENSOR_MAP_ALIGNMENT) {
        json_t *map = json_object_getn(tensor_maps, hex + 2 * at, 2 * TENSOR_MAP_SIZE);
        if (!map) continue;
        json_t *placed = json_copy(map);
        json_object_set_new(placed, "at", json_integer((json_int_t)at));
        json_array_append_new(found, placed);
    }
    if (json_array_size(found)) json_object_set(argument, "tensorMaps", found);
}

/* Arguments come one by one, or packed in a buffer that `extra` names. */
static json_t *describe_arguments(CUfunction function, void **arguments, void **extra) {
    const uint8_t *packed = NULL;
    size_t packed_size = 0;
    for (; extra && *extra != CU_LAUNCH_PARAM_END; extra += 2) {
        if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER) packed = extra[1];
        if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE) packed_size = *(size_t *)extra[1];
    }
    json_t *list = json_array();
    size_t offset;
    size_t size;
    for (size_t i = 0; driver.cuFuncGetParamInfo(function, i, &offset, &size) == CUDA_SUCCESS;
         i++) {
        SCOPED(free_indirect) uint8_t *bytes = allocate(size + 1, 1);
        SCOPED(free_indirect) char *hex = allocate(2 * size + 1, 1);
        if (arguments)
            memcpy(bytes, arguments[i], size);
        else if (packed && offset < packed_size)
            memcpy(bytes, packed + offset, min_u64(size, packed_size - offset));
        hex_encode(hex, bytes, size);
        json_t *argument = json_pack("{s:I, s:s}", "offset", (json_int_t)offset, "bytes", hex);
        find_tensor_maps(hex, size, argument);
        json_array_append_new(list, argument);
    }
    return list;
}

/* False for an attribute that a plan cannot hold. */
static bool add_attribute(const CUlaunchAttribute *attribute, json_t *launch) {
    const CUlaunchAttributeValue *value = &attribute->value;
    switch ((int)attribute->id) {
    case CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION:
        if (value->clusterDim.x)
            json_object_set_new(
                launch, "cluster",
                extents(value->clusterDim.x, value->clusterDim.y, value->clusterDim.z));
        return true;
    case CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE:
        if (value->clusterSchedulingPolicyPreference != CU_CLUSTER_SCHEDULING_POLICY_DEFAULT)
            json_object_set_new(launch, "clusterScheduling",
                                json_string(value->clusterSchedulingPolicyPreference ==
                                                    CU_CLUSTER_SCHEDULING_POLICY_SPREAD
                                                ? "spread"
                                                : "balanced"));
        return true;
    case CU_LAUNCH_ATTRIBUTE_COOPERATIVE:
        if (value->cooperative) json_object_set_new(launch, "cooperative", json_true());
        return true;
    case CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION:
        if (value->programmaticStreamSerializationAllowed)
            json_object_set_new(launch, "programmaticSerialization", json_true());
        return true;
    case CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT:
        if (value->sharedMemCarveout <= 100)
            json_object_set_new(launch, "sharedMemoryCarveout",
                                json_integer(value->sharedMemCarveout));
        return true;
    case CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW: return value->accessPolicyWindow.num_bytes == 0;
    /* These matter only where streams compete, and a plan leaves that to the GPU. */
    case CU_LAUNCH_ATTRIBUTE_IGNORE:
    case CU_LAUNCH_ATTRIBUTE_PRIORITY:
    case CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN:
    case CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP: return true;
    default: return false;
    }
}

static void add_carveout(CUfunction given, CUfunction function, json_t *launch) {
    int percent = -1;
    json_t *preference = json_object_get(carveouts, handle_key(given).text);
    driver.cuFuncGetAttribute(&percent, CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT,
                              function);
    if (percent >= 0)
        json_object_set_new(launch, "sharedMemoryCarveout", json_integer(percent));
    else if (preference)
        json_object_set(launch, "sharedMemoryCarveout", preference);
}

json_t *describe_launch(const CUlaunchConfig *config, CUfunction function, void **arguments,
                        void **extra) {
    const char *entry = NULL;
    CUfunction given = function;
    CUkernel kernel = NULL;
    if (driver.cuFuncGetName(&entry, function) != CUDA_SUCCESS) {
        kernel = (CUkernel)function;
        if (driver.cuKernelGetFunction(&function, kernel) != CUDA_SUCCESS ||
            driver.cuFuncGetName(&entry, function) != CUDA_SUCCESS)
            return unsupported_event("a kernel that the driver does not describe");
    }
    json_auto_t *launch =
        json_pack("{s:s, s:s, s:o, s:o, s:o}", "type", "launch", "entry", entry, "grid",
                  extents(config->gridDimX, config->gridDimY, config->gridDimZ), "block",
                  extents(config->blockDimX, config->blockDimY, config->blockDimZ), "arguments",
                  describe_arguments(function, arguments, extra));
    if (config->sharedMemBytes)
        json_object_set_new(launch, "sharedMemory", json_integer(config->sharedMemBytes));
    add_carveout(given, function, launch);
    if (!module_describe(function, kernel, entry, launch))
        return unsupported_event(
            "the kernel '%.100s', whose code could not be told from another of its name, or saved",
            entry);
    for (unsigned i = 0; i < config->numAttrs; i++)
        if (!add_attribute(&config->attrs[i], launch))
            return unsupported_event("the launch attribute %d (CUlaunchAttributeID) on '%.100s'",
                                     (int)config->attrs[i].id, entry);
    return json_incref(launch);
}

/* A cooperative launch has the same parameters, without the last. */
static void on_launch(const struct call *call) {
    const cuLaunchKernel_params *given = call->parameters;
    bool cooperative = text_equal(call->name, "cuLaunchCooperativeKernel");
    CUlaunchAttribute attribute = {.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value.cooperative = 1};
    CUlaunchConfig config = {
        given->gridDimX,  given->gridDimY,  given->gridDimZ,       given->blockDimX,
        given->blockDimY, given->blockDimZ, given->sharedMemBytes, given->hStream,
        &attribute,       cooperative};
    module_claim(given->f);
    if (is_recording())
        record_on_stream(call, given->hStream,
                         describe_launch(&config, given->f, given->kernelParams,
                                         cooperative ? NULL : given->extra));
}

static void on_launch_with_attributes(const struct call *call) {
    const cuLaunchKernelEx_params *given = call->parameters;
    module_claim(given->f);
    if (is_recording())
        record_on_stream(
            call, given->config->hStream,
            describe_launch(given->config, given->f, given->kernelParams, given->extra));
}

static void on_cache_preference(const struct call *call) {
    static const int percents[] = {[CU_FUNC_CACHE_PREFER_SHARED] = 100,
                                   [CU_FUNC_CACHE_PREFER_L1] = 0,
                                   [CU_FUNC_CACHE_PREFER_EQUAL] = 50};
    const cuFuncSetCacheConfig_params *given = call->parameters;
    if (!carveouts) carveouts = json_object();
    if (given->config == CU_FUNC_CACHE_PREFER_NONE)
        json_object_del(carveouts, handle_key(given->hfunc).text);
    else
        json_object_set_new(carveouts, handle_key(given->hfunc).text,
                            json_integer(percents[given->config]));
}

/* A map that a plan has no words for is not kept, and then travels as raw bytes. */
static void on_tensor_map(const struct call *call) {
    const cuTensorMapEncodeTiled_params *given = call->parameters;
    struct tensor_map map = {.rank = given->tensorRank,
                             .element_type = given->tensorDataType,
                             .interleave = given->interleave,
                             .swizzle = given->swizzle,
                             .l2_promotion = given->l2Promotion,
                             .out_of_bounds_fill = given->oobFill};
    for (size_t i = 0; i < map.rank && i < MAX_TENSOR_MAP_RANK; i++) {
        map.dimensions[i] = given->globalDim[i];
        map.strides[i] = i + 1 < map.rank ? given->globalStrides[i] : 0;
        map.box[i] = given->boxDim[i];
        map.element_strides[i] = given->elementStrides[i];
    }
    json_t *description = tensor_map_json(&map);
    char hex[2 * TENSOR_MAP_SIZE + 1];
    hex_encode(hex, given->tensorMap, TENSOR_MAP_SIZE);
    if (!tensor_maps) tensor_maps = json_object();
    if (description)
        json_object_set_new(tensor_maps, hex,
                            json_pack("{s:I, s:o}", "address", JSON_ADDRESS(given->globalAddress),
                                      "map", description));
}

const struct handler launch_handlers[] = {
    {"cuLaunchKernel", on_launch},
    {"cuLaunchCooperativeKernel", on_launch},
    {"cuLaunchKernelEx", on_launch_with_attributes},
    {"cuFuncSetCacheConfig", on_cache_preference},
    {"cuKernelSetCacheConfig", on_cache_preference},
    {"cuTensorMapEncodeTiled", on_tensor_map},
    {0},
};
