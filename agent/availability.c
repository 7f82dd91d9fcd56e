#include "agent/availability.h"

#include <inttypes.h>

#include "agent/pauses.h"
#include "base/clock.h"
#include "base/stop.h"

#define LOOK_EVERY_MS 500

struct availability availability_make(const struct settings *settings, const struct card *card) {
    return (struct availability){settings->state.text, card,
                                 .courtesy = {settings->uses_display_gpu, settings->never_yields,
                                              1000 * settings->resume_after_seconds}};
}

void availability_end(struct availability *availability) {
    lookout_end(&availability->lookout);
}

/* A file that cannot be read may well say so. */
static bool is_paused(struct availability *availability) {
    struct pauses pauses;
    struct error damage;
    if (!pauses_read(availability->state, &pauses, &damage))
        TEXT_FORMAT(availability->reason, "%s. %s", damage.message, damage.remedy);
    else if (pauses_hold(&pauses, availability->card->driver.uuid))
        TEXT_FORMAT(availability->reason, "`krerun-agent resume %" PRIu64 "` lends it again",
                    availability->card->ordinal);
    else
        return false;
    return true;
}

static enum deference defer(struct availability *availability, bool has_job) {
    struct courtesy *courtesy = &availability->courtesy;
    if (courtesy->never_yields && courtesy->uses_display_gpu) return DEFER_NOT;
    struct sighting sighting = lookout_look(&availability->lookout, availability->card);
    /* A look that was cut short shows nothing. */
    if (stop_requested()) return DEFER_NOT;
    enum deference deference = courtesy_judge(courtesy, sighting, has_job, clock_monotonic_ms());
    availability->blindness = courtesy_blindness(courtesy, sighting);
    return deference;
}

void availability_look(struct availability *availability, bool has_job) {
    if (is_paused(availability)) {
        /* Its owner may want to reset it, which an open NVML prevents. */
        lookout_end(&availability->lookout);
        availability->is_free = false;
        availability->held_as = GPU_PAUSED;
    } else {
        enum deference deference = defer(availability, has_job);
        availability->is_free = deference == DEFER_NOT;
        availability->held_as = GPU_YIELDING;
        TEXT_COPY(availability->reason, deference_reason(deference));
    }
    availability->look_at_ms = clock_monotonic_ms() + LOOK_EVERY_MS;
}

void availability_look_if_due(struct availability *availability, bool has_job) {
    if (clock_monotonic_ms() >= availability->look_at_ms) availability_look(availability, has_job);
}
