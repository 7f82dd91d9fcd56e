/* How the operator's commands sign and log, also while the server runs. */
#ifndef KRERUN_COORDINATOR_OPERATOR_H
#define KRERUN_COORDINATOR_OPERATOR_H

#include "base/cli.h"
#include "coordinator/journal.h"

#define OPTION_REASON                                                                              \
    { .name = "reason", .placeholder = "TEXT", .help = "why, for the public log", .required = true }
#define OPTION_DRY_RUN                                                                             \
    { .name = "dry-run", .help = "show which runs would change, and log nothing" }
#define OPTION_YES                                                                                 \
    { .name = "yes", .help = "do not ask, even if runs change" }

struct operator_act {
    struct journal journal;
    struct secret_key *key;
    char summary[200]; /* completes "This would ..." */
    bool is_trial;     /* the transaction will be rolled back */
    uint64_t entry;    /* of the last statement */
};

/* Logs an act's statements with operator_log, and writes its summary. */
typedef bool operator_step(struct operator_act *act, void *details, struct error *err);

/* Does the step, all or nothing. Without --yes it is first tried in a transaction that is rolled
 * back, and if any runs would change, they are shown and the operator is asked. */
bool operator_perform(const struct cli_call *call, operator_step *step, void *details,
                      struct error *err);
/* The subject is the network, unless the draft has one. */
bool operator_log(struct operator_act *act, struct draft draft, struct error *err);

#endif
