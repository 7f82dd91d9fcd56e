/* Integer expressions over a case's axes: + - * / % with C's meaning, brackets, ceil_div(a, b),
 * min(a, b) and max(a, b). They come from strangers, so overflow is an error. */
#ifndef KRERUN_PROTOCOL_EXPRESSION_H
#define KRERUN_PROTOCOL_EXPRESSION_H

#include "protocol/axes.h"

bool expression_evaluate(const char *text, const struct axes *axes, int64_t *result,
                         struct error *err);
/* Evaluates a JSON number or a string that holds an expression, and bounds the result. */
bool expression_read(const json_t *value, const struct axes *axes, int64_t min, int64_t max,
                     int64_t *result, struct error *err);
/* The same for a size, a count or an offset. */
bool expression_read_size(const json_t *value, const struct axes *axes, uint64_t min, uint64_t max,
                          uint64_t *result, struct error *err);

#endif
