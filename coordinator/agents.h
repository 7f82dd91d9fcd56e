/* The coordinator's side of the conversation with agents. */
#ifndef KRERUN_COORDINATOR_AGENTS_H
#define KRERUN_COORDINATOR_AGENTS_H

#include "coordinator/coordinator.h"

struct gateway_handlers agents_handlers(struct coordinator *coordinator);

#endif
