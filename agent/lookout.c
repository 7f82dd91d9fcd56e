#include "agent/lookout.h"

#include "base/clock.h"

/* A cold driver is slow to wake, but the coordinator bears only 30 s of silence. */
#define PATIENCE_MS 20000
#define RETRY_MS 60000

static bool start(struct lookout *lookout, const struct card *card) {
    struct label uuid = gpu_uuid_text(card->driver.uuid);
    char *const arguments[] = {"krerun-agent", LOOKOUT_COMMAND, uuid.text, NULL};
    struct error ignored;
    lookout->child.keep_going = child_until_stopped;
    return child_start(&lookout->child, arguments, &ignored);
}

static bool ask(struct child *child, struct sighting *sighting) {
    buffer_scoped frame = {0};
    child->deadline_ms = clock_monotonic_ms() + PATIENCE_MS;
    if (child_send(child, "?", 1) != CHILD_OK ||
        child_receive_frame(child, sizeof *sighting, &frame) != CHILD_OK ||
        frame.size != sizeof *sighting)
        return false;
    memcpy(sighting, frame.data, sizeof *sighting);
    return true;
}

struct sighting lookout_look(struct lookout *lookout, const struct card *card) {
    struct sighting sighting = {0};
    /* NVML would speak of the whole card, whose other slices are not our concern. */
    if (card->machine.device.hardware.mig || clock_monotonic_ms() < lookout->retry_at_ms)
        return sighting;
    if (lookout->child.pid && ask(&lookout->child, &sighting)) return sighting;
    /* One that has answered before may only have been killed. */
    lookout_end(lookout);
    if (!start(lookout, card) || !ask(&lookout->child, &sighting)) {
        lookout_end(lookout);
        lookout->retry_at_ms = clock_monotonic_ms() + RETRY_MS;
    }
    return sighting;
}

void lookout_end(struct lookout *lookout) {
    child_end(&lookout->child, 0);
}
