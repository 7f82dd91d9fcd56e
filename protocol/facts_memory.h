/* Facts held in memory, for an auditor. */
#ifndef KRERUN_PROTOCOL_FACTS_MEMORY_H
#define KRERUN_PROTOCOL_FACTS_MEMORY_H

#include "protocol/facts.h"

struct fact_storage facts_memory_open(void);
/* Accepts a zeroed value. For SCOPED. */
void facts_memory_close(struct fact_storage *facts);

#endif
