#include "agent/link.h"

#include <inttypes.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <zmq.h>

#include "base/clock.h"
#include "base/console.h"
#include "base/stop.h"

#define FIRST_RETRY_MS 250
#define LONGEST_RETRY_MS 30000
#define HANDSHAKE_MS 10000
#define FAREWELL_MS 1000
/* A wrong key looks like a server that hangs up, so it takes a few in a row to be sure. */
#define HANDSHAKE_FAILURES_TO_GIVE_UP 3

struct link {
    struct membership *membership;
    struct http_client *http;
    bool (*keep_going)(void *context);
    void *caller;
    void *context, *socket, *monitor;
    char endpoint[320];
    bool up, was_ever_up;
    bool only_knocks; /* see link_knock */
    unsigned connections, handshake_failures;
    uint64_t heard_ms, retry_at_ms, retry_ms;
    struct error trouble;
    json_t *last_message;
};

struct link *link_open(struct membership *membership, bool (*keep_going)(void *context),
                       void *context, struct error *err) {
    struct link *link = allocate(1, sizeof *link);
    link->membership = membership;
    link->keep_going = keep_going;
    link->caller = context;
    link->retry_ms = FIRST_RETRY_MS;
    error_set(&link->trouble, ERR_ENVIRONMENT, "Check that the coordinator is running.",
              "%s has not answered", membership->pins.url);
    link->context = zmq_ctx_new();
    if (link->context && zmq_has("curve")) return link;
    error_set(err, ERR_ENVIRONMENT, "Install a libzmq that is built with libsodium.",
              "libzmq cannot start with CURVE");
    link_close(&link);
    return NULL;
}

static void set_option(void *socket, int option, int value) {
    zmq_setsockopt(socket, option, &value, sizeof value);
}

static void close_sockets(struct link *link, int linger_ms) {
    if (link->socket) {
        zmq_socket_monitor(link->socket, NULL, 0);
        set_option(link->socket, ZMQ_LINGER, linger_ms);
        zmq_close(link->socket);
    }
    if (link->monitor) zmq_close(link->monitor);
    link->socket = link->monitor = NULL;
    link->up = false;
}

void link_close(struct link **link) {
    if (!*link) return;
    close_sockets(*link, (*link)->up ? FAREWELL_MS : 0);
    while ((*link)->context && zmq_ctx_term((*link)->context) != 0 && zmq_errno() == EINTR)
        continue;
    http_close(&(*link)->http);
    json_decref((*link)->last_message);
    free(*link);
    *link = NULL;
}

bool link_is_up(const struct link *link) {
    return link->up;
}

const struct error *link_trouble(const struct link *link) {
    return &link->trouble;
}

static enum link_event retry_later(struct link *link, const struct error *trouble) {
    if (link->only_knocks) {
        link->trouble = *trouble;
        return LINK_FAILED;
    }
    if (stop_requested()) return LINK_QUIET;
    if (link->up || !text_equal(trouble->message, link->trouble.message))
        print_event("%s; trying again", trouble->message);
    link->trouble = *trouble;
    close_sockets(link, 0);
    /* At random, so that a restarted coordinator is not met by every agent at once. */
    link->retry_at_ms = clock_monotonic_ms() + link->retry_ms / 2 +
                        randombytes_uniform((uint32_t)link->retry_ms / 2);
    size_t url_count = 1 + link->membership->pins.other_url_count;
    if (++link->membership->failovers % url_count == 0)
        link->retry_ms = min_u64(2 * link->retry_ms, LONGEST_RETRY_MS / url_count);
    return LINK_QUIET;
}

static enum link_event connection_lost(struct link *link, const char *what) {
    struct error trouble;
    error_set(&trouble, ERR_ENVIRONMENT,
              "Check that the coordinator is running, and that no firewall blocks that port.",
              "%s %s", link->endpoint, what);
    return retry_later(link, &trouble);
}

/* One coordinator with a wrong key must not stop an agent that has others. */
static enum link_event shun(struct link *link, const struct error *why) {
    return link->membership->pins.other_url_count || link->only_knocks ? retry_later(link, why)
                                                                       : LINK_FAILED;
}

static bool follow_rotation(struct membership *membership, const struct pins *served,
                            struct error *err) {
    struct pins *pinned = &membership->pins;
    if (served->curve_key_entry <= pinned->curve_key_entry) return true;
    print_event("the operator replaced the coordinator's CURVE key at entry %" PRIu64
                "; pinning %s",
                served->curve_key_entry, public_key_short(&served->server_curve_key).text);
    pinned->server_curve_key = served->server_curve_key;
    pinned->curve_key_entry = served->curve_key_entry;
    return pins_write(membership->state.text, pinned, err);
}

static bool open_sockets(struct link *link) {
    const struct membership *membership = link->membership;
    char monitor_name[40];
    TEXT_FORMAT(monitor_name, "inproc://link-%u", link->connections++);
    /* The server lets a new connection take over a routing id, so ours must not be guessable. */
    struct digest random = digest_random();
    struct label routing_id = digest_hex(&random);
    void *socket = link->socket = zmq_socket(link->context, ZMQ_DEALER);
    link->monitor = zmq_socket(link->context, ZMQ_PAIR);
    if (!socket || !link->monitor) return false;
    set_option(socket, ZMQ_IPV6, strchr(link->endpoint, '[') != NULL);
    set_option(socket, ZMQ_HANDSHAKE_IVL, HANDSHAKE_MS);
    set_option(socket, ZMQ_RECONNECT_IVL, LONGEST_RETRY_MS); /* We make a new socket long before. */
    set_option(socket, ZMQ_RCVHWM, 16);
    return zmq_setsockopt(socket, ZMQ_MAXMSGSIZE, &(int64_t){FRAME_LIMIT}, sizeof(int64_t)) == 0 &&
           zmq_setsockopt(socket, ZMQ_ROUTING_ID, routing_id.text, DIGEST_SIZE) == 0 &&
           zmq_setsockopt(socket, ZMQ_CURVE_SERVERKEY, membership->pins.server_curve_key.bytes,
                          KEY_SIZE) == 0 &&
           zmq_setsockopt(socket, ZMQ_CURVE_PUBLICKEY, key_public(membership->curve_key)->bytes,
                          KEY_SIZE) == 0 &&
           zmq_setsockopt(socket, ZMQ_CURVE_SECRETKEY, key_secret_bytes(membership->curve_key),
                          KEY_SIZE) == 0 &&
           zmq_socket_monitor(socket, monitor_name, ZMQ_EVENT_ALL) == 0 &&
           zmq_connect(link->monitor, monitor_name) == 0 &&
           zmq_connect(socket, link->endpoint) == 0;
}

static enum link_event connect_anew(struct link *link, struct error *err) {
    struct pins served;
    struct transport transport;
    struct error trouble;
    http_close(&link->http);
    link->http = http_open(membership_url(link->membership), err);
    if (!link->http) return LINK_FAILED;
    http_mind(link->http, link->keep_going, link->caller);
    if (!pins_fetch(link->http, &served, &transport, &trouble)) return retry_later(link, &trouble);
    if (!pins_check_keys(&link->membership->pins, &served, err)) return shun(link, err);
    if (!link->only_knocks && !follow_rotation(link->membership, &served, err)) return LINK_FAILED;
    TEXT_FORMAT(link->endpoint, "tcp://%s:%" PRIu64,
                transport.host[0] ? transport.host : http_host(link->http), transport.port);
    link->heard_ms = clock_monotonic_ms();
    return open_sockets(link) ? LINK_QUIET : connection_lost(link, zmq_strerror(zmq_errno()));
}

/* A GPU's key may be new. And a restored coordinator may have lost the enrolment, and must still be
 * shown our checkpoint. */
static enum link_event enrol_again(struct link *link, struct error *err) {
    struct error trouble;
    if (membership_enrol(link->membership, link->http, &trouble))
        return connection_lost(link, "did not know this agent, which has enrolled again");
    if (trouble.code == ERR_ENVIRONMENT || trouble.code == ERR_UNAVAILABLE ||
        trouble.code == ERR_LIMITED)
        return retry_later(link, &trouble);
    *err = trouble;
    err->code = ERR_ENVIRONMENT;
    return LINK_FAILED;
}

static enum link_event read_monitor(struct link *link, struct error *err) {
    uint16_t event[3] = {0}; /* the event, then a 32-bit value */
    if (zmq_recv(link->monitor, event, sizeof event, ZMQ_DONTWAIT) < 0) return LINK_QUIET;
    zmq_recv(link->monitor, NULL, 0, 0); /* the endpoint's name */
    switch (event[0]) {
    case ZMQ_EVENT_HANDSHAKE_SUCCEEDED:
        link->up = link->was_ever_up = true;
        link->heard_ms = clock_monotonic_ms();
        return LINK_UP;
    case ZMQ_EVENT_HANDSHAKE_FAILED_AUTH:
        if (event[1] != 400) return connection_lost(link, "cannot look up keys just now");
        return link->only_knocks ? LINK_UP : enrol_again(link, err);
    case ZMQ_EVENT_HANDSHAKE_FAILED_NO_DETAIL:
    case ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL:
        if (link->was_ever_up || ++link->handshake_failures < HANDSHAKE_FAILURES_TO_GIVE_UP)
            return connection_lost(link, "did not finish the CURVE handshake");
        error_set(
            err, ERR_ENVIRONMENT,
            "Tell the operator: that port leads to another server, or the coordinator is full.",
            "wrong server key: %s does not finish a CURVE handshake with the pinned key",
            link->endpoint);
        return shun(link, err);
    case ZMQ_EVENT_DISCONNECTED: return connection_lost(link, "closed the connection");
    case ZMQ_EVENT_CONNECT_RETRIED: return connection_lost(link, "cannot be reached");
    default: return LINK_QUIET;
    }
}

static enum link_event read_message(struct link *link, struct message *message) {
    zmq_msg_t frame;
    zmq_msg_init(&frame);
    struct error ignored;
    json_decref(link->last_message);
    link->last_message =
        zmq_msg_recv(&frame, link->socket, ZMQ_DONTWAIT) < 0
            ? NULL
            : message_decode(zmq_msg_data(&frame), zmq_msg_size(&frame), message, &ignored);
    zmq_msg_close(&frame);
    if (!link->last_message) return LINK_QUIET;
    link->heard_ms = clock_monotonic_ms();
    link->retry_ms = FIRST_RETRY_MS;
    return LINK_MESSAGE;
}

enum link_event link_wait(struct link *link, long timeout_ms, struct message *message,
                          struct error *err) {
    if (!link->socket) {
        if (clock_monotonic_ms() >= link->retry_at_ms) return connect_anew(link, err);
        clock_sleep_ms((uint64_t)timeout_ms);
        return LINK_QUIET;
    }
    zmq_pollitem_t items[] = {{.socket = link->socket, .events = ZMQ_POLLIN},
                              {.socket = link->monitor, .events = ZMQ_POLLIN}};
    zmq_poll(items, ARRAY_LEN(items), timeout_ms);
    /* A receipt that came just before the connection closed is still a receipt. */
    if (link->up && items[0].revents) return read_message(link, message);
    if (items[1].revents) return read_monitor(link, err);
    return clock_monotonic_ms() - link->heard_ms > SILENCE_MS ? connection_lost(link, "is silent")
                                                              : LINK_QUIET;
}

void link_send(struct link *link, const struct message *message) {
    if (!link->up) return;
    buffer_scoped text = {0};
    message_encode(message, &text);
    zmq_send(link->socket, text.data, text.size, ZMQ_DONTWAIT);
}

/* Only the holder of the pinned key gets far enough into a handshake to turn ours away. */
bool link_knock(const struct pins *pins, struct error *err) {
    SCOPED(membership_free)
    struct membership stranger = {.curve_key = key_generate(KEY_CURVE), .pins = *pins};
    SCOPED(link_close) struct link *link = link_open(&stranger, NULL, NULL, err);
    struct message message;
    enum link_event event = LINK_QUIET;
    if (!link) return false;
    link->only_knocks = true;
    while (event == LINK_QUIET) event = link_wait(link, FIRST_RETRY_MS, &message, err);
    if (event == LINK_FAILED) *err = link->trouble;
    return event != LINK_FAILED;
}
