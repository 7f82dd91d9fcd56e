/* krerun-agent join: enrols this agent's keys with a coordinator, and pins the network's. */
#include "agent/commands.h"
#include "agent/joining.h"
#include "base/console.h"

static void print_result(const struct cli_call *call, const struct pins *pins,
                         const struct buffer *keys) {
    const struct genesis *genesis = &pins->network.genesis;
    if (cli_flag(call, "json")) {
        json_auto_t *result = json_pack("{s:s, s:o}", "agent",
                                        public_key_text(BUFFER_ITEMS(struct public_key, keys)).text,
                                        "keys", public_keys_json(keys));
        json_object_update_new(result, pins_summary(pins));
        print_json(result);
        return;
    }
    print_line("Joined %s at %s%s", genesis->log_key.name, pins->url,
               genesis->sandbox ? " (a sandbox)" : "");
    print_line("Log key:   %s", verifier_key_format(&genesis->log_key).text);
    FOR_EACH_ITEM (struct public_key, key, keys)
        print_line("Agent key: %s", public_key_text(key).text);
    print_progress("`krerun-agent run` takes jobs. A GPU's results count towards levels once the "
                   "operator approves its key.");
}

static bool run_join(const struct cli_call *call, struct error *err) {
    SCOPED(settings_free) struct settings settings = {0};
    buffer_scoped cards = {0};
    buffer_scoped keys = {0};
    struct pins pins;
    struct error no_gpu;
    if (!settings_read(call, &run_command, &settings, err)) return false;
    if (!settings.url)
        return FAIL(err, ERR_USAGE, "Give the coordinator's URL, or set KRERUN_SERVER.",
                    "URL is missing");
    if (!joining_fetch(&settings, settings.url, &pins, err)) return false;
    /* Keys can be made, and approved, before there is a GPU for them. */
    if (!survey_cards(&settings, &cards, &no_gpu))
        print_progress("Not every GPU can be used yet; `krerun-agent doctor` says more: %s",
                       no_gpu.message);
    if (!joining_enrol(&settings, &cards, &pins, err) ||
        !membership_list_keys(settings.state.text, &keys, err))
        return false;
    print_result(call, &pins, &keys);
    return true;
}

const struct cli_command join_command = {
    .name = "join",
    .operands = {"[URL]"},
    .summary = "Enrol with a coordinator and pin its network's keys",
    .details = "Shows what results will publish about this machine, and on a terminal asks first. "
               "Then it\n"
               "sends two public keys for each GPU, and nothing else. `run URL` does the same if "
               "it has to.",
    .options = {OPTION_SERVER, OPTION_LOG_KEY, OPTION_ALSO, OPTION_YES, OPTION_DEVICES,
                OPTION_PROVIDER, OPTION_SETTINGS, OPTION_STATE, OPTION_JSON},
    .run = run_join,
};
