#include "base/stop.h"

#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>
#include <time.h>

/* A wrapper such as `timeout` passes one request on as two signals. */
#define SAME_REQUEST_MS 1000

/* Any thread may ask. */
static atomic_bool requested;
static atomic_long requested_at_ms;

static void note_request(int signal_number) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    long now_ms = now.tv_sec * 1000 + now.tv_nsec / 1000000;
    long first_ms = 0;
    bool is_first = atomic_compare_exchange_strong(&requested_at_ms, &first_ms, now_ms);
    requested = true;
    if (is_first || signal_number == SIGHUP || now_ms < first_ms + SAME_REQUEST_MS) return;
    signal(signal_number, SIG_DFL);
    raise(signal_number);
}

void stop_watch_signals(void) {
    struct sigaction action = {.sa_handler = note_request};
    struct sigaction on_hangup;
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    /* nohup has it ignored, and so it must stay. */
    if (sigaction(SIGHUP, NULL, &on_hangup) == 0 && on_hangup.sa_handler != SIG_IGN)
        sigaction(SIGHUP, &action, NULL);
}

bool stop_requested(void) {
    return requested;
}
