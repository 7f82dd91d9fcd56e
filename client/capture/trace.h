/* What the Python driver recorded of one call. It lives only between the driver and krerun.
 *
 * `events` are in the host's order. One with a "stream" (1 is the legacy one) is on that stream:
 *   launch       a plan's launch, with "module" (a blob), "library", "globals", and "arguments" as
 *                {"offset", "bytes", "tensorMaps"}
 *   memset, copy a plan's, with addresses for places
 *   upload       "to", "bytes" and "blob";  download: "bytes"
 *   graph        "nodes", which are such events with "after"
 *   record, wait of an "event"
 *   synchronize  the host waited for the "stream", the "event", or else everything
 *   unsupported  "what" */
#ifndef KRERUN_CLIENT_CAPTURE_TRACE_H
#define KRERUN_CLIENT_CAPTURE_TRACE_H

#include "protocol/operation.h"

#define TRACE_LIMIT MIB(64)

/* What is in an allocation when the call begins. Must match holding_names. */
enum holding {
    HOLDS_FRESH,     /* nothing: the call allocates it */
    HOLDS_UNREAD,    /* zeros, unless the call frees it: then nobody has looked */
    HOLDS_REWRITTEN, /* whatever the last call left, for which zeros will do */
    HOLDS_IDLE, /* what the result does not depend on, though the work may; with a blob if it is
                   small */
    HOLDS_UNIFORM,
    HOLDS_CONSTANT,
    /* A plan cannot have these. */
    HOLDS_ADDRESSES,
    HOLDS_STATE, /* what earlier calls left, on which the result depends */
    HOLDS_TOO_MUCH,
    HOLDS_HOST,
    HOLDS_MANAGED,
};

struct allocation {
    uint64_t address, bytes;
    uint64_t from, until; /* it exists for the events from the one up to the other */
    enum holding holds;
    uint64_t fill;
    struct digest blob;
    const struct tensor *tensor; /* if it is one of the operation's */
};

struct trace {
    struct axes axes;
    json_t *events, *address_highs, *low_ranges; /* borrowed */
    struct buffer allocations;
};

/* Fills a zeroed value, which needs trace_free whether or not this succeeds. */
bool trace_read(json_t *document, const struct operation *operation, struct trace *trace,
                struct error *err);
void trace_free(struct trace *trace);

/* What an address lay in, or just after, at an event. NULL if nothing. */
const struct allocation *trace_find(const struct trace *trace, uint64_t address, size_t event);
/* Whether addresses in the recorded process have this upper half. */
bool trace_is_address_high(const struct trace *trace, uint32_t high);
/* The same, for one whose lowest byte has been overwritten. */
bool trace_is_address_top(const struct trace *trace, uint32_t high);
/* Whether this is an address below 4 GiB, where a Python that is not relocatable has its heap. */
bool trace_is_low_address(const struct trace *trace, uint64_t word);

/* The error for a call that a plan cannot hold. */
#define REFUSE(err, remedy, ...) FAIL(err, ERR_MALFORMED, remedy, __VA_ARGS__)

#endif
