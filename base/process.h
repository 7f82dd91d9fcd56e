/* Runs another program to its end. */
#ifndef KRERUN_BASE_PROCESS_H
#define KRERUN_BASE_PROCESS_H

#include "base/files.h"
#include "base/text.h"

/* The first argument is looked up in PATH. Its stdout goes to the file `output`, or with NULL to
 * our stderr; its stderr to the file `log`, or with NULL to ours. Fails if it cannot be started.
 * `*status` is as from waitpid. */
bool process_run(const char *const *arguments, const char *output, const char *log, int *status,
                 struct error *err);
/* Such as "exited with status 1". */
struct label process_ending(int status);
/* The folder of this program's own file. */
struct path process_folder(void);

#endif
