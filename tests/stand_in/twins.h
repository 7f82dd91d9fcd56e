/* The project's own kernels, compiled for the host from their CUDA source. */
#ifndef KRERUN_TESTS_STAND_IN_TWINS_H
#define KRERUN_TESTS_STAND_IN_TWINS_H

#include <stddef.h>
#include <stdint.h>

struct twin {
    const char *entry;
    size_t parameter_sizes[6]; /* ends with 0 */
    void (*call)(void **arguments);
};

const struct twin *twin_find(const char *entry);
/* Runs the threads one after another. A bad address is caught, and gives a CUDA error. */
int twin_run(const struct twin *twin, uint64_t threads, void **arguments);

#endif
