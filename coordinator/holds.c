/* krerun-coordinator ban, unban, release, holds and quotas: who and what the network holds back.
 * None of it is evidence, so none of it is logged or needs the operator's key. */
#include <inttypes.h>

#include "base/console.h"
#include "coordinator/commands.h"
#include "coordinator/quotas.h"

#define HOLDS_ADVICE "`krerun-coordinator holds DIR` lists what is held."

static bool ban_key(const struct cli_call *call, struct journal *journal, struct buffer *done,
                    struct error *err) {
    struct ban ban = {0};
    if (!public_key_parse(call->operands[1], &ban.key, err))
        return FAIL_ADVISING(err, "Give all 64 digits. The board has them at /entries/N, for any "
                                  "entry that the key signed.");
    if (!cli_text(call, "reason", &text_field, ban.reason, sizeof ban.reason, err)) return false;
    if (facts_key_is_trusted(&journal->facts, &ban.key))
        return FAIL(err, ERR_USAGE, "Revoke it first, so that the log shows why it fell silent.",
                    "key %s is approved", public_key_short(&ban.key).text);
    store_put_ban(journal->store, &ban);
    /* The zero key stands for the policy's own requests. */
    if (!public_key_equal(&ban.key, &(struct public_key){0}))
        store_dequeue_requester(journal->store, &ban.key);
    buffer_format(done, "Banned key %s, and dropped its requests.",
                  public_key_short(&ban.key).text);
    return true;
}

static bool unban_key(const struct cli_call *call, struct journal *journal, struct buffer *done,
                      struct error *err) {
    struct public_key key;
    if (!public_key_parse(call->operands[1], &key, err)) return false;
    if (!store_find_ban(journal->store, &key, &(struct ban){0}))
        return FAIL(err, ERR_NOT_FOUND, HOLDS_ADVICE, "key %s is not banned",
                    public_key_short(&key).text);
    store_remove_ban(journal->store, &key);
    buffer_format(done, "Key %s is no longer banned.", public_key_short(&key).text);
    return true;
}

static bool release_agent(const struct cli_call *call, struct journal *journal, struct buffer *done,
                          struct error *err) {
    struct public_key key;
    if (!public_key_parse(cli_value(call, "agent"), &key, err)) return FAIL_WITHIN(err, "--agent");
    if (store_agent_record(journal->store, &key).rests_until <= journal_seconds(journal))
        return FAIL(err, ERR_NOT_FOUND, HOLDS_ADVICE, "agent %s is not resting",
                    public_key_short(&key).text);
    store_forgive_agent(journal->store, &key);
    buffer_format(done, "Agent %s gets jobs again.", public_key_short(&key).text);
    return true;
}

static bool release_bundle(const struct cli_call *call, struct journal *journal,
                           struct buffer *done, struct error *err) {
    struct digest bundle;
    if (!digest_parse(cli_value(call, "bundle"), &bundle))
        return FAIL(err, ERR_USAGE, HOLDS_ADVICE, "--bundle takes a whole digest");
    if (!store_bundle_record(journal->store, &bundle).is_quarantined)
        return FAIL(err, ERR_NOT_FOUND, HOLDS_ADVICE, "bundle %s is not quarantined",
                    digest_short(&bundle).text);
    store_forgive_bundle(journal->store, &bundle, true);
    buffer_format(done, "Bundle %s is leased again.", digest_short(&bundle).text);
    return true;
}

static bool set_quotas(const struct cli_call *call, struct journal *journal, struct buffer *done,
                       struct error *err) {
    struct quotas quotas;
    json_auto_t *given = json_read_file(call->operands[1], KIB(16), err);
    if (!given) return false;
    if (!record_read(given, quotas_fields, &quotas, err)) {
        error_advise(err, "Start from what `krerun-coordinator quotas DIR` prints.");
        return FAIL_WITHIN(err, "%s", call->operands[1]);
    }
    buffer_scoped text = {0};
    json_append_compact(&text, given);
    store_set_quotas(journal->store, &text);
    buffer_append_text(done, "These quotas are now in force.");
    return true;
}

static json_t *describe_quotas(struct journal *journal) {
    struct quotas quotas = quotas_in_force(journal);
    return record_write(quotas_fields, &quotas);
}

static json_t *describe_holds(struct journal *journal) {
    buffer_scoped bans = {0};
    buffer_scoped rests = {0};
    buffer_scoped bundles = {0};
    buffer_scoped alarms = {0};
    uint64_t now = journal_seconds(journal);
    store_list_bans(journal->store, &bans);
    store_list_resting_agents(journal->store, now, &rests);
    store_list_quarantined(journal->store, &bundles);
    store_list_alarms(journal->store, &alarms);
    json_t *holds = json_pack("{s:[], s:[], s:[], s:[], s:b, s:I}", "bans", "restingAgents",
                              "quarantinedBundles", "alarms", "halted", journal->head.is_halted,
                              "treeSize", (json_int_t)journal->head.tree.size);
    FOR_EACH_ITEM (struct ban, ban, &bans)
        json_array_append_new(json_at(holds, "bans"),
                              json_pack("{s:s, s:o}", "key", public_key_text(&ban->key).text,
                                        "reason", json_printable(ban->reason)));
    FOR_EACH_ITEM (struct agent_record, rest, &rests)
        json_array_append_new(json_at(holds, "restingAgents"),
                              json_pack("{s:s, s:I, s:I}", "agent",
                                        public_key_text(&rest->agent).text, "failures",
                                        (json_int_t)rest->failures, "secondsLeft",
                                        (json_int_t)(rest->rests_until - now)));
    FOR_EACH_ITEM (struct bundle_record, record, &bundles)
        json_array_append_new(json_at(holds, "quarantinedBundles"),
                              json_pack("{s:s, s:I}", "bundle", digest_text(&record->bundle).text,
                                        "faults", (json_int_t)record->faults));
    FOR_EACH_ITEM (struct tree_head, head, &alarms) {
        buffer_scoped note = {0};
        store_alarm_note(journal->store, head, &note);
        json_array_append_new(json_at(holds, "alarms"),
                              json_pack("{s:I, s:s?}", "treeSize", (json_int_t)head->size,
                                        "checkpoint", buffer_text(&note)));
    }
    return holds;
}

/* Writes the line that says what was done. With --json, what is now in force is printed instead. */
typedef bool change_step(const struct cli_call *call, struct journal *journal, struct buffer *done,
                         struct error *err);

static bool change(const struct cli_call *call, change_step *step,
                   json_t *(*describe)(struct journal *journal), struct error *err) {
    SCOPED(journal_close) struct journal journal = {0};
    buffer_scoped done = {0};
    if (!journal_open(&journal, call, err)) return false;
    journal_begin(&journal, ACCESS_WRITE);
    journal_stir(&journal);
    bool ok = step(call, &journal, &done, err);
    json_auto_t *state = describe(&journal);
    if (!journal_end(&journal, ok, err)) return false;
    if (cli_flag(call, "json"))
        print_json(state);
    else
        print_line("%s", buffer_text(&done));
    return true;
}

static json_t *look(const struct cli_call *call, json_t *(*describe)(struct journal *journal),
                    struct error *err) {
    SCOPED(journal_close) struct journal journal = {0};
    if (!journal_open(&journal, call, err)) return NULL;
    journal_begin(&journal, ACCESS_READ);
    json_auto_t *description = describe(&journal);
    return journal_end(&journal, true, err) ? json_incref(description) : NULL;
}

static void print_holds(const json_t *holds) {
    size_t i;
    json_t *item;
    size_t count = json_is_true(json_at(holds, "halted"));
    if (count)
        print_line("The log is halted at %" PRIu64 " entries.", json_count_at(holds, "treeSize"));
    json_array_foreach (json_at(holds, "alarms"), i, item)
        print_line("alarm        a signed checkpoint of %" PRIu64
                   " entries that it does not extend",
                   json_count_at(item, "treeSize"));
    json_array_foreach (json_at(holds, "bans"), i, item)
        print_line("banned       %s  %s", json_text_at(item, "key"), json_text_at(item, "reason"));
    count += i;
    json_array_foreach (json_at(holds, "restingAgents"), i, item)
        print_line("resting      %s  %" PRIu64 " s more, after %" PRIu64 " failures",
                   json_text_at(item, "agent"), json_count_at(item, "secondsLeft"),
                   json_count_at(item, "failures"));
    count += i;
    json_array_foreach (json_at(holds, "quarantinedBundles"), i, item)
        print_line("quarantined  %s  after %" PRIu64 " faults", json_text_at(item, "bundle"),
                   json_count_at(item, "faults"));
    if (count + i == 0) print_progress("Nothing is held.");
}

static bool run_holds(const struct cli_call *call, struct error *err) {
    json_auto_t *holds = look(call, describe_holds, err);
    if (holds) (cli_flag(call, "json") ? print_json : print_holds)(holds);
    return holds != NULL;
}

static bool run_quotas(const struct cli_call *call, struct error *err) {
    if (call->operands[1]) return change(call, set_quotas, describe_quotas, err);
    json_auto_t *quotas = look(call, describe_quotas, err);
    if (quotas) print_json(quotas);
    return quotas != NULL;
}

static bool run_ban(const struct cli_call *call, struct error *err) {
    return change(call, ban_key, describe_holds, err);
}

static bool run_unban(const struct cli_call *call, struct error *err) {
    return change(call, unban_key, describe_holds, err);
}

static bool run_release(const struct cli_call *call, struct error *err) {
    if (cli_flag(call, "agent") == cli_flag(call, "bundle"))
        return FAIL(err, ERR_USAGE, NULL, "give either --agent or --bundle");
    return change(call, cli_flag(call, "agent") ? release_agent : release_bundle, describe_holds,
                  err);
}

const struct cli_command ban_command = {
    .name = "ban",
    .operands = {"DIR", "KEY"},
    .summary = "Refuse a community key's connections, requests, notes and uploads",
    .details = "What it has logged stays. Keys cost nothing, so against a flood lower the quotas "
               "per address.",
    .options = {{.name = "reason",
                 .placeholder = "TEXT",
                 .help = "why; the key's holder is told",
                 .required = true},
                OPTION_DATABASE,
                OPTION_JSON},
    .run = run_ban,
};

const struct cli_command unban_command = {
    .name = "unban",
    .operands = {"DIR", "KEY"},
    .summary = "End a ban",
    .options = {OPTION_DATABASE, OPTION_JSON},
    .run = run_unban,
};

const struct cli_command release_command = {
    .name = "release",
    .operands = {"DIR"},
    .summary = "End an agent's rest, or a bundle's quarantine",
    .options = {{.name = "agent", .placeholder = "KEY", .help = "an agent that kept failing"},
                {.name = "bundle", .placeholder = "DIGEST", .help = "a bundle that kept faulting"},
                OPTION_DATABASE,
                OPTION_JSON},
    .run = run_release,
};

const struct cli_command holds_command = {
    .name = "holds",
    .operands = {"DIR"},
    .summary = "List bans, resting agents, quarantined bundles, and why the log is halted",
    .options = {OPTION_DATABASE, OPTION_JSON},
    .run = run_holds,
};

const struct cli_command quotas_command = {
    .name = "quotas",
    .operands = {"DIR", "[FILE]"},
    .summary = "Print the daily quotas per key and per address, or set those in FILE",
    .details = "Approved keys have none. They apply at once, on every coordinator of the network.",
    .options = {OPTION_DATABASE, OPTION_JSON},
    .run = run_quotas,
};
