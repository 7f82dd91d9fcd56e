#include "base/util.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *require_memory(void *memory) {
    if (memory) return memory;
    fputs("error: out of memory\n  Free some memory on this machine and try again.\n", stderr);
    _Exit(3);
}

void *allocate(size_t count, size_t size) {
    return require_memory(calloc(count ? count : 1, size ? size : 1));
}

void *reallocate(void *memory, size_t size) {
    return require_memory(realloc(memory, size ? size : 1));
}

void free_indirect(void *pointer_address) {
    void *memory;
    memcpy(&memory, pointer_address, sizeof memory);
    free(memory);
}
