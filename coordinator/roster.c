#include "coordinator/roster.h"

#include <stdlib.h>
#include <string.h>

#include "protocol/facts.h"

static struct digest connection_key(uint64_t connection) {
    struct digest key = {0};
    memcpy(key.bytes, &connection, sizeof connection);
    return key;
}

struct presence *roster_find(const struct roster *roster, const struct public_key *agent) {
    struct digest key = fact_key_of(agent);
    return map_get(&roster->by_agent, &key);
}

struct presence *roster_disconnect(struct roster *roster, uint64_t connection) {
    struct digest key = connection_key(connection);
    struct presence *presence = map_get(&roster->by_connection, &key);
    if (!presence) return NULL;
    map_remove(&roster->by_connection, &key);
    presence->peer.connection = 0;
    presence->is_idle = false;
    return presence;
}

struct presence *roster_hear(struct roster *roster, const struct peer *peer, uint64_t now_ms) {
    struct presence *presence = roster_find(roster, &peer->agent);
    if (!presence) {
        struct digest key = fact_key_of(&peer->agent);
        presence = allocate(1, sizeof *presence);
        presence->peer.agent = peer->agent;
        map_put(&roster->by_agent, &key, presence);
    }
    presence->heard_at_ms = now_ms;
    if (peer->connection && peer->connection != presence->peer.connection) {
        struct digest key = connection_key(peer->connection);
        roster_disconnect(roster, presence->peer.connection);
        roster_disconnect(roster, peer->connection);
        map_put(&roster->by_connection, &key, presence);
    }
    if (peer->connection) presence->peer = *peer;
    return presence;
}

struct presence *roster_next_online(const struct roster *roster, size_t *cursor) {
    struct presence *presence;
    do presence = map_next(&roster->by_connection, cursor);
    while (presence && !presence->device.compute_capability);
    return presence;
}

void roster_forget_offline(struct roster *roster, uint64_t heard_before_ms) {
    buffer_scoped gone = {0};
    size_t cursor = 0;
    for (const struct presence *presence; (presence = map_next(&roster->by_agent, &cursor));)
        if (!presence->peer.connection && presence->heard_at_ms < heard_before_ms)
            buffer_append(&gone, fact_key_of(&presence->peer.agent).bytes, DIGEST_SIZE);
    FOR_EACH_ITEM (struct digest, key, &gone) {
        free(map_get(&roster->by_agent, key));
        map_remove(&roster->by_agent, key);
    }
}

void roster_free(struct roster *roster) {
    map_free(&roster->by_connection, NULL);
    map_free(&roster->by_agent, free);
}
