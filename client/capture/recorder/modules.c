/* Keeps every cubin that the driver loads, and tells which of them a kernel is from. A name is not
 * enough: each of an autotuner's candidates has the same one. */
#include <dlfcn.h>
#include <execinfo.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "client/capture/recorder/recorder.h"
#include "protocol/image_inspect.h"

#define MOST_FRAMES 64

struct loaded {
    struct buffer cubin;
    struct buffer entries; /* of struct symbol */
    char library[LIBRARY_NAME_SIZE];
    const void *owner; /* the CUmodule or CUlibrary, if the call that loaded it named one */
    json_t *digest;    /* once a launch has needed it */
    struct loaded *earlier;
};

/* CUPTI reports a module from inside the driver, on any thread and perhaps while a handler runs, so
 * this list has a lock of its own that is never held across a call of the driver. Items stay. */
static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER;
static struct loaded *latest;
static _Thread_local struct loaded *loaded_by_this_call;

/* The first caller that is not the driver, a tool or a language's bridge to C. */
static void name_the_caller(struct loaded *module) {
    static const char *const bystanders[] = {"libkrerun", "libcupti",   "libcuda.", "libcudart",
                                             "libc.",     "libpthread", "libffi"};
    /* Parts of the paths of loaders whose own names say little. */
    static const char *const loaders[][2] = {
        {"/cuda_utils.", "triton"}, {"/libtorch_python.", "inductor"}, {"/cupy", "cupy"}};
    void *frames[MOST_FRAMES];
    int count = backtrace(frames, MOST_FRAMES);
    for (int i = 0; i < count && !module->library[0]; i++) {
        Dl_info place;
        if (!dladdr(frames[i], &place) || !place.dli_fname) continue;
        const char *slash = strrchr(place.dli_fname, '/');
        const char *name = slash ? slash + 1 : place.dli_fname;
        bool is_bystander = false;
        for (size_t j = 0; j < ARRAY_LEN(bystanders); j++)
            is_bystander = is_bystander || text_starts_with(name, bystanders[j]);
        if (is_bystander) continue;
        for (size_t j = 0; j < ARRAY_LEN(loaders) && !text_starts_with(name, "libcu"); j++)
            if (strstr(place.dli_fname, loaders[j][0])) name = loaders[j][1];
        TEXT_FORMAT(module->library, "%.*s", (int)strcspn(name, "."), name);
    }
    text_make_printable(module->library);
}

void module_loaded(const void *cubin, size_t size) {
    struct loaded *module = allocate(1, sizeof *module);
    buffer_append(&module->cubin, cubin, size);
    cubin_list_symbols(&module->cubin, SYMBOL_KERNEL, &module->entries);
    name_the_caller(module);
    pthread_mutex_lock(&list_lock);
    module->earlier = latest;
    latest = loaded_by_this_call = module;
    pthread_mutex_unlock(&list_lock);
}

void modules_end_call(void) {
    loaded_by_this_call = NULL;
}

static bool has_entry(const struct loaded *module, const char *entry) {
    FOR_EACH_ITEM (struct symbol, symbol, &module->entries)
        if (symbol->length == strlen(entry) && memcmp(symbol->name, entry, symbol->length) == 0)
            return true;
    return false;
}

/* A library may compile one template into several of its files. Any of those will do, so the choice
 * goes by size and bytes, which are the same in every process. */
static bool is_preferred(const struct loaded *module, const struct loaded *other) {
    if (module->cubin.size != other->cubin.size) return module->cubin.size < other->cubin.size;
    return memcmp(module->cubin.data, other->cubin.data, module->cubin.size) < 0;
}

/* A handle may be used again after its module is unloaded, so the latest owner is the right one. */
static struct loaded *find_module(const char *entry, CUmodule handle, CUlibrary library) {
    pthread_mutex_lock(&list_lock);
    struct loaded *module = latest;
    pthread_mutex_unlock(&list_lock);
    struct loaded *ownerless = NULL;
    struct loaded *any = NULL;
    size_t candidates = 0;
    bool is_ambiguous = false;
    for (; module; module = module->earlier) {
        if (!has_entry(module, entry)) continue;
        if (module->owner && (module->owner == handle || module->owner == library)) return module;
        if (!module->owner && ownerless && !text_equal(module->library, ownerless->library))
            is_ambiguous = true;
        if (!module->owner && (!ownerless || is_preferred(module, ownerless))) ownerless = module;
        any = module;
        candidates++;
    }
    if (is_ambiguous) return NULL;
    return candidates == 1 ? any : ownerless;
}

static json_t *written_globals(const struct loaded *module, CUmodule handle) {
    json_t *globals = json_array();
    buffer_scoped variables = {0};
    if (memory_was_written(0, UINT64_MAX))
        cubin_list_symbols(&module->cubin, SYMBOL_VARIABLE, &variables);
    FOR_EACH_ITEM (struct symbol, variable, &variables) {
        CUdeviceptr address;
        size_t bytes;
        buffer_scoped name = {0};
        buffer_append(&name, variable->name, variable->length);
        if (driver.cuModuleGetGlobal_v2(&address, &bytes, handle, buffer_text(&name)) ==
                CUDA_SUCCESS &&
            memory_was_written(address, bytes))
            json_array_append_new(
                globals, json_pack("{s:s, s:I, s:I}", "symbol", buffer_text(&name), "address",
                                   (json_int_t)address, "bytes", (json_int_t)bytes));
    }
    return globals;
}

bool module_describe(CUfunction function, CUkernel kernel, const char *entry, json_t *launch) {
    CUmodule handle = NULL;
    CUlibrary library = NULL;
    driver.cuFuncGetModule(&handle, function);
    if (kernel && driver.cuKernelGetLibrary) driver.cuKernelGetLibrary(&library, kernel);
    struct loaded *module = find_module(entry, handle, library);
    if (module && !module->digest)
        module->digest = keep_blob(module->cubin.data, module->cubin.size);
    if (!module || !module->digest) return false;
    json_object_set(launch, "module", module->digest);
    json_object_set_new(launch, "library",
                        json_string(module->library[0] ? module->library : "unknown"));
    json_object_set_new(launch, "globals", written_globals(module, handle));
    return true;
}

/* The first parameter of each of these calls receives the handle. */
static void on_load(const struct call *call) {
    if (loaded_by_this_call)
        loaded_by_this_call->owner = *((const cuModuleLoadData_params *)call->parameters)->module;
}

/* A library's cubin is loaded when one of its kernels is first needed. */
void module_claim(CUfunction function) {
    CUmodule handle;
    struct loaded *module = loaded_by_this_call;
    if (module && (driver.cuFuncGetModule(&handle, function) == CUDA_SUCCESS ||
                   (driver.cuKernelGetFunction(&function, (CUkernel)function) == CUDA_SUCCESS &&
                    driver.cuFuncGetModule(&handle, function) == CUDA_SUCCESS)))
        module->owner = handle;
}

static void on_get_function(const struct call *call) {
    module_claim(*((const cuKernelGetFunction_params *)call->parameters)->pFunc);
}

static void on_set_attribute(const struct call *call) {
    module_claim((CUfunction)((const cuKernelSetAttribute_params *)call->parameters)->kernel);
}

const struct handler module_handlers[] = {
    {"cuModuleLoad", on_load},
    {"cuModuleLoadData", on_load},
    {"cuModuleLoadDataEx", on_load},
    {"cuModuleLoadFatBinary", on_load},
    {"cuLibraryLoadData", on_load},
    {"cuLibraryLoadFromFile", on_load},
    {"cuLibraryGetModule", on_load},
    {"cuKernelGetFunction", on_get_function},
    {"cuKernelSetAttribute", on_set_attribute},
    {"cuModuleGetFunction", on_get_function},
    {0},
};
