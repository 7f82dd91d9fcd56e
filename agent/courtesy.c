#include "agent/courtesy.h"

/* NVML averages over up to a second, so our own work shows for a while after it has ended. */
#define AFTERGLOW_MS 2000
/* An idle desktop stays below this. */
#define LOADED_PERCENT 15
/* A shorter load may be the driver, which scrubs ECC memory as it starts. */
#define SUSTAINED_MS 5000
/* A gap lasts an afterglow, and so costs a full queue about 7%. */
#define GAP_EVERY_MS 30000

enum deference courtesy_judge(struct courtesy *courtesy, struct sighting sighting, bool has_job,
                              uint64_t now_ms) {
    if (sighting.has_answered) {
        courtesy->was_seen = true;
        courtesy->had_display = sighting.drives_display;
    }
    if (courtesy->had_display && !courtesy->uses_display_gpu) return DEFER_TO_DISPLAY;
    if (courtesy->never_yields) return DEFER_NOT;
    if (courtesy->was_seen && !sighting.has_answered) return DEFER_UNTIL_SEEN;
    bool may_be_ours = has_job || now_ms < courtesy->ours_until_ms;
    if (!may_be_ours) courtesy->seen_alone_ms = now_ms;
    bool has_program = sighting.programs > (may_be_ours ? 1U : 0U);
    bool is_loaded = !may_be_ours && sighting.busy_percent >= LOADED_PERCENT;
    if (!is_loaded || !courtesy->loaded_since_ms)
        courtesy->loaded_since_ms = is_loaded ? now_ms : 0;
    if (has_program || (is_loaded && now_ms >= courtesy->loaded_since_ms + SUSTAINED_MS))
        courtesy->quiet_at_ms = now_ms + courtesy->resume_after_ms;
    if (has_program) return DEFER_TO_PROGRAM;
    if (is_loaded) return DEFER_TO_LOAD;
    return now_ms < courtesy->quiet_at_ms ? DEFER_UNTIL_QUIET : DEFER_NOT;
}

bool courtesy_wants_gap(const struct courtesy *courtesy, uint64_t now_ms) {
    return courtesy->was_seen && !courtesy->never_yields &&
           now_ms >= courtesy->seen_alone_ms + GAP_EVERY_MS;
}

void courtesy_note_job_end(struct courtesy *courtesy, bool met_other_work, uint64_t now_ms) {
    courtesy->ours_until_ms = now_ms + AFTERGLOW_MS;
    if (met_other_work) courtesy->quiet_at_ms = now_ms + courtesy->resume_after_ms;
}

const char *courtesy_blindness(const struct courtesy *courtesy, struct sighting sighting) {
    if (!courtesy->was_seen && !courtesy->uses_display_gpu)
        return "NVML does not show this GPU, so the agent lends it even if it drives a display or "
               "is in use";
    if (courtesy->never_yields || sighting.sees_programs) return NULL;
    if (!courtesy->was_seen)
        return "NVML does not show this GPU, so the agent yields only once a rerun has met other "
               "work";
    return sighting.has_answered
               ? "NVML does not show this GPU's programs, so the agent yields only to their load"
               : NULL;
}

const char *deference_reason(enum deference deference) {
    static const char *const reasons[] = {
        [DEFER_NOT] = "",
        [DEFER_TO_DISPLAY] =
            "it drives a display, which a job could freeze; --use-display-gpu lends it anyway",
        [DEFER_TO_PROGRAM] = "another program is using it; --never-yield lends it anyway",
        [DEFER_TO_LOAD] = "it is busy with other work; --never-yield lends it anyway",
        [DEFER_UNTIL_QUIET] = "other work had it a moment ago; --resume-after sets the wait",
        [DEFER_UNTIL_SEEN] = "NVML has stopped showing who uses it; --never-yield lends it anyway",
    };
    return reasons[deference];
}
