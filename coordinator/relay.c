#include "coordinator/relay.h"

#include <errno.h>
#include <inttypes.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/clock.h"

/* ZMTP's frame header and CURVE's box, rounded up. */
#define FRAME_OVERHEAD 64
#define MAX_CONNECTIONS 16384
/* Ours to the peer, ours to libzmq, and libzmq's. Out of descriptors, libzmq spins. */
#define DESCRIPTORS_PER_CONNECTION 3
#define EVENTS_PER_PUMP 64
#define LISTENER_TAG 0

enum side { OUTER, INNER };

struct connection {
    uint64_t id; /* 0 in a free slot; the slot is id % capacity */
    int sockets[2];
    bool congested[2]; /* that side takes no more for now, so the other is not read */
    uint64_t owed, delivered_at_ms;
};

struct relay {
    int listener, epoll;
    char name[40], endpoint[56];
    struct connection *slots;
    size_t capacity, count;
    uint64_t last_id;
    void (*closed)(void *context, uint64_t connection);
    void *context;
};

/* Half of the descriptors, up to 2,048, are left for HTTP and the database. */
static size_t affordable_connections(void) {
    struct rlimit limit = {1024, 1024};
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = min_u64(limit.rlim_max, 1 << 20);
    if (setrlimit(RLIMIT_NOFILE, &limit) != 0) getrlimit(RLIMIT_NOFILE, &limit);
    uint64_t ours = limit.rlim_cur - min_u64(limit.rlim_cur / 2, 2048);
    return max_u64(1, min_u64(MAX_CONNECTIONS, ours / DESCRIPTORS_PER_CONNECTION));
}

struct relay *relay_open(int listener, void (*closed)(void *context, uint64_t connection),
                         void *context, struct error *err) {
    struct relay *relay = allocate(1, sizeof *relay);
    *relay = (struct relay){.listener = listener,
                            .epoll = epoll_create1(EPOLL_CLOEXEC),
                            .capacity = affordable_connections(),
                            .closed = closed,
                            .context = context};
    relay->slots = allocate(relay->capacity, sizeof *relay->slots);
    struct digest unique = digest_random();
    TEXT_FORMAT(relay->name, "krerun-%.24s", digest_hex(&unique).text);
    TEXT_FORMAT(relay->endpoint, "ipc://@%s", relay->name);
    struct epoll_event event = {.events = EPOLLIN, .data.u64 = LISTENER_TAG};
    if (epoll_ctl(relay->epoll, EPOLL_CTL_ADD, listener, &event) == 0) return relay;
    error_set(err, ERR_ENVIRONMENT, "Raise the limit on open files.",
              "cannot watch the agents' port: %s", strerror(errno));
    relay_close(relay);
    return NULL;
}

static struct connection *find(const struct relay *relay, uint64_t id) {
    struct connection *connection = &relay->slots[id % relay->capacity];
    return id && connection->id == id ? connection : NULL;
}

void relay_cut(struct relay *relay, uint64_t id) {
    struct connection *connection = find(relay, id);
    if (!connection) return;
    close(connection->sockets[OUTER]);
    close(connection->sockets[INNER]);
    connection->id = 0;
    relay->count--;
    relay->closed(relay->context, id);
}

void relay_close(struct relay *relay) {
    if (!relay) return;
    for (size_t i = 0; i < relay->capacity; i++) relay_cut(relay, relay->slots[i].id);
    close(relay->listener);
    close(relay->epoll);
    free(relay->slots);
    free(relay);
}

const char *relay_endpoint(const struct relay *relay) {
    return relay->endpoint;
}

int relay_descriptor(const struct relay *relay) {
    return relay->epoll;
}

static bool watch(const struct relay *relay, const struct connection *connection, int operation) {
    for (size_t side = 0; side < 2; side++) {
        struct epoll_event event = {.events = (connection->congested[!side] ? 0U : EPOLLIN) |
                                              (connection->congested[side] ? EPOLLOUT : 0U),
                                    .data.u64 = 2 * connection->id + side};
        if (epoll_ctl(relay->epoll, operation, connection->sockets[side], &event) != 0)
            return false;
    }
    return true;
}

static socklen_t abstract_address(struct sockaddr_un *address, const char *name) {
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    text_format(address->sun_path + 1, sizeof address->sun_path - 1, "%s", name);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + strlen(name));
}

/* Our end is named for the connection, which is how relay_identify finds it from libzmq's end. The
 * name is random too, so that no other local process can take it first. */
static bool connect_inwards(const struct relay *relay, struct connection *connection) {
    char name[80];
    struct digest unique = digest_random();
    TEXT_FORMAT(name, "krerun-%s-%" PRIu64, digest_short(&unique).text, connection->id);
    struct sockaddr_un ours;
    struct sockaddr_un router;
    socklen_t our_size = abstract_address(&ours, name);
    socklen_t router_size = abstract_address(&router, relay->name);
    int inner = connection->sockets[INNER] =
        socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    return inner >= 0 && bind(inner, (struct sockaddr *)&ours, our_size) == 0 &&
           connect(inner, (struct sockaddr *)&router, router_size) == 0;
}

uint64_t relay_identify(const struct relay *relay, int zmq_descriptor) {
    struct sockaddr_un peer = {0};
    socklen_t size = sizeof peer - 1;
    if (getpeername(zmq_descriptor, (struct sockaddr *)&peer, &size) != 0 ||
        peer.sun_family != AF_UNIX)
        return 0;
    const char *dash = strrchr(peer.sun_path + 1, '-');
    uint64_t id;
    return dash && text_to_u64(dash + 1, strlen(dash + 1), &id) && find(relay, id) ? id : 0;
}

static void accept_one(struct relay *relay) {
    int outer = accept4(relay->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (outer < 0) return;
    if (relay->count == relay->capacity) {
        close(outer);
        return;
    }
    setsockopt(outer, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    do relay->last_id++;
    while (relay->slots[relay->last_id % relay->capacity].id);
    struct connection *connection = &relay->slots[relay->last_id % relay->capacity];
    *connection = (struct connection){
        .id = relay->last_id, .sockets = {outer, -1}, .delivered_at_ms = clock_monotonic_ms()};
    relay->count++;
    if (!connect_inwards(relay, connection) || !watch(relay, connection, EPOLL_CTL_ADD))
        relay_cut(relay, connection->id);
}

/* Peeks, sends what the other side takes, and only then consumes that much: so nothing is held. */
static bool forward(const struct relay *relay, struct connection *connection, size_t from) {
    uint8_t bytes[KIB(32)];
    ssize_t seen = recv(connection->sockets[from], bytes, sizeof bytes, MSG_PEEK);
    if (seen <= 0) return seen < 0 && (errno == EAGAIN || errno == EINTR);
    if (from == OUTER && connection->owed + (size_t)seen > RELAY_BUDGET) return false;
    ssize_t sent = send(connection->sockets[!from], bytes, (size_t)seen, MSG_NOSIGNAL);
    if (sent < 0 && errno != EAGAIN && errno != EINTR) return false;
    if (sent > 0 && recv(connection->sockets[from], bytes, (size_t)sent, 0) != sent) return false;
    if (sent > 0 && from == OUTER) connection->owed += (size_t)sent;
    if (sent == seen) return true;
    connection->congested[!from] = true;
    return watch(relay, connection, EPOLL_CTL_MOD);
}

static bool serve(const struct relay *relay, struct connection *connection, size_t side,
                  uint32_t events) {
    if (events & EPOLLOUT) {
        connection->congested[side] = false;
        if (!watch(relay, connection, EPOLL_CTL_MOD)) return false;
    }
    if (events & EPOLLIN) return forward(relay, connection, side);
    return !(events & (EPOLLERR | EPOLLHUP));
}

void relay_pump(struct relay *relay) {
    struct epoll_event events[EVENTS_PER_PUMP];
    int count = epoll_wait(relay->epoll, events, EVENTS_PER_PUMP, 0);
    for (int i = 0; i < count; i++) {
        uint64_t tag = events[i].data.u64;
        struct connection *connection = find(relay, tag / 2);
        if (tag == LISTENER_TAG) accept_one(relay);
        if (connection && !serve(relay, connection, tag % 2, events[i].events))
            relay_cut(relay, connection->id);
    }
}

void relay_credit(struct relay *relay, uint64_t id, size_t message_size) {
    struct connection *connection = find(relay, id);
    if (!connection) return;
    connection->owed -= min_u64(connection->owed, message_size + FRAME_OVERHEAD);
    connection->delivered_at_ms = clock_monotonic_ms();
}

void relay_cut_silent(struct relay *relay, uint64_t now_ms) {
    for (size_t i = 0; i < relay->capacity; i++)
        if (relay->slots[i].id && now_ms > relay->slots[i].delivered_at_ms + SILENCE_MS)
            relay_cut(relay, relay->slots[i].id);
}
