/* krerun status: what a coordinator says of a run. */
#include "base/console.h"
#include "client/commands.h"
#include "client/remote.h"
#include "client/status_view.h"

static bool run_status(const struct cli_call *call, struct error *err) {
    SCOPED(remote_close) struct remote remote = {0};
    if (!remote_open(call, &remote, err)) return false;
    const char *run = call->operands[0];
    json_auto_t *status = run ? remote_run_status(remote.http, run, err)
                              : remote_get_json(remote.http, API_PREFIX "/runs", err);
    if (!status) return false;
    if (cli_flag(call, "json"))
        print_json(status);
    else if (run)
        print_run_status(status);
    else if (json_array_size(json_at(status, "runs")))
        print_run_list(status);
    else
        print_progress("No run is in the log yet. `krerun search` lists those that are imported.");
    return true;
}

const struct cli_command status_command = {
    .name = "status",
    .operands = {"[RUN]"},
    .summary = "Show a run's level, its reasons and what is missing; or list runs",
    .details =
        "RUN is its digest, at least 4 hex digits of it, or its id in KernelIndex. This is the\n"
        "coordinator's word; `krerun audit` derives the same from the log.",
    .options = {OPTION_SERVER, OPTION_JSON},
    .run = run_status,
};
