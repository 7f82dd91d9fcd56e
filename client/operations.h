#ifndef KRERUN_CLIENT_OPERATIONS_H
#define KRERUN_CLIENT_OPERATIONS_H

#include "base/cli.h"
#include "kernels/builtin.h"

/* A built-in operation, or one in the state folder. Failing those, it is fetched into that folder
 * from the coordinator, if one is named. */
bool operation_obtain(const struct cli_call *call, const char *name, struct known_operation *known,
                      struct error *err);
/* The same for a defined operation with this OperationSpec. */
bool operation_obtain_by_digest(const struct cli_call *call, const struct digest *digest,
                                struct known_operation *known, struct error *err);

#endif
