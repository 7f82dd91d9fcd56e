/* The rules for what may enter the log: who may sign each kind of statement, and what it must
 * answer. The coordinator applies them before it appends, and an auditor as it replays. */
#ifndef KRERUN_PROTOCOL_LEDGER_H
#define KRERUN_PROTOCOL_LEDGER_H

#include "protocol/facts.h"

/* Records what the statement at `index` establishes. If it breaks a rule, nothing changes. */
bool ledger_apply(const struct fact_storage *facts, const struct statement *statement,
                  uint64_t index, struct error *err);

/* What the coordinator signs about a bundle, and what an auditor expects it to have signed. */
bool ledger_describe_bundle(const struct fact_storage *facts, const struct bundle *bundle,
                            struct admission *admission, struct error *err);

/* Sets `listed`, if an accepted operation is known to be the one that an imported run computes. */
void ledger_add_listed_work(const struct fact_storage *facts, const struct imported *imported,
                            struct run_fact *run);

#endif
