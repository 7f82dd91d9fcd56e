#include "base/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

/* A volunteer's machine has other things to do. */
#define MOST_THREADS 16

struct pieces {
    atomic_size_t next;
    size_t count;
    void (*work)(void *context, size_t piece);
    void *context;
};

static void *take_pieces(void *argument) {
    struct pieces *pieces = argument;
    for (size_t piece; (piece = atomic_fetch_add(&pieces->next, 1)) < pieces->count;)
        pieces->work(pieces->context, piece);
    return NULL;
}

size_t parallel_threads(void) {
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0
               ? min_u64((size_t)CPU_COUNT(&cores), MOST_THREADS)
               : 1;
}

void parallel_for(size_t count, void (*work)(void *context, size_t piece), void *context) {
    struct pieces pieces = {.count = count, .work = work, .context = context};
    size_t wanted = count < 2 ? 1 : min_u64(count, parallel_threads());
    pthread_t helpers[MOST_THREADS];
    size_t started = 0;
    while (started + 1 < wanted &&
           pthread_create(&helpers[started], NULL, take_pieces, &pieces) == 0)
        started++;
    take_pieces(&pieces);
    while (started > 0) pthread_join(helpers[--started], NULL);
}
