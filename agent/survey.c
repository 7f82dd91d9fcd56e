#include "agent/survey.h"

#include <inttypes.h>

#include "agent/child.h"
#include "agent/diagnosis.h"

/* Or the agent would wait for ever, with no job that it may take. */
static void check_memory_limit(struct card *card, uint64_t limit) {
    uint64_t least_mib = (device_memory_for(&card->machine.device, 0) >> 20) + 1;
    if (!limit || limit >= MIB(least_mib)) return;
    error_set(&card->trouble, ERR_USAGE,
              "Raise it by as much as a job's tensors may take, or leave it out.",
              "--max-gpu-memory allows no job on GPU %" PRIu64
              ", where the harness alone needs %" PRIu64 " MiB",
              card->ordinal, least_mib);
}

/* The result lasts until the next card is added. */
static const struct card *add_card(const struct settings *settings, struct buffer *cards,
                                   uint64_t ordinal) {
    struct card *card = memset(buffer_extend(cards, sizeof *card), 0, sizeof *card);
    struct supervision supervision = {ordinal, .keep_going = child_until_stopped};
    struct error trouble;
    card->ordinal = ordinal;
    if (supervisor_probe(&supervision, &card->machine, &card->driver, &trouble)) {
        check_memory_limit(card, settings->offer.memory_limit);
        return card;
    }
    struct host host = host_examine("");
    diagnosis_explain(card->driver.trouble, &host, &trouble);
    card->trouble = trouble;
    return card;
}

bool survey_cards(const struct settings *settings, struct buffer *cards, struct error *err) {
    for (size_t i = 0; i < settings->device_count; i++) {
        *err = add_card(settings, cards, settings->devices[i])->trouble;
        if (err->code) return false;
    }
    if (settings->device_count) return true;
    uint64_t visible = add_card(settings, cards, 0)->driver.device_count;
    if (visible > MAX_GPUS)
        return FAIL(err, ERR_USAGE,
                    "Share them among agents, each with its own --device and --state.",
                    "more than %d GPUs are visible", MAX_GPUS);
    for (uint64_t ordinal = 1; ordinal < visible; ordinal++) add_card(settings, cards, ordinal);
    if (survey_count_usable(cards)) return true;
    *err = BUFFER_ITEMS(struct card, cards)->trouble;
    return false;
}

size_t survey_count_usable(const struct buffer *cards) {
    size_t count = 0;
    FOR_EACH_ITEM (struct card, card, cards) count += !card->trouble.code;
    return count;
}
