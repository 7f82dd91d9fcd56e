/* The figures that the policy reads. The operator logs them, and the latest entry applies. */
#ifndef KRERUN_PROTOCOL_TABLES_H
#define KRERUN_PROTOCOL_TABLES_H

#include "protocol/axes.h"
#include "protocol/device.h"

#define MAX_HARDWARE_CLASSES 64
#define MAX_SOURCE_CLASSES 64

/* How far a rerun may lie from a claim, either way, and still confirm it. */
struct band {
    uint64_t percent, plus_ns;
};

struct hardware_class {
    char name[NAME_SIZE], form_factor[24];
    struct hardware hardware;
    uint64_t l2_bytes;
    uint64_t memory_gb_per_s; /* the datasheet's peak */
};

/* The class that one of KernelIndex's sources means by a name that fits several. */
struct source_class {
    char source[NAME_SIZE], product[72], class[NAME_SIZE];
};

struct tables {
    struct band native_band, imported_band;
    uint64_t drift_percent; /* the most that calibration may change during a conclusive rerun */
    struct hardware_class classes[MAX_HARDWARE_CLASSES];
    size_t class_count;
    struct source_class sources[MAX_SOURCE_CLASSES];
    size_t source_count;
};

extern const struct field tables_fields[];

/* NULL for hardware that the table does not list. It can still be compared, but has no floor. */
const struct hardware_class *tables_find_class(const struct tables *tables,
                                               const struct hardware *hardware);
uint64_t band_width_ns(const struct band *band, uint64_t claimed_ns);

#endif
