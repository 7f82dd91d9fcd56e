/* krerun-coordinator serve: the event loop. */
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/console.h"
#include "base/stop.h"
#include "coordinator/agents.h"
#include "coordinator/api.h"
#include "coordinator/commands.h"
#include "coordinator/listener.h"
#include "coordinator/scheduler.h"
#include "keys/key_file.h"

#define DEFAULT_HTTP "127.0.0.1:8470"
#define DEFAULT_ZMQ "127.0.0.1:8471"
#define DEFAULT_LEASE_SECONDS 600
#define TICK_MS 500

struct server {
    struct coordinator coordinator;
    struct web *web;
    struct address http, zmq, advertised;
    int zmq_listener; /* outlives a gateway, so that a new CURVE key keeps the port */
    uint64_t seen_log_size;
    struct error last_trouble;
};

static void server_close(struct server *server) {
    web_close(server->web);
    gateway_close(server->coordinator.gateway);
    if (server->zmq_listener >= 0) close(server->zmq_listener);
    roster_free(&server->coordinator.roster);
    statement_free(&server->coordinator.transport);
    journal_close(&server->coordinator.journal);
}

static bool read_address(const struct cli_call *call, const char *option, const char *fallback,
                         struct address *address, struct error *err) {
    const char *text = cli_value(call, option) ? cli_value(call, option) : fallback;
    return !text || address_parse(text, address, err) || FAIL_WITHIN(err, "--%s", option);
}

/* Replacing a gateway drops every connection that was made under its key. */
static bool open_gateway(struct server *server, const struct curve_key_fact *logged,
                         struct error *err) {
    struct coordinator *coordinator = &server->coordinator;
    struct journal *journal = &coordinator->journal;
    struct path path = journal_curve_key_path(journal, logged);
    SCOPED(key_free) struct secret_key *curve_key = key_file_read(path.text, KEY_CURVE, err);
    bool is_other =
        curve_key && logged->entry && !public_key_equal(key_public(curve_key), &logged->key);
    if (is_other)
        error_set(err, ERR_MALFORMED, NULL, "%s is not the key that the log names", path.text);
    if (!curve_key || is_other)
        return FAIL_ADVISING(
            err, "Restore it, or make another with `krerun-coordinator rotate DIR --curve`.");
    if (coordinator->gateway)
        print_event("changing to the CURVE key of entry %" PRIu64, logged->entry);
    gateway_close(coordinator->gateway);
    statement_free(&coordinator->transport);
    coordinator->curve_key_entry = logged->entry;
    coordinator->gateway = gateway_open(fcntl(server->zmq_listener, F_DUPFD_CLOEXEC, 0), curve_key,
                                        agents_handlers(coordinator), err);
    struct transport transport = {*key_public(curve_key), .port = server->advertised.port
                                                                      ? server->advertised.port
                                                                      : server->zmq.port};
    TEXT_COPY(transport.host, server->advertised.host);
    const struct digest *network = &journal->network.id;
    struct draft draft = {STATEMENT_TRANSPORT,  *network,         *network,
                          clock_unix_seconds(), transport_fields, &transport};
    return coordinator->gateway &&
           statement_sign(&draft, journal->coordinator_key, &coordinator->transport, err);
}

static bool server_open(const struct cli_call *call, struct server *server, struct error *err) {
    struct coordinator *coordinator = &server->coordinator;
    const char *folder = call->operands[0];
    coordinator->lease_seconds = DEFAULT_LEASE_SECONDS;
    coordinator->started_at_ms = clock_monotonic_ms();
    if (!read_address(call, "http", DEFAULT_HTTP, &server->http, err) ||
        !read_address(call, "zmq", DEFAULT_ZMQ, &server->zmq, err) ||
        !read_address(call, "advertise", NULL, &server->advertised, err) ||
        !cli_number(call, "lease-seconds", 1, 86400, &coordinator->lease_seconds, err) ||
        !journal_open(&coordinator->journal, folder, err))
        return false;
    if (!file_lock(path_join(folder, "serve.lock").text, err))
        return err->code == ERR_FORBIDDEN &&
               FAIL_ADVISING(err, "A coordinator is already serving that folder; stop it first.");
    struct curve_key_fact logged;
    journal_begin(&coordinator->journal, ACCESS_READ);
    facts_get(&coordinator->journal.facts, &curve_key_table, NULL, &logged);
    if (!journal_end(&coordinator->journal, true, err)) return false;
    server->zmq_listener = listener_open(&server->zmq, err);
    int listener = server->zmq_listener >= 0 && open_gateway(server, &logged, err)
                       ? listener_open(&server->http, err)
                       : -1;
    server->web = listener < 0 ? NULL : web_open(listener, api_routes, coordinator, err);
    return server->web != NULL;
}

/* A full disk fails every tick alike, and is said once. The server goes on, to serve what it has.
 */
static void note_trouble(struct server *server, const struct error *trouble) {
    if (!text_equal(trouble->message, server->last_trouble.message))
        print_event("%s. %s", trouble->message, trouble->remedy);
    server->last_trouble = *trouble;
}

static bool tick(struct server *server, struct error *err) {
    struct coordinator *coordinator = &server->coordinator;
    struct error trouble;
    gateway_cut_silent(coordinator->gateway, clock_monotonic_ms());
    if (!scheduler_sweep(coordinator, &trouble)) note_trouble(server, &trouble);
    /* The operator's commands append to the log from other processes. */
    journal_begin(&coordinator->journal, ACCESS_READ);
    uint64_t size = store_log_size(coordinator->journal.store);
    struct curve_key_fact logged;
    facts_get(&coordinator->journal.facts, &curve_key_table, NULL, &logged);
    if (!journal_end(&coordinator->journal, true, &trouble)) return true;
    if (size != server->seen_log_size) coordinator->should_dispatch = true;
    server->seen_log_size = size;
    return logged.entry == coordinator->curve_key_entry || open_gateway(server, &logged, err);
}

/* It fails rather than go on with a CURVE key that was revoked. */
static bool serve(struct server *server, struct error *err) {
    struct coordinator *coordinator = &server->coordinator;
    zmq_pollitem_t items[GATEWAY_POLL_ITEMS + 1] = {
        {.fd = web_descriptor(server->web), .events = ZMQ_POLLIN}};
    uint64_t tick_at_ms = 0;
    while (!stop_requested()) {
        gateway_poll_items(coordinator->gateway, items + 1);
        zmq_poll(items, ARRAY_LEN(items), web_patience_ms(server->web, TICK_MS));
        gateway_pump(coordinator->gateway);
        web_pump(server->web);
        if (clock_monotonic_ms() >= tick_at_ms) {
            if (!tick(server, err)) return false;
            tick_at_ms = clock_monotonic_ms() + TICK_MS;
        }
        if (!coordinator->should_dispatch) continue;
        struct error trouble;
        coordinator->should_dispatch = false;
        if (scheduler_dispatch(coordinator, &trouble)) continue;
        note_trouble(server, &trouble);
        server->seen_log_size = 0; /* so that the next tick tries again */
    }
    return true;
}

static bool run_serve(const struct cli_call *call, struct error *err) {
    SCOPED(server_close) struct server server = {.zmq_listener = -1};
    stop_watch_signals();
    if (!server_open(call, &server, err)) return false;
    server.coordinator.journal.refuses_nvidia_code = cli_flag(call, "refuse-nvidia-code");
    const struct genesis *genesis = &server.coordinator.journal.network.genesis;
    print_event("serving %s%s", verifier_key_format(&genesis->log_key).text,
                genesis->sandbox ? ", a sandbox" : "");
    print_line("http://%s:%" PRIu64, server.http.host, server.http.port);
    print_line("tcp://%s:%" PRIu64, server.zmq.host, server.zmq.port);
    if (!serve(&server, err)) return false;
    print_event("stopped");
    return true;
}

const struct cli_command serve_command = {
    .name = "serve",
    .operands = {"DIR"},
    .summary = "Serve the network until SIGINT or SIGTERM",
    .details =
        "Once it is ready it prints two lines: its URL, and the address for agents. Port 0 picks "
        "a\n"
        "free port. It speaks plain HTTP, so on the internet put a TLS proxy in front of it.",
    .options = {{.name = "http",
                 .placeholder = "HOST:PORT",
                 .help = "where to listen for HTTP; default " DEFAULT_HTTP},
                {.name = "zmq",
                 .placeholder = "HOST:PORT",
                 .help = "where to listen for agents; default " DEFAULT_ZMQ},
                {.name = "advertise",
                 .placeholder = "HOST:PORT",
                 .help = "where agents reach --zmq, if not on the URL's host and that port"},
                {.name = "lease-seconds",
                 .placeholder = "N",
                 .help = "how long an agent has for a rerun; default 600"},
                {.name = "refuse-nvidia-code",
                 .help = "admit no bundle with modules from cuBLAS, cuDNN and their kin"}},
    .run = run_serve,
};
