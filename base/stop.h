/* An orderly end on SIGINT, SIGTERM and SIGHUP, for the commands that run until told to stop. */
#ifndef KRERUN_BASE_STOP_H
#define KRERUN_BASE_STOP_H

#include <stdbool.h>

/* From now on such a signal interrupts blocking calls. A SIGINT or SIGTERM a second or more after
 * the first ends the process. */
void stop_watch_signals(void);
bool stop_requested(void);

#endif
