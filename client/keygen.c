/* krerun keygen: the key that signs claims and requests. */
#include "base/console.h"
#include "client/commands.h"
#include "keys/key_file.h"

static bool run_keygen(const struct cli_call *call, struct error *err) {
    struct path path;
    if (cli_value(call, "output")) {
        path = path_format("%s", cli_value(call, "output"));
    } else {
        if (!cli_state_folder(call, &path, err)) return false;
        path = path_join(path.text, PUBLISHER_KEY_NAME);
    }
    bool existed = path_exists(path.text);
    SCOPED(key_free) struct secret_key *key = key_file_read_or_create(path.text, KEY_SIGNING, err);
    if (!key) return false;
    if (cli_flag(call, "json")) {
        json_auto_t *result =
            json_pack("{s:s, s:o, s:b}", "key", public_key_text(key_public(key)).text, "file",
                      json_printable(path.text), "new", !existed);
        print_json(result);
    } else {
        print_progress(existed ? "%s exists and was left as it is. Its public key:"
                               : "Made %s. Its public key:",
                       path.text);
        print_line("%s", public_key_text(key_public(key)).text);
    }
    return true;
}

const struct cli_command keygen_command = {
    .name = "keygen",
    .summary = "Make a signing key if there is none, and print its public half",
    .details =
        "A key is never overwritten. `publish` and `request` make one too when they first need it.",
    .options = {{.name = "output",
                 .placeholder = "FILE",
                 .help = "keep it here instead, as for an operator's key"},
                OPTION_STATE,
                OPTION_JSON},
    .run = run_keygen,
};
