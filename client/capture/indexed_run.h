/* krerun capture --run: takes the operation, the cases and the source of a run in KernelIndex. */
#ifndef KRERUN_CLIENT_CAPTURE_INDEXED_RUN_H
#define KRERUN_CLIENT_CAPTURE_INDEXED_RUN_H

#include "base/cli.h"
#include "client/capture/submission.h"
#include "kernels/builtin.h"
#include "protocol/catalog.h"

/* Each reads the command's options. This fills zeroed values, which need freeing whatever the
 * result. */
bool indexed_run_open(const struct cli_call *call, struct catalog_run *run,
                      struct known_operation *known, struct case_list *cases, struct error *err);
/* Opens the file that the user named, or else fetches the run's source into the current folder and
 * asks before going on. Either must have the run's digest. `*given` receives its name. */
bool indexed_run_source(const struct cli_call *call, const struct catalog_run *run,
                        const char *work, struct submission_file *file, struct path *given,
                        struct error *err);

#endif
