/* The agent's CURVE connection to its coordinator. It comes back by itself, with back-off, and
 * checks the network's keys against the pins each time. */
#ifndef KRERUN_AGENT_LINK_H
#define KRERUN_AGENT_LINK_H

#include "agent/membership.h"
#include "protocol/message.h"

struct link;

enum link_event {
    LINK_QUIET,
    LINK_UP, /* a new connection, whose other end knows nothing of this agent yet */
    LINK_MESSAGE,
    LINK_FAILED, /* for a reason that waiting will not mend */
};

/* Connecting asks over HTTP, and may take seconds; it is given up if `keep_going`, which may be
 * NULL, returns false. */
struct link *link_open(struct membership *membership, bool (*keep_going)(void *context),
                       void *context, struct error *err);
/* Gives what was sent a moment to leave. */
void link_close(struct link **link);

bool link_is_up(const struct link *link);
/* Why the link is not up. */
const struct error *link_trouble(const struct link *link);
/* Does nothing while the link is down. Delivery is never certain, so senders repeat themselves. */
void link_send(struct link *link, const struct message *message);
/* `message` borrows from the link until the next call. */
enum link_event link_wait(struct link *link, long timeout_ms, struct message *message,
                          struct error *err);

/* Whether the agents' port answers with the pinned key. It uses a key of no agent, and so displaces
 * none. */
bool link_knock(const struct pins *pins, struct error *err);

#endif
