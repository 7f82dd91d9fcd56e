/* krerun-agent doctor: tries all that `run` needs, and changes nothing. */
#include <inttypes.h>
#include <unistd.h>

#include "agent/availability.h"
#include "agent/commands.h"
#include "agent/joining.h"
#include "agent/link.h"
#include "agent/state.h"

enum finding { FINDING_OK, FINDING_WARNING, FINDING_FAILED };

struct visit {
    const struct settings *settings;
    struct buffer cards;
    bool prints; /* as it goes, since a dead port takes a while */
    json_t *checks;
    size_t failures;
};

static void visit_free(struct visit *visit) {
    buffer_free(&visit->cards);
    json_decref(visit->checks);
}

/* `remedy` may be NULL. */
static void note(struct visit *visit, const char *name, enum finding finding, const char *message,
                 const char *remedy) {
    static const char *const words[] = {"ok", "warning", "failed"};
    static const enum tone tones[] = {TONE_GOOD, TONE_WARNING, TONE_BAD};
    struct toned_line line = {.tone = tones[finding]};
    visit->failures += finding == FINDING_FAILED;
    json_array_append_new(visit->checks,
                          json_pack("{s:s, s:s, s:o, s:o*}", "name", name, "result", words[finding],
                                    "message", json_printable(message), "remedy",
                                    remedy ? json_printable(remedy) : NULL));
    if (!visit->prints) return;
    TEXT_FORMAT(line.word, "%-7s", words[finding]);
    TEXT_FORMAT(line.after, "  %-11s  %s", name, message);
    print_toned_line(&line);
    if (remedy) print_line("%22s%s", "", remedy);
}

static void note_failure(struct visit *visit, const char *name, const struct error *why) {
    note(visit, name, FINDING_FAILED, why->message, why->remedy[0] ? why->remedy : NULL);
}

/* Our own job would look like another program. */
static bool is_being_served(const struct visit *visit, const struct card *card) {
    SCOPED(free_indirect) struct bulletin *bulletin = allocate(1, sizeof *bulletin);
    if (!state_holder(visit->settings->state.text)) return false;
    bulletin_read(visit->settings->state.text, bulletin);
    for (const struct gpu_notice *gpu = bulletin->gpus; gpu < bulletin->gpus + bulletin->gpu_count;
         gpu++)
        if (gpu->state == GPU_WORKING && memcmp(gpu->uuid, card->driver.uuid, GPU_UUID_SIZE) == 0)
            return true;
    return false;
}

static void check_card(struct visit *visit, const struct card *card) {
    const struct device *device = &card->machine.device;
    struct label name;
    TEXT_FORMAT(name.text, "gpu-%" PRIu64, card->ordinal);
    if (card->trouble.code) {
        note_failure(visit, name.text, &card->trouble);
        return;
    }
    SCOPED(availability_end)
    struct availability availability = availability_make(visit->settings, card);
    availability_look(&availability, is_being_served(visit, card));
    struct path what =
        path_format("%s, sm_%" PRIu64 ", %s", device->hardware.product, device->compute_capability,
                    text_bytes(device->hardware.memory_bytes).text);
    if (!availability.is_free)
        note(visit, name.text, FINDING_WARNING,
             path_format("%s, is %s", what.text, gpu_state_names[availability.held_as]).text,
             availability.reason);
    else if (availability.blindness)
        note(visit, name.text, FINDING_WARNING,
             path_format("%s: %s", what.text, availability.blindness).text,
             "Run `krerun-agent pause` before you use it. A container needs `utility` in "
             "NVIDIA_DRIVER_CAPABILITIES.");
    else
        note(visit, name.text, FINDING_OK, what.text, NULL);
}

static void check_machine(struct visit *visit) {
    struct error why;
    const struct card *usable = NULL;
    bool is_surveyed = survey_cards(visit->settings, &visit->cards, &why);
    FOR_EACH_ITEM (struct card, card, &visit->cards)
        if (!card->trouble.code) usable = card;
    if (!usable) {
        if (!is_surveyed) note_failure(visit, "driver", &why);
        return;
    }
    const struct device *device = &usable->machine.device;
    note(visit, "driver", FINDING_OK,
         path_format("version %s, with CUDA %s%s", device->driver_version,
                     cuda_version_text(device->cuda_version).text,
                     device->simulated ? ", simulated" : "")
             .text,
         NULL);
    FOR_EACH_ITEM (struct card, card, &visit->cards) check_card(visit, card);
    if (measurement_was_confined(&usable->machine))
        note(visit, "sandbox", FINDING_OK, "jobs cannot read this user's files", NULL);
    else
        note(visit, "sandbox", FINDING_WARNING, NO_LANDLOCK_WARNING,
             "Keep to vouched bundles, or use Linux 5.13 or newer with landlock among its security "
             "modules.");
}

static bool state_is_sound(const char *state, struct error *err) {
    buffer_scoped keys = {0};
    struct pins pins;
    struct path nearest = path_format("%s", state);
    while (!path_exists(nearest.text) && !text_equal(nearest.text, "."))
        nearest = path_parent(nearest.text);
    if (!path_is_folder(nearest.text) || access(nearest.text, W_OK | X_OK) != 0)
        return FAIL(err, ERR_ENVIRONMENT, "Choose another --state, or run as the user who owns it.",
                    "%s is not a folder that this user may write in", nearest.text);
    return membership_list_keys(state, &keys, err) &&
           (!pins_exist(state) ||
            (pins_read(state, &pins, err) && membership_check_key_is_kept(state, err)));
}

/* `pinned` is NULL before joining. */
static void check_coordinator(struct visit *visit, const char *url, const struct pins *pinned) {
    struct pins served;
    struct error why;
    if (!pins_fetch_from(url, &served, &why) ||
        !joining_check_simulation(&visit->cards, &served, &why)) {
        note_failure(visit, "coordinator", &why);
        return;
    }
    note(visit, "coordinator", FINDING_OK, path_format("%s answers", served.url).text, NULL);
    if (!joining_check_log_key(visit->settings, &served, &why) ||
        (pinned && !pins_check_keys(pinned, &served, &why))) {
        note_failure(visit, "keys", &why);
        return;
    }
    bool is_expected = pinned || visit->settings->has_log_key;
    note(visit, "keys", is_expected ? FINDING_OK : FINDING_WARNING,
         path_format("the log key is %s", verifier_key_format(&served.network.genesis.log_key).text)
             .text,
         is_expected
             ? NULL
             : "Pass the key that the operator publishes as --log-key, or this one is believed.");
    if (link_knock(&served, &why))
        note(visit, "port", FINDING_OK, "the agents' port answers with that network's key", NULL);
    else
        note_failure(visit, "port", &why);
}

static void check_network(struct visit *visit) {
    const struct settings *settings = visit->settings;
    struct pins pins;
    struct error ignored;
    const struct pins *pinned = pins_read(settings->state.text, &pins, &ignored) ? &pins : NULL;
    if (!settings->url && !pinned)
        note(visit, "coordinator", FINDING_WARNING, "none is named, and none was joined",
             "Give its URL to have it tried.");
    if (settings->url && !(pinned && pins_have_url(pinned, settings->url)))
        check_coordinator(visit, settings->url, pinned);
    else if (pinned)
        for (size_t i = 0; i <= pinned->other_url_count; i++)
            check_coordinator(visit, i ? pinned->other_urls[i - 1] : pinned->url, pinned);
}

static bool run_doctor(const struct cli_call *call, struct error *err) {
    SCOPED(settings_free) struct settings settings = {0};
    SCOPED(visit_free)
    struct visit visit = {&settings, .prints = !cli_flag(call, "json"), .checks = json_array()};
    struct error why;
    if (!settings_read(call, &run_command, &settings, err)) return false;
    check_machine(&visit);
    if (state_is_sound(settings.state.text, &why))
        note(&visit, "state", FINDING_OK, settings.state.text, NULL);
    else
        note_failure(&visit, "state", &why);
    check_network(&visit);
    json_auto_t *result =
        json_pack("{s:b, s:O}", "passed", !visit.failures, "checks", visit.checks);
    if (!visit.prints) print_json(result);
    return !visit.failures ||
           FAIL(err, ERR_ENVIRONMENT, "Mend what each says, and run this again.",
                "%zu check%s failed", visit.failures, text_plural(visit.failures));
}

const struct cli_command doctor_command = {
    .name = "doctor",
    .operands = {"[URL]"},
    .summary = "Say what keeps this machine from volunteering, and how to mend it",
    .details =
        "Tries the driver, each GPU, the sandbox, the state folder, and the coordinator's keys "
        "and\n"
        "ports. It joins nothing, runs no kernel, and does not disturb an agent that is running.",
    .options = {OPTION_SERVER, OPTION_LOG_KEY, OPTION_DEVICES, OPTION_USE_DISPLAY_GPU,
                OPTION_NEVER_YIELD, OPTION_SETTINGS, OPTION_STATE, OPTION_JSON},
    .run = run_doctor,
};
