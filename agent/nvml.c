/* The lookout's child. It answers each byte that it is sent with a sighting, and only reads. */
#include <dlfcn.h>
#include <unistd.h>

#include "agent/commands.h"
#include "agent/executor/channel.h"
#include "agent/executor/cuda.h"
#include "agent/lookout.h"

#define NVML_SUCCESS 0
#define NVML_INSUFFICIENT_SIZE 7

struct nvml {
    void *device;
    int (*list_programs)(void *device, unsigned *count, void *programs);
    int (*read_display)(void *device, int *is_active);
    int (*read_load)(void *device, unsigned *gpu_and_memory_percent);
};

static bool nvml_open(struct nvml *nvml, const char *uuid) {
    int (*start)(void);
    int (*find_device)(const char *uuid, void **device);
    void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
    return library && library_find(library, "nvmlInit_v2", &start) &&
           library_find(library, "nvmlDeviceGetHandleByUUID", &find_device) &&
           library_find(library, "nvmlDeviceGetComputeRunningProcesses_v3", &nvml->list_programs) &&
           library_find(library, "nvmlDeviceGetDisplayActive", &nvml->read_display) &&
           library_find(library, "nvmlDeviceGetUtilizationRates", &nvml->read_load) &&
           start() == NVML_SUCCESS && find_device(uuid, &nvml->device) == NVML_SUCCESS;
}

static void look(const struct nvml *nvml, struct sighting *sighting) {
    unsigned count = 0;
    unsigned load[2];
    int display;
    /* With no room for the list NVML gives its length, so the layout of an item does not matter. */
    int result = nvml->list_programs(nvml->device, &count, NULL);
    sighting->sees_programs = result == NVML_SUCCESS || result == NVML_INSUFFICIENT_SIZE;
    sighting->programs = result == NVML_INSUFFICIENT_SIZE ? count : 0;
    sighting->drives_display =
        nvml->read_display(nvml->device, &display) == NVML_SUCCESS && display;
    sighting->busy_percent = nvml->read_load(nvml->device, load) == NVML_SUCCESS ? load[0] : 0;
}

static bool run_lookout(const struct cli_call *call, struct error *err) {
    struct nvml nvml;
    char question;
    child_detach();
    if (!nvml_open(&nvml, call->operands[0]))
        return FAIL(err, ERR_ENVIRONMENT,
                    "This command is krerun-agent's own; use `krerun-agent doctor`.",
                    "NVML does not show that GPU");
    while (read(CHANNEL_DESCRIPTOR, &question, 1) == 1) {
        struct sighting sighting = {.has_answered = true};
        buffer_scoped frame = {0};
        look(&nvml, &sighting);
        frame_append(&frame, &sighting, sizeof sighting);
        if (!descriptor_write_all(CHANNEL_DESCRIPTOR, frame.data, frame.size)) break;
    }
    return true;
}

const struct cli_command lookout_command = {
    .name = LOOKOUT_COMMAND,
    .operands = {"UUID"},
    .run = run_lookout,
};
