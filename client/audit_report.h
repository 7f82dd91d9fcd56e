/* An audit's report, for people. */
#ifndef KRERUN_CLIENT_AUDIT_REPORT_H
#define KRERUN_CLIENT_AUDIT_REPORT_H

#include "base/json.h"

void print_audit_report(const json_t *report);
/* Only what differs from an earlier report of the same log. */
void print_audit_news(const json_t *earlier, const json_t *report);

#endif
