/* Small macros and allocation helpers that every folder uses. */
#ifndef KRERUN_BASE_UTIL_H
#define KRERUN_BASE_UTIL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ARRAY_LEN(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(format_at, first) __attribute__((format(printf, format_at, first)))
/* Calls release(&variable) when the variable leaves its scope, so an early return cannot leak. */
#define SCOPED(release) __attribute__((cleanup(release)))

#define KIB(n) ((size_t)(n) << 10)
#define MIB(n) ((size_t)(n) << 20)

/* Every input has a size limit, so a failed allocation means the machine is out of memory. These
 * then end the process with exit code 3. `allocate` returns zeroed memory. */
void *allocate(size_t count, size_t size) __attribute__((returns_nonnull));
void *reallocate(void *memory, size_t size) __attribute__((returns_nonnull));
/* For SCOPED: takes the address of any pointer that `allocate` returned. */
void free_indirect(void *pointer_address);

static inline uint64_t min_u64(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

static inline uint64_t max_u64(uint64_t a, uint64_t b) {
    return a > b ? a : b;
}

#endif
