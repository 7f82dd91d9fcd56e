/* Replays proved entries through the same ledger and policy that the coordinator runs. A bad
 * statement in a sound log is reported and not counted, so no stranger can fail audits for ever. */
#ifndef KRERUN_CLIENT_AUDITOR_H
#define KRERUN_CLIENT_AUDITOR_H

#include "client/log_source.h"
#include "protocol/facts.h"

struct auditor {
    const struct log_source *source;
    struct verifier_key log_key;
    bool deep;
    json_t *served; /* {treeSize, runs}: the levels that the coordinator shows, or NULL */
    bool served_is_complete;

    struct fact_storage facts;
    struct network network;
    uint64_t kind_counts[STATEMENT_KIND_COUNT], values_recomputed, values_skipped, levels_compared;
    /* Arrays of {entry, problem}, {entry, signer, problem} and {run, problem}. */
    json_t *ignored, *wrong_values, *wrong_levels;
};

/* Needs the first five members set, and the rest zero. */
void auditor_begin(struct auditor *auditor);
/* For struct log_visitor. */
bool auditor_visit(void *auditor, uint64_t index, const uint8_t *entry, size_t size,
                   struct error *err);
/* Also releases `served`. Accepts one that was not begun. */
void auditor_free(struct auditor *auditor);

#endif
