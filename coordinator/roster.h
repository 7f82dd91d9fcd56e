/* The agents that are online, or were a moment ago. Only in memory: each says it all again when it
 * reconnects. A zeroed roster is empty. */
#ifndef KRERUN_COORDINATOR_ROSTER_H
#define KRERUN_COORDINATOR_ROSTER_H

#include "base/map.h"
#include "coordinator/gateway.h"

struct presence {
    struct peer peer; /* its connection is 0 once that has closed */
    struct device device;
    bool is_idle, vouched_only;
    char progress[128];
    uint64_t heard_at_ms;
};

struct roster {
    struct map by_agent, by_connection;
};

/* Notes that the peer spoke. Its latest connection is the one that counts. */
struct presence *roster_hear(struct roster *roster, const struct peer *peer, uint64_t now_ms);
struct presence *roster_find(const struct roster *roster, const struct public_key *agent);
/* Walks the agents that are connected and have named their device, from a cursor of 0. */
struct presence *roster_next_online(const struct roster *roster, size_t *cursor);
/* Returns who it was, or NULL. */
struct presence *roster_disconnect(struct roster *roster, uint64_t connection);
void roster_forget_offline(struct roster *roster, uint64_t heard_before_ms);
void roster_free(struct roster *roster);

#endif
