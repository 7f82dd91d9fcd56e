/* How a checking thread keeps and reports what it finds. Device code only. */
#ifndef KRERUN_KERNELS_DEVICE_FINDINGS_H
#define KRERUN_KERNELS_DEVICE_FINDINGS_H

#include "kernels/device/harness.h"

DEVICE_FUNCTION void note_wrong(struct finding *mine, u64 index) {
    mine->count++;
    if (index < mine->first) mine->first = index;
}

/* At most a few atomics a thread, since a kernel that does nothing is wrong everywhere. */
DEVICE_FUNCTION void report(u64 address, struct finding mine) {
    struct finding *all = (struct finding *)address;
    if (mine.max_error > 0 && mine.max_error > all->max_error)
        atomic_max_positive(&all->max_error, mine.max_error);
    if (mine.count == 0) return;
    atomic_min(&all->first, mine.first);
    atomic_add(&all->count, mine.count);
}

#endif
