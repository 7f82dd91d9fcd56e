/* krerun-agent status: what each GPU is doing, and the keys. It reads only the state folder. */
#include <inttypes.h>

#include "agent/bulletin.h"
#include "agent/commands.h"
#include "agent/membership.h"
#include "agent/outbox.h"
#include "agent/pauses.h"
#include "agent/state.h"

struct overview {
    struct path state;
    pid_t holder;
    bool has_joined;
    struct pins pins;
    struct pauses pauses;
    struct bulletin bulletin;
    struct buffer keys;
};

static void overview_free(struct overview *overview) {
    buffer_free(&overview->keys);
}

static bool gather(struct overview *overview, struct error *err) {
    const char *state = overview->state.text;
    overview->holder = state_holder(state);
    overview->has_joined = pins_exist(state);
    bulletin_read(state, &overview->bulletin);
    for (size_t i = 0; i < overview->bulletin.gpu_count; i++) {
        struct gpu_notice *notice = &overview->bulletin.gpus[i];
        if (overview->holder || notice->state == GPU_STOPPED || notice->state == GPU_FAILED)
            continue;
        notice->state = GPU_STOPPED;
        TEXT_COPY(notice->reason, "the agent was killed, or the machine went down");
    }
    return (!overview->has_joined || pins_read(state, &overview->pins, err)) &&
           membership_list_keys(state, &overview->keys, err);
}

static size_t count_waiting(const struct overview *overview) {
    size_t waiting = 0;
    for (size_t i = 0; i < BUFFER_COUNT(struct public_key, &overview->keys); i++)
        waiting += outbox_count(state_worker_folder(overview->state.text, i).text);
    return waiting;
}

static void print_as_json(const struct overview *overview) {
    json_t *gpus = json_array();
    for (size_t i = 0; i < overview->bulletin.gpu_count; i++) {
        const struct gpu_notice *notice = &overview->bulletin.gpus[i];
        json_t *gpu = record_write(gpu_notice_fields, notice);
        if (notice->product[0])
            json_object_set_new(gpu, "uuid", json_string(gpu_uuid_text(notice->uuid).text));
        json_object_set_new(gpu, "paused",
                            json_boolean(pauses_hold(&overview->pauses, notice->uuid)));
        json_array_append_new(gpus, gpu);
    }
    json_auto_t *result =
        json_pack("{s:b, s:b, s:o, s:o, s:I}", "running", overview->holder != 0, "joined",
                  overview->has_joined, "gpus", gpus, "keys", public_keys_json(&overview->keys),
                  "waiting", (json_int_t)count_waiting(overview));
    if (overview->has_joined) json_object_update_new(result, pins_summary(&overview->pins));
    print_json(result);
}

static void print_gpu(const struct overview *overview, const struct gpu_notice *notice) {
    struct toned_line line = gpu_notice_line(notice);
    print_line("%s", "");
    print_toned_line(&line);
    if (!notice->product[0]) return;
    print_line("  %s, %s", notice->product, gpu_uuid_text(notice->uuid).text);
    print_line("  key %s%s%s", public_key_short(&notice->key).text, notice->standing[0] ? ": " : "",
               notice->standing);
    if (notice->state != GPU_PAUSED && pauses_hold(&overview->pauses, notice->uuid))
        print_line("  paused, until `krerun-agent resume %" PRIu64 "`", notice->ordinal);
}

static void print_as_text(const struct overview *overview) {
    const char *state = overview->state.text;
    size_t waiting = count_waiting(overview);
    if (overview->holder > 0)
        print_line("The agent in %s is running, as process %d.", state, overview->holder);
    else
        print_line("The agent in %s is %s.", state, overview->holder ? "running" : "not running");
    if (overview->has_joined)
        print_line("It has joined %s at %s.", overview->pins.network.genesis.log_key.name,
                   overview->pins.url);
    else
        print_line("It has joined no network. `krerun-agent run URL` joins one.");
    if (overview->pauses.all && !overview->pauses.except_count)
        print_line("Every GPU is paused, until `krerun-agent resume`.");
    if (waiting) print_line("Signed results that wait for a receipt: %zu.", waiting);
    for (size_t i = 0; i < overview->bulletin.gpu_count; i++)
        print_gpu(overview, &overview->bulletin.gpus[i]);
    if (!overview->keys.size) return;
    print_line("%s", "");
    print_line("Results count towards levels once the operator has approved these keys:");
    FOR_EACH_ITEM (struct public_key, key, &overview->keys)
        print_line("  %s", public_key_text(key).text);
}

static bool run_status(const struct cli_call *call, struct error *err) {
    SCOPED(overview_free) struct overview overview = {0};
    if (!cli_state_folder(call, &overview.state, err) || !gather(&overview, err)) return false;
    /* The agent takes a damaged file as a pause of every GPU. */
    bool is_whole = pauses_read(overview.state.text, &overview.pauses, err);
    if (!is_whole) overview.pauses = (struct pauses){.all = true};
    if (cli_flag(call, "json"))
        print_as_json(&overview);
    else
        print_as_text(&overview);
    return is_whole;
}

const struct cli_command status_command = {
    .name = "status",
    .summary = "Show what each GPU is doing and why, and the keys to be approved",
    .details =
        "Reads only the state folder. If no agent is running, it shows how the last one ended.",
    .options = {OPTION_STATE, OPTION_JSON},
    .run = run_status,
};
