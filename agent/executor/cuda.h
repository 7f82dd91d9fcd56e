/* The part of the CUDA driver's interface that the executor uses. It is declared here and loaded
 * with dlopen, so that building needs no toolkit and a missing driver is an ordinary error. */
#ifndef KRERUN_AGENT_EXECUTOR_CUDA_H
#define KRERUN_AGENT_EXECUTOR_CUDA_H

#include "base/error.h"

/* The harness is PTX ISA 8.0. */
#define CUDA_OLDEST_VERSION 12000
#define CUDA_OLDEST_CAPABILITY 60

enum cuda_result {
    CUDA_SUCCESS = 0,
    CUDA_INVALID_VALUE = 1,
    CUDA_OUT_OF_MEMORY = 2,
    CUDA_STUB_LIBRARY = 34,
    CUDA_NO_DEVICE = 100,
    CUDA_INVALID_DEVICE = 101,
    CUDA_INVALID_IMAGE = 200,
    CUDA_NO_BINARY_FOR_GPU = 209,
    CUDA_ECC_UNCORRECTABLE = 214,
    CUDA_INVALID_PTX = 218,
    CUDA_NOT_FOUND = 500,
    CUDA_ILLEGAL_ADDRESS = 700,
    CUDA_LAUNCH_OUT_OF_RESOURCES = 701,
    CUDA_LAUNCH_TIMEOUT = 702,
    CUDA_ASSERT = 710,
    CUDA_HARDWARE_STACK_ERROR = 714, /* 714 to 719 are all exceptions that a kernel raised */
    CUDA_LAUNCH_FAILED = 719,
    CUDA_SYSTEM_NOT_READY = 802,
    CUDA_DRIVER_MISMATCH = 803,
    CUDA_NOT_FORWARD_COMPATIBLE = 804,
};

enum cuda_constant {
    CUDA_DEVICE_SM_COUNT = 16,
    CUDA_DEVICE_L2_BYTES = 38,
    CUDA_DEVICE_CAPABILITY_MAJOR = 75,
    CUDA_DEVICE_CAPABILITY_MINOR = 76,
    CUDA_DEVICE_MOST_PERSISTING_L2_BYTES = 108,
    CUDA_FUNCTION_STATIC_SHARED = 1,
    CUDA_FUNCTION_VIRTUAL_ARCHITECTURE = 5,
    CUDA_FUNCTION_MAX_DYNAMIC_SHARED = 8,
    CUDA_FUNCTION_SHARED_CARVEOUT = 9,
    CUDA_FUNCTION_ALLOW_LARGE_CLUSTERS = 14,
    CUDA_JIT_ERROR_LOG = 5,
    CUDA_JIT_ERROR_LOG_SIZE = 6,
    CUDA_HOST_MEMORY_MAPPED = 2,
    CUDA_STREAM_NON_BLOCKING = 1,
    CUDA_EVENT_WITHOUT_TIMING = 2,
    CUDA_WAIT_UNTIL_EQUAL = 1,
    CUDA_LAUNCH_COOPERATIVE = 2,
    CUDA_LAUNCH_CLUSTER = 4,
    CUDA_LAUNCH_CLUSTER_SCHEDULING = 5,
    CUDA_LAUNCH_PROGRAMMATIC_SERIALIZATION = 6,
};

struct cuda_context;
struct cuda_module;
struct cuda_function;
struct cuda_stream;
struct cuda_event;

struct cuda_launch_attribute {
    uint32_t id, padding;
    uint32_t value[16];
};

struct cuda_launch {
    unsigned grid[3], block[3], shared_memory;
    struct cuda_stream *stream;
    struct cuda_launch_attribute *attributes;
    unsigned attribute_count;
};

/* X(symbol, required, parameters...). Each returns an enum cuda_result. Device addresses are
 * uint64_t. The stand-in driver defines the same list. */
#define CUDA_FUNCTIONS(X)                                                                          \
    X(cuInit, true, unsigned flags)                                                                \
    X(cuDriverGetVersion, true, int *version)                                                      \
    X(cuGetErrorName, true, int result, const char **name)                                         \
    X(cuDeviceGetCount, true, int *count)                                                          \
    X(cuDeviceGet, true, int *device, int ordinal)                                                 \
    X(cuDeviceGetName, true, char *name, int size, int device)                                     \
    X(cuDeviceGetUuid, true, uint8_t *uuid, int device)                                            \
    X(cuDeviceGetUuid_v2, true, uint8_t *uuid, int device)                                         \
    X(cuDeviceGetAttribute, true, int *value, int attribute, int device)                           \
    X(cuDeviceTotalMem_v2, true, size_t *bytes, int device)                                        \
    X(cuDevicePrimaryCtxRetain, true, struct cuda_context **context, int device)                   \
    X(cuDevicePrimaryCtxRelease_v2, true, int device)                                              \
    X(cuCtxSetCurrent, true, struct cuda_context *context)                                         \
    X(cuCtxResetPersistingL2Cache, true, void)                                                     \
    X(cuModuleLoadDataEx, true, struct cuda_module **module, const void *image,                    \
      unsigned option_count, const int *options, void **values)                                    \
    X(cuModuleUnload, true, struct cuda_module *module)                                            \
    X(cuModuleGetFunction, true, struct cuda_function **function, struct cuda_module *module,      \
      const char *name)                                                                            \
    X(cuModuleGetGlobal_v2, true, uint64_t *address, size_t *bytes, struct cuda_module *module,    \
      const char *name)                                                                            \
    X(cuFuncSetAttribute, true, struct cuda_function *function, int attribute, int value)          \
    X(cuFuncGetAttribute, true, int *value, int attribute, struct cuda_function *function)         \
    X(cuOccupancyMaxActiveBlocksPerMultiprocessor, true, int *blocks,                              \
      struct cuda_function *function, int threads, size_t shared_bytes)                            \
    X(cuFuncGetParamInfo, false, struct cuda_function *function, size_t index, size_t *offset,     \
      size_t *size)                                                                                \
    X(cuMemAlloc_v2, true, uint64_t *address, size_t bytes)                                        \
    X(cuMemGetInfo_v2, true, size_t *free_bytes, size_t *total_bytes)                              \
    X(cuMemFree_v2, true, uint64_t address)                                                        \
    X(cuMemHostAlloc, true, void **memory, size_t bytes, unsigned flags)                           \
    X(cuMemHostGetDevicePointer_v2, true, uint64_t *address, void *memory, unsigned flags)         \
    X(cuMemcpyHtoDAsync_v2, true, uint64_t to, const void *from, size_t bytes,                     \
      struct cuda_stream *stream)                                                                  \
    X(cuMemcpyDtoHAsync_v2, true, void *to, uint64_t from, size_t bytes,                           \
      struct cuda_stream *stream)                                                                  \
    X(cuMemcpyDtoDAsync_v2, true, uint64_t to, uint64_t from, size_t bytes,                        \
      struct cuda_stream *stream)                                                                  \
    X(cuMemsetD8Async, true, uint64_t to, uint8_t value, size_t count, struct cuda_stream *stream) \
    X(cuMemsetD16Async, true, uint64_t to, uint16_t value, size_t count,                           \
      struct cuda_stream *stream)                                                                  \
    X(cuMemsetD32Async, true, uint64_t to, uint32_t value, size_t count,                           \
      struct cuda_stream *stream)                                                                  \
    X(cuStreamCreate, true, struct cuda_stream **stream, unsigned flags)                           \
    X(cuStreamSynchronize, true, struct cuda_stream *stream)                                       \
    X(cuStreamWaitEvent, true, struct cuda_stream *stream, struct cuda_event *event,               \
      unsigned flags)                                                                              \
    X(cuStreamWaitValue32_v2, true, struct cuda_stream *stream, uint64_t address, uint32_t value,  \
      unsigned flags)                                                                              \
    X(cuEventCreate, true, struct cuda_event **event, unsigned flags)                              \
    X(cuEventDestroy_v2, true, struct cuda_event *event)                                           \
    X(cuEventRecord, true, struct cuda_event *event, struct cuda_stream *stream)                   \
    X(cuEventElapsedTime, true, float *milliseconds, struct cuda_event *start,                     \
      struct cuda_event *stop)                                                                     \
    X(cuLaunchKernelEx, true, const struct cuda_launch *launch, struct cuda_function *function,    \
      void **arguments, void **extra)                                                              \
    X(cuTensorMapEncodeTiled, false, void *map, unsigned type, uint32_t rank, uint64_t address,    \
      const uint64_t *dimensions, const uint64_t *strides, const uint32_t *box,                    \
      const uint32_t *element_strides, unsigned interleave, unsigned swizzle,                      \
      unsigned l2_promotion, unsigned fill)

/* Only the stand-in driver exports this symbol. */
#define CUDA_STAND_IN_MARK "krerun_stand_in"

enum driver_trouble {
    DRIVER_WORKS, /* or fails in a way that its own message explains */
    DRIVER_ABSENT,
    DRIVER_TOO_OLD,
    DRIVER_IS_STUB,
    DRIVER_FINDS_NO_GPU,
    DRIVER_MISMATCHED,
    DRIVER_FAILS,
};

struct cuda {
/* NOLINTNEXTLINE(bugprone-macro-parentheses): `symbol` is a member's name. */
#define DECLARE_MEMBER(symbol, required, ...) int (*symbol)(__VA_ARGS__);
    CUDA_FUNCTIONS(DECLARE_MEMBER)
#undef DECLARE_MEMBER
    void *library;
    int version, device_count;
    enum driver_trouble trouble; /* after cuda_load or cuda_start has failed */
    bool simulated;
};

/* Loads libcuda.so.1, which then stays for the life of the process. */
bool cuda_load(struct cuda *cuda, struct error *err);
/* Initialises the driver and finds a device. */
bool cuda_start(struct cuda *cuda, unsigned ordinal, int *device, struct error *err);
const char *cuda_result_name(const struct cuda *cuda, int result);
/* dlsym into a function pointer, which ISO C has no cast for. */
bool library_find(void *library, const char *symbol, void *function_pointer);

#endif
