/* Replays proved entries through the same ledger and policy that the coordinator runs. A bad
 * statement in a sound log is reported and not counted, so no stranger can fail audits for ever. */
#ifndef KRERUN_CLIENT_AUDITOR_H
#define KRERUN_CLIENT_AUDITOR_H

#include "client/log_walk.h"
#include "protocol/facts.h"

struct auditor {
    const struct log_source *source;
    struct verifier_key log_key;
    bool deep;
    struct fact_storage facts;
    json_t *served; /* {treeSize, runs}: the levels that the coordinator shows, or NULL */
    bool served_is_complete;

    struct network network;
    uint64_t kind_counts[STATEMENT_KIND_COUNT], values_recomputed, values_skipped, levels_compared;
    /* Arrays of {entry, problem}, {entry, signer, problem} and {run, problem}. */
    json_t *ignored, *wrong_values, *wrong_levels;
    json_t *levels; /* the latest that auditor_levels derived */
    struct fact_memo memo;
};

/* Replays the entries from `first` on. `findings` is what auditor_findings gave for those before
 * it, or NULL. Needs the first six members set, and the rest zero. */
bool auditor_replay(struct auditor *auditor, struct log_tree *tree, uint64_t first,
                    const json_t *findings, struct error *err);
/* What the entries have shown, as members of a report. */
json_t *auditor_findings(const struct auditor *auditor);
/* Every run's level, once `tree_size` entries are replayed. The auditor owns the value. */
const json_t *auditor_levels(struct auditor *auditor, uint64_t tree_size);
/* Also releases `served`. */
void auditor_free(struct auditor *auditor);

#endif
