/* A running coordinator. One thread does everything, so nothing here is locked. */
#ifndef KRERUN_COORDINATOR_COORDINATOR_H
#define KRERUN_COORDINATOR_COORDINATOR_H

#include "coordinator/journal.h"
#include "coordinator/roster.h"

struct coordinator {
    struct journal journal;
    struct roster roster;
    struct gateway *gateway;
    struct statement transport; /* tells agents where the gateway is, and its key */
    uint64_t curve_key_entry;   /* where the operator logged that key; 0 for the first one */
    uint64_t lease_seconds, started_at_ms;
    bool should_dispatch; /* something changed that may allow a new lease */
};

#endif
