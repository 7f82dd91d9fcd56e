/* A verdict in words: why the run has its level, and what is missing for the next one. */
#ifndef KRERUN_PROTOCOL_EXPLANATION_H
#define KRERUN_PROTOCOL_EXPLANATION_H

#include "protocol/policy.h"

/* Each returns an array of sentences. */
json_t *explain_level(const struct evidence *evidence, const struct verdict *verdict);
json_t *explain_missing(const struct evidence *evidence, const struct verdict *verdict);

#endif
