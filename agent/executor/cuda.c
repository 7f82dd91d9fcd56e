#include "agent/executor/cuda.h"

#include <dlfcn.h>
#include <string.h>

#include "base/text.h"

#define UPDATE_ADVICE "Install NVIDIA driver 525 or newer."

bool library_find(void *library, const char *symbol, void *function_pointer) {
    void *address = dlsym(library, symbol);
    memcpy(function_pointer, &address, sizeof address);
    return address != NULL;
}

/* Notes the kind of trouble, and fails. */
#define TROUBLE(cuda, kind, err, ...)                                                              \
    ((cuda)->trouble = (kind), FAIL(err, ERR_ENVIRONMENT, __VA_ARGS__))

bool cuda_load(struct cuda *cuda, struct error *err) {
    static const struct {
        const char *symbol;
        bool required;
        size_t offset;
    } functions[] = {
#define DESCRIBE(symbol, required, ...) {#symbol, required, offsetof(struct cuda, symbol)},
        CUDA_FUNCTIONS(DESCRIBE)
#undef DESCRIBE
    };
    cuda->library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!cuda->library)
        return TROUBLE(
            cuda, DRIVER_ABSENT, err,
            UPDATE_ADVICE
            " In a container, start it with GPU access; if libcuda.so.1 is in an unusual "
            "folder, add that to LD_LIBRARY_PATH.",
            "no NVIDIA driver: %s", dlerror());
    for (size_t i = 0; i < ARRAY_LEN(functions); i++)
        if (!library_find(cuda->library, functions[i].symbol, (char *)cuda + functions[i].offset) &&
            functions[i].required)
            return TROUBLE(cuda, DRIVER_TOO_OLD, err, UPDATE_ADVICE,
                           "the NVIDIA driver is too old: it lacks %s", functions[i].symbol);
    cuda->simulated = dlsym(cuda->library, CUDA_STAND_IN_MARK) != NULL;
    return true;
}

const char *cuda_result_name(const struct cuda *cuda, int result) {
    const char *name = NULL;
    return cuda->cuGetErrorName(result, &name) == CUDA_SUCCESS && name ? name
                                                                       : "an unknown CUDA error";
}

static bool start_failed(struct cuda *cuda, int result, struct error *err) {
    switch (result) {
    case CUDA_STUB_LIBRARY:
        return TROUBLE(cuda, DRIVER_IS_STUB, err,
                       "Take the toolkit's stubs folder out of LD_LIBRARY_PATH. " UPDATE_ADVICE,
                       "libcuda.so.1 is the CUDA toolkit's stub, not a driver");
    case CUDA_NO_DEVICE:
        return TROUBLE(
            cuda, DRIVER_FINDS_NO_GPU, err,
            "Check `nvidia-smi` and CUDA_VISIBLE_DEVICES; start a container with GPU access.",
            "the NVIDIA driver finds no GPU");
    case CUDA_SYSTEM_NOT_READY:
        return TROUBLE(
            cuda, DRIVER_FAILS, err,
            "On a machine with NVSwitch, start nvidia-fabricmanager, in the driver's version.",
            "the NVIDIA driver says that the system is not ready");
    case CUDA_DRIVER_MISMATCH:
    case CUDA_NOT_FORWARD_COMPATIBLE:
        return TROUBLE(
            cuda, DRIVER_MISMATCHED, err,
            "Take any cuda/compat folder off the library path. After a driver's update, reboot.",
            "libcuda.so.1 and the NVIDIA kernel module are of different versions");
    default:
        return TROUBLE(cuda, DRIVER_FAILS, err, "Check that `nvidia-smi` works for this user.",
                       "the NVIDIA driver does not start: %s (%d)", cuda_result_name(cuda, result),
                       result);
    }
}

bool cuda_start(struct cuda *cuda, unsigned ordinal, int *device, struct error *err) {
    int count = 0;
    int result = cuda->cuInit(0);
    if (result == CUDA_SUCCESS) result = cuda->cuDriverGetVersion(&cuda->version);
    if (result == CUDA_SUCCESS) result = cuda->cuDeviceGetCount(&count);
    if (result != CUDA_SUCCESS || count == 0)
        return start_failed(cuda, result ? result : CUDA_NO_DEVICE, err);
    if (cuda->version < CUDA_OLDEST_VERSION)
        return TROUBLE(cuda, DRIVER_TOO_OLD, err, UPDATE_ADVICE,
                       "the NVIDIA driver is too old: it has CUDA %d.%d, and 12.0 is needed",
                       cuda->version / 1000, cuda->version % 1000 / 10);
    cuda->device_count = count;
    if (ordinal >= (unsigned)count)
        return FAIL(err, ERR_ENVIRONMENT,
                    "--device counts from 0 among the GPUs in CUDA_VISIBLE_DEVICES.",
                    "there is no GPU %u: the driver finds %d", ordinal, count);
    result = cuda->cuDeviceGet(device, (int)ordinal);
    return result == CUDA_SUCCESS || start_failed(cuda, result, err);
}
