/* Results go to stdout, progress and errors to stderr. Much of what is printed was written by
 * strangers, so no control character gets through to the terminal. */
#ifndef KRERUN_BASE_CONSOLE_H
#define KRERUN_BASE_CONSOLE_H

#include "base/json.h"

/* Each prints one line and adds the newline. */
void print_line(const char *format, ...) PRINTF_LIKE(1, 2);
void print_progress(const char *format, ...) PRINTF_LIKE(1, 2);
/* Progress with the time before it, for a program that runs for days. */
void print_event(const char *format, ...) PRINTF_LIKE(1, 2);

/* Drawn only where stderr is a terminal. Clear it before printing anything else. */
void progress_bar_draw(const char *unit, uint64_t done, uint64_t total);
void progress_bar_clear(void);

/* False without asking if stdin is not a terminal. */
bool ask_yes_or_no(const char *question);

void print_json(const json_t *value);
void print_json_line(const json_t *value);
void print_failure(const char *program, const struct error *err);

#endif
