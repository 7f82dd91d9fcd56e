/* The results of `krerun-agent check` and `compare`, as people read them. */
#ifndef KRERUN_AGENT_CHECK_VIEW_H
#define KRERUN_AGENT_CHECK_VIEW_H

#include "kernels/builtin.h"
#include "protocol/measurement.h"

/* A row for each case. */
void print_measurement(const char *name, const struct known_operation *known,
                       const struct measurement *measurement);
void print_comparison(const char *name, const char *rival, const struct measurement *measurement);
/* One row for a whole suite, under a heading that names the device. */
void print_suite_heading(const struct device *device);
void print_suite_row(const struct known_operation *known, const struct measurement *measurement);

#endif
