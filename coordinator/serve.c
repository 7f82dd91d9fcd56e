/* krerun-coordinator serve: the event loop. */
#include <inttypes.h>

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
    uint64_t seen_log_size;
    struct error last_trouble;
};

static void server_close(struct server *server) {
    web_close(server->web);
    gateway_close(server->coordinator.gateway);
    roster_free(&server->coordinator.roster);
    statement_free(&server->coordinator.transport);
    journal_close(&server->coordinator.journal);
}

static bool read_address(const struct cli_call *call, const char *option, const char *fallback,
                         struct address *address, struct error *err) {
    const char *text = cli_value(call, option) ? cli_value(call, option) : fallback;
    return !text || address_parse(text, address, err) || FAIL_WITHIN(err, "--%s", option);
}

static bool open_gateway(struct server *server, struct error *err) {
    struct coordinator *coordinator = &server->coordinator;
    struct journal *journal = &coordinator->journal;
    SCOPED(key_free)
    struct secret_key *curve_key =
        key_file_read(path_join(journal->folder.text, CURVE_KEY_NAME).text, KEY_CURVE, err);
    int listener = curve_key ? listener_open(&server->zmq, err) : -1;
    if (listener < 0) return false;
    coordinator->gateway = gateway_open(listener, curve_key, agents_handlers(coordinator), err);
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
    int listener = open_gateway(server, err) ? listener_open(&server->http, err) : -1;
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

static void tick(struct server *server) {
    struct coordinator *coordinator = &server->coordinator;
    struct error trouble;
    gateway_cut_silent(coordinator->gateway, clock_monotonic_ms());
    if (!scheduler_sweep(coordinator, &trouble)) note_trouble(server, &trouble);
    /* The operator's commands append to the log from other processes. */
    journal_begin(&coordinator->journal, ACCESS_READ);
    uint64_t size = store_log_size(coordinator->journal.store);
    if (journal_end(&coordinator->journal, true, &trouble) && size != server->seen_log_size)
        coordinator->should_dispatch = true;
    server->seen_log_size = size;
}

static void serve(struct server *server) {
    struct coordinator *coordinator = &server->coordinator;
    zmq_pollitem_t items[GATEWAY_POLL_ITEMS + 1] = {
        {.fd = web_descriptor(server->web), .events = ZMQ_POLLIN}};
    gateway_poll_items(coordinator->gateway, items + 1);
    uint64_t tick_at_ms = 0;
    while (!stop_requested()) {
        zmq_poll(items, ARRAY_LEN(items), web_patience_ms(server->web, TICK_MS));
        gateway_pump(coordinator->gateway);
        web_pump(server->web);
        if (clock_monotonic_ms() >= tick_at_ms) {
            tick(server);
            tick_at_ms = clock_monotonic_ms() + TICK_MS;
        }
        if (!coordinator->should_dispatch) continue;
        struct error trouble;
        coordinator->should_dispatch = false;
        if (scheduler_dispatch(coordinator, &trouble)) continue;
        note_trouble(server, &trouble);
        server->seen_log_size = 0; /* so that the next tick tries again */
    }
}

static bool run_serve(const struct cli_call *call, struct error *err) {
    SCOPED(server_close) struct server server = {0};
    stop_watch_signals();
    if (!server_open(call, &server, err)) return false;
    server.coordinator.journal.refuses_nvidia_code = cli_flag(call, "refuse-nvidia-code");
    const struct genesis *genesis = &server.coordinator.journal.network.genesis;
    print_event("serving %s%s", verifier_key_format(&genesis->log_key).text,
                genesis->sandbox ? ", a sandbox" : "");
    print_line("http://%s:%" PRIu64, server.http.host, server.http.port);
    print_line("tcp://%s:%" PRIu64, server.zmq.host, server.zmq.port);
    serve(&server);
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
