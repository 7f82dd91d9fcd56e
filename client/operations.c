/* krerun operations: lists what can be computed, and fetches a network's defined operations. */
#include "client/operations.h"

#include <inttypes.h>

#include "base/console.h"
#include "client/commands.h"
#include "client/remote.h"
#include "kernels/defined.h"
#include "kernels/fetching.h"
#include "protocol/facts.h"

static bool fetch_into_state(const struct cli_call *call, const char *name,
                             struct known_operation *known, struct error *err) {
    SCOPED(remote_close) struct remote remote = {0};
    uint64_t capability = 0;
    struct getter getter = {remote_get, &remote};
    return cli_number(call, "sm", 10, 9999, &capability, err) && remote_open(call, &remote, err) &&
           remote_learn_network(call, &remote, err) &&
           fetch_operation(&getter, &remote.network, name, capability, known, err) &&
           defined_keep_in_state(known, remote.state.text, err);
}

bool operation_obtain(const struct cli_call *call, const char *name, struct known_operation *known,
                      struct error *err) {
    struct path state;
    if (!cli_state_folder(call, &state, err)) return false;
    return operation_find(state.text, name, known, err) ||
           (err->code == ERR_NOT_FOUND && !known->definition && cli_value(call, "server") &&
            fetch_into_state(call, name, known, err));
}

static void add_row(json_t *rows, const char *name, const char *origin, const struct digest *digest,
                    uint64_t capability) {
    json_array_append_new(rows,
                          json_pack("{s:s, s:s, s:s, s:o*}", "name", name, "origin", origin,
                                    "operation", digest_text(digest).text, "computeCapability",
                                    capability ? json_integer((json_int_t)capability) : NULL));
}

static bool list_local(const struct cli_call *call, json_t *rows, struct error *err) {
    struct path state;
    buffer_scoped names = {0};
    if (!cli_state_folder(call, &state, err)) return false;
    for (size_t i = 0; builtin_at(i); i++)
        TEXT_COPY(((struct file_name *)buffer_extend(&names, sizeof(struct file_name)))->text,
                  builtin_at(i)->name);
    folder_list(defined_state_folder(state.text, "").text, "", &names);
    FOR_EACH_ITEM (struct file_name, name, &names) {
        SCOPED(known_operation_free) struct known_operation known = {0};
        if (name->text[0] == '.') continue;
        if (operation_find(state.text, name->text, &known, err))
            add_row(rows, name->text, known.builtin ? "built-in" : "local", &known.operation.digest,
                    0);
        else
            print_progress("Left out: %s", err->message);
    }
    return true;
}

static bool list_remote(const struct cli_call *call, json_t *rows, struct error *err) {
    SCOPED(remote_close) struct remote remote = {0};
    buffer_scoped acceptances = {0};
    if (!remote_open(call, &remote, err) ||
        !fetch_acceptances(&(struct getter){remote_get, &remote}, &acceptances, err))
        return false;
    FOR_EACH_ITEM (struct acceptance_fact, acceptance, &acceptances)
        if (acceptance->capability)
            add_row(rows, acceptance->name, "network", &acceptance->operation,
                    acceptance->capability);
    return true;
}

static bool list_all(const struct cli_call *call, json_t *rows, struct error *err) {
    return list_local(call, rows, err) &&
           (!cli_value(call, "server") || list_remote(call, rows, err));
}

bool operation_obtain_by_digest(const struct cli_call *call, const struct digest *digest,
                                struct known_operation *known, struct error *err) {
    json_auto_t *rows = json_array();
    size_t i;
    json_t *row;
    if (!list_all(call, rows, err)) return false;
    json_array_foreach (rows, i, row) {
        const char *name = json_text_at(row, "name");
        if (!text_equal(json_text_at(row, "operation"), digest_text(digest).text)) continue;
        return text_equal(json_text_at(row, "origin"), "network")
                   ? fetch_into_state(call, name, known, err)
                   : operation_obtain(call, name, known, err);
    }
    return FAIL(err, ERR_NOT_FOUND,
                "Name a network that has it with --server, one that computes the same with "
                "--operation, or see docs/operations.md.",
                "no operation here has its OperationSpec");
}

static bool run_operations(const struct cli_call *call, struct error *err) {
    SCOPED(known_operation_free) struct known_operation known = {0};
    json_auto_t *rows = json_array();
    const char *name = call->operands[0];
    if (name && !cli_value(call, "server") && !operation_obtain(call, name, &known, err))
        return false;
    if (name && !known.definition && !operation_by_name(name, &known, err) &&
        !fetch_into_state(call, name, &known, err))
        return false;
    if (name)
        add_row(rows, name, known.builtin ? "built-in" : "local", &known.operation.digest, 0);
    else if (!list_all(call, rows, err))
        return false;
    if (known.reference && known.reference->module_count)
        print_progress("Its reference is %s.",
                       image_text(&known.reference->modules[0].images[0]).text);
    json_auto_t *result = json_pack("{s:O}", "operations", rows);
    if (cli_flag(call, "json")) {
        print_json(result);
        return true;
    }
    size_t i;
    json_t *row;
    json_array_foreach (rows, i, row) {
        char proof[48] = "";
        if (json_count_at(row, "computeCapability"))
            TEXT_FORMAT(proof, "  with a reference for sm_%" PRIu64,
                        json_count_at(row, "computeCapability"));
        print_line("%-20s %-8s %.19s%s", json_text_at(row, "name"), json_text_at(row, "origin"),
                   json_text_at(row, "operation"), proof);
    }
    for (i = 0; i < known.operation.cases.count; i++)
        print_line("  %s", axes_text(&known.operation.cases.items[i]).text);
    return true;
}

const struct cli_command operations_command = {
    .name = "operations",
    .operands = {"[NAME]"},
    .summary = "List the operations, or fetch one that a network has defined",
    .details = "With NAME it also prints the cases. A fetched operation replaces the one of its "
               "name in the\n"
               "state folder, where `pack`, `capture`, `publish` and `krerun-agent check` find it.",
    .options = {{.name = "sm",
                 .placeholder = "N",
                 .help = "take the reference for this GPU, such as 90"},
                OPTION_SERVER,
                OPTION_STATE,
                OPTION_JSON},
    .run = run_operations,
};
