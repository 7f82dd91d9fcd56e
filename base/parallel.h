/* Spreads independent pieces of work over the processor's cores. */
#ifndef KRERUN_BASE_PARALLEL_H
#define KRERUN_BASE_PARALLEL_H

#include "base/util.h"

/* Calls `work` once for each piece from 0 to `count` - 1, in any order, and returns when all are
 * done. Where no thread can be started, the caller's does all of it. */
void parallel_for(size_t count, void (*work)(void *context, size_t piece), void *context);
/* How many threads that uses at most. */
size_t parallel_threads(void);

#endif
