/* Has `krerun-agent check` run a bundle. The client itself never loads the driver. */
#ifndef KRERUN_CLIENT_CAPTURE_REPLAY_H
#define KRERUN_CLIENT_CAPTURE_REPLAY_H

#include "base/cli.h"
#include "protocol/bundle.h"
#include "protocol/predicates.h"
#include "protocol/statement.h"

#define OPTION_REPLAY_TIME_LIMIT                                                                   \
    { .name = "time-limit", .placeholder = "SECONDS", .help = "for the replay; default 600" }

#define MAX_REPLAY_SECONDS 86400

/* A zeroed value can be freed. */
struct replay_result {
    struct statement receipt;
    struct check check;
};

/* Succeeds if there is a measurement, whatever it says. `work` is a folder for its files, and
 * `definition` that of a defined operation, or NULL. It takes --state and --time-limit from `call`.
 */
bool replay_bundle(const struct cli_call *call, const char *work, const struct bundle *bundle,
                   const char *definition, struct replay_result *result, struct error *err);
void replay_result_free(struct replay_result *result);

#endif
