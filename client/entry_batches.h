/* Opens a log's entries on all cores, and hands them on in order. Signatures can be checked in any
 * order and the ledger's rules cannot, so one batch is handed on while the next is opened. */
#ifndef KRERUN_CLIENT_ENTRY_BATCHES_H
#define KRERUN_CLIENT_ENTRY_BATCHES_H

#include "client/log_walk.h"
#include "protocol/statement.h"

struct opened_entry {
    uint64_t index;
    struct statement statement;
    struct error problem; /* set if it is not a rightly signed statement */
};

/* Called for one entry at a time, on any thread. Returning false ends the walk with that error. */
typedef bool entry_consumer(void *context, struct opened_entry *entry, struct error *err);

/* Goes from `first` to the end of the log, with a progress bar. */
bool entries_open_all(struct log_tree *tree, uint64_t first, entry_consumer *consume, void *context,
                      struct error *err);

#endif
