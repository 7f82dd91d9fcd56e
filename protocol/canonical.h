/* RFC 8785, the JSON form that digests are taken over. jansson's own sorted output differs from it
 * in key order, escapes and numbers, and from one version to the next. */
#ifndef KRERUN_PROTOCOL_CANONICAL_H
#define KRERUN_PROTOCOL_CANONICAL_H

#include "base/digest.h"
#include "base/json.h"

void canonical_append(struct buffer *out, const json_t *value);
struct digest canonical_digest(const json_t *value);

#endif
