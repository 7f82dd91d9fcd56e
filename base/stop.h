/* An orderly end on SIGINT and SIGTERM, for the commands that run until told to stop. */
#ifndef KRERUN_BASE_STOP_H
#define KRERUN_BASE_STOP_H

#include <stdbool.h>

/* From now on the first such signal interrupts blocking calls; a second ends the process. */
void stop_watch_signals(void);
bool stop_requested(void);

#endif
