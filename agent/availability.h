/* Whether a GPU may be lent just now: its pause, and what its lookout sees. */
#ifndef KRERUN_AGENT_AVAILABILITY_H
#define KRERUN_AGENT_AVAILABILITY_H

#include "agent/bulletin.h"
#include "agent/lookout.h"

struct availability {
    const char *state;
    const struct card *card;
    struct lookout lookout;
    struct courtesy courtesy;
    uint64_t look_at_ms;
    const char *blindness; /* what it would yield to but cannot see, as a warning; or NULL */
    /* The findings. The last two hold only if it is not free. */
    bool is_free;
    enum gpu_state held_as;
    char reason[sizeof(struct error)];
};

/* Needs availability_end. */
struct availability availability_make(const struct settings *settings, const struct card *card);
void availability_end(struct availability *availability);
void availability_look(struct availability *availability, bool has_job);
/* For a caller in a loop. */
void availability_look_if_due(struct availability *availability, bool has_job);

#endif
