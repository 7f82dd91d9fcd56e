#include "agent/worker.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "agent/availability.h"
#include "agent/courier.h"
#include "agent/job.h"
#include "base/clock.h"
#include "base/stop.h"

#define WAIT_MS 100
/* A lease may be on its way when a GPU is withdrawn, and is handed back if it comes this soon. */
#define WITHDRAWAL_MS 1000
/* A rented machine may never run again, so a last result is worth a short delay. */
#define LAST_DELIVERY_MS 2000
/* Between two jobs a GPU is idle or connecting for a moment, which deserves no line. */
#define SETTLED_MS 500
#define STACK_BYTES MIB(8)

struct worker {
    struct posting posting;
    struct label name;
    pthread_t thread;
    bool has_thread;
    atomic_bool has_ended;
    struct error failure; /* that ended it, or will once the job in progress is done */

    struct membership membership;
    struct job_site site;
    struct availability availability;
    struct courier courier;
    struct link *link; /* NULL while the GPU is withdrawn */
    uint64_t speak_at_ms, hang_up_at_ms;
    bool seeks_lease, has_heard_standing;

    struct job job;
    bool has_job;
    char progress[128];
    char interruption[128]; /* why the job is being given up, or empty */
    bool leaves_gap;        /* the job has not touched the GPU yet: see courtesy_wants_gap */
    uint64_t failures;
    char last_failure[MEMBER_SIZE(struct error, message)];
    char setback[MEMBER_SIZE(struct error,
                             message)]; /* why the last job came to nothing, or empty */

    struct gpu_notice notice;
    uint64_t tell_at_ms; /* when the notice is due as a line, or 0 */
    bool has_warned_of_blindness;
};

static enum gpu_state describe(const struct worker *worker, struct buffer *reason) {
    const struct availability *availability = &worker->availability;
    bool is_up = worker->link && link_is_up(worker->link);
    if (worker->has_job) {
        buffer_format(reason, "run %s, %s", digest_short(&worker->job.run).text, worker->progress);
        return GPU_WORKING;
    }
    if (!availability->is_free) {
        buffer_append_text(reason, availability->reason);
        return availability->held_as;
    }
    if (worker->link && !is_up) {
        buffer_append_text(reason, link_trouble(worker->link)->message);
        return GPU_CONNECTING;
    }
    if (courier_has_parcel(&worker->courier)) {
        buffer_append_text(reason, "a signed result waits for its receipt");
        return GPU_DELIVERING;
    }
    if (worker->seeks_lease && worker->setback[0]) {
        buffer_format(reason, "it handed its last lease back: %s", worker->setback);
        return GPU_IDLE;
    }
    buffer_append_text(reason, worker->seeks_lease ? "the coordinator has no job for it; it takes "
                                                   : "the last of its --jobs are taken");
    if (worker->seeks_lease) offer_describe(&worker->site.offer, reason);
    return GPU_IDLE;
}

static void announce(struct worker *worker) {
    worker->notice.delivered = worker->courier.delivered;
    crew_announce(worker->posting.crew, worker->posting.row, &worker->notice);
}

/* The other states have lines of their own, from the link and from the job. */
static void keep_notice(struct worker *worker) {
    struct gpu_notice *notice = &worker->notice;
    buffer_scoped reason = {0};
    enum gpu_state state = describe(worker, &reason);
    uint64_t now_ms = clock_monotonic_ms();
    bool is_news = state != notice->state ||
                   strncmp(buffer_text(&reason), notice->reason, sizeof notice->reason - 4) != 0;
    if (is_news) {
        bool is_held = state == GPU_PAUSED || state == GPU_YIELDING;
        notice->state = state;
        TEXT_COPY(notice->reason, buffer_text(&reason));
        worker->tell_at_ms = is_held ? now_ms : state == GPU_IDLE ? now_ms + SETTLED_MS : 0;
    }
    if (is_news || notice->delivered != worker->courier.delivered) announce(worker);
    if (worker->tell_at_ms && now_ms >= worker->tell_at_ms) {
        print_event("%s: %s", gpu_state_names[state], notice->reason);
        worker->tell_at_ms = 0;
    }
    if (worker->availability.blindness && !worker->has_warned_of_blindness) {
        print_event("%s", worker->availability.blindness);
        worker->has_warned_of_blindness = true;
    }
}

/* Every message is a whole account of the worker's state, so one that is lost costs only time. */
static void speak_if_due(struct worker *worker) {
    if (clock_monotonic_ms() < worker->speak_at_ms) return;
    worker->speak_at_ms = clock_monotonic_ms() + HEARTBEAT_MS;
    if (!worker->has_job && courier_has_parcel(&worker->courier)) {
        courier_send(&worker->courier, worker->link);
        return;
    }
    struct message message = {worker->seeks_lease && !worker->has_job ? MESSAGE_IDLE : MESSAGE_BUSY,
                              worker->site.offer};
    if (worker->has_job) message.subject = worker->job.id;
    TEXT_COPY(message.text, worker->has_job ? worker->progress : "leaving");
    link_send(worker->link, &message);
}

static void hand_back(struct worker *worker, const struct digest *lease) {
    link_send(worker->link, &(struct message){.type = MESSAGE_RELEASE, .subject = *lease});
}

static void give_up(struct worker *worker, const struct job *job, const char *why) {
    print_event("run %s: %s: %s", digest_short(&job->run).text,
                link_is_up(worker->link) ? "handing the lease back"
                                         : "leaving the lease to lapse, as the coordinator is away",
                why);
    hand_back(worker, &job->id);
}

static const char *why_declined(struct worker *worker, const struct lease *lease) {
    const struct public_key publishers[] = {lease->publisher, lease->against.publisher};
    if (!offer_admits(&worker->site.offer, lease->vouched, publishers,
                      digest_is_zero(&lease->against.run) ? 1 : 2))
        return "--accept does not cover its bundle";
    availability_look(&worker->availability, false);
    return worker->seeks_lease && worker->availability.is_free &&
                   crew_begin_job(worker->posting.crew)
               ? NULL
               : "this GPU takes no job now";
}

static void consider_lease(struct worker *worker, json_t *envelope) {
    struct job job;
    struct error why;
    if (!job_from_lease(&worker->membership, envelope, &job, &why)) {
        print_event("ignoring a lease: %s", why.message);
        return;
    }
    enum lease_history history = outbox_history(worker->membership.folder.text, &job.id);
    if (history == LEASE_REFUSED) hand_back(worker, &job.id);
    if (history != LEASE_NEW || worker->has_job || courier_has_parcel(&worker->courier)) return;
    const char *objection = why_declined(worker, &job.lease);
    if (objection) {
        give_up(worker, &job, objection);
        return;
    }
    worker->job = job;
    worker->has_job = true;
    worker->interruption[0] = worker->setback[0] = 0;
    TEXT_COPY(worker->progress, "starting");
}

static bool hear_of_parcel(struct worker *worker, const struct message *message,
                           struct error *err) {
    struct courier *courier = &worker->courier;
    if (!courier_has_parcel(courier)) return true;
    if (!courier_hear(courier, message, err)) return false;
    if (courier_has_parcel(courier)) return true;
    worker->speak_at_ms = 0;
    crew_note_delivery(worker->posting.crew);
    return courier_load(courier, err);
}

static void hear_standing(struct worker *worker, const char *text) {
    char standing[sizeof worker->notice.standing];
    TEXT_COPY(standing, text);
    if (worker->has_heard_standing && text_equal(standing, worker->notice.standing)) return;
    worker->has_heard_standing = true;
    TEXT_COPY(worker->notice.standing, standing);
    print_event("connected: %s", text);
    announce(worker);
}

static bool listen_for(struct worker *worker, long timeout_ms, struct error *err) {
    struct message message;
    speak_if_due(worker);
    enum link_event event = link_wait(worker->link, timeout_ms, &message, err);
    if (event == LINK_UP) {
        /* Before all else, so that nothing is logged for us by a log that should halt. */
        courier_show_checkpoint(&worker->courier, worker->link);
        worker->speak_at_ms = 0;
        worker->has_heard_standing = false;
    }
    if (event != LINK_MESSAGE) return event != LINK_FAILED;
    if (message.type == MESSAGE_LEASE) consider_lease(worker, message.envelope);
    if (message.type == MESSAGE_STANDING) hear_standing(worker, message.text);
    bool about_parcel = message.type == MESSAGE_RECEIPT || message.type == MESSAGE_REFUSED ||
                        message.type == MESSAGE_RETRY;
    return !about_parcel || hear_of_parcel(worker, &message, err);
}

static bool is_stopping(const struct worker *worker) {
    return stop_requested() || crew_shift_end(worker->posting.crew) == SHIFT_TIME_UP;
}

/* The link calls this too, so that a silent coordinator cannot keep a GPU from its owner. */
static bool is_undisturbed(void *context) {
    struct worker *worker = context;
    if (!worker->has_job) return !is_stopping(worker);
    if (worker->interruption[0]) return false;
    availability_look_if_due(&worker->availability, !worker->leaves_gap);
    if (is_stopping(worker))
        TEXT_COPY(worker->interruption, "the agent is stopping");
    else if (!worker->availability.is_free)
        TEXT_FORMAT(worker->interruption, "the GPU is %s",
                    gpu_state_names[worker->availability.held_as]);
    return !worker->interruption[0];
}

/* A link that fails does not end the job: its result can still be delivered later. */
static bool keep_working(void *context) {
    struct worker *worker = context;
    struct error trouble;
    if (worker->interruption[0]) return false;
    if (!worker->failure.code && !listen_for(worker, 0, &trouble)) worker->failure = trouble;
    return is_undisturbed(worker);
}

static void report_progress(void *context, const char *text) {
    struct worker *worker = context;
    TEXT_COPY(worker->progress, text);
    worker->speak_at_ms = 0;
    speak_if_due(worker);
    keep_notice(worker);
}

static enum job_outcome attempt_job(struct worker *worker, struct job_result *result,
                                    struct error *err) {
    struct courtesy *courtesy = &worker->availability.courtesy;
    worker->leaves_gap = true;
    while (courtesy_wants_gap(courtesy, clock_monotonic_ms()) && keep_working(worker))
        clock_sleep_ms(WAIT_MS);
    worker->leaves_gap = false;
    if (worker->interruption[0]) return JOB_POSTPONED;
    enum job_outcome outcome = job_run(&worker->site, &worker->job, result, err);
    courtesy_note_job_end(courtesy, result->met_other_work, clock_monotonic_ms());
    return outcome;
}

static void keep_score(struct worker *worker, enum job_outcome outcome,
                       const struct failure *failure, const struct error *err) {
    uint64_t failures = outcome == JOB_ATTESTED ? failures_after(worker->failures, failure->reason)
                                                : worker->failures + (outcome == JOB_SPOILT);
    if (failures > worker->failures)
        TEXT_COPY(worker->last_failure, outcome == JOB_ATTESTED ? failure->message : err->message);
    worker->failures = failures;
    if (outcome != JOB_ATTESTED && !worker->interruption[0])
        TEXT_COPY(worker->setback, err->message);
}

/* A result that the disk will not take is delivered from memory, before the worker stops. */
static bool post_result(struct worker *worker, struct statement *attestation, struct error *err) {
    struct error ignored;
    if (outbox_add(worker->membership.folder.text, &worker->job.id, attestation, err)) return true;
    print_event("%s; delivering the result before stopping", err->message);
    parcel_wrap(&worker->courier.parcel, &worker->job.id, attestation);
    worker->seeks_lease = false;
    while (courier_has_parcel(&worker->courier) && !is_stopping(worker) &&
           listen_for(worker, WAIT_MS, &ignored))
        keep_notice(worker);
    return false;
}

static bool do_job(struct worker *worker, struct error *err) {
    const struct job *job = &worker->job;
    SCOPED(job_result_free) struct job_result result = {0};
    print_event("run %s: leased, with bundle %s", digest_short(&job->run).text,
                digest_short(&job->lease.bundle).text);
    enum job_outcome outcome = attempt_job(worker, &result, err);
    keep_score(worker, outcome, &result.failure, err);
    if (outcome != JOB_ATTESTED)
        give_up(worker, job, worker->interruption[0] ? worker->interruption : err->message);
    worker->has_job = false;
    crew_end_job(worker->posting.crew, outcome == JOB_ATTESTED);
    /* After a setback, a pause keeps the same lease from coming straight back. */
    worker->speak_at_ms = outcome == JOB_ATTESTED ? 0 : clock_monotonic_ms() + HEARTBEAT_MS;
    if (outcome == JOB_ATTESTED && !post_result(worker, &result.attestation, err)) return false;
    if (result.met_other_work) availability_look(&worker->availability, false);
    if (worker->failure.code) *err = worker->failure;
    return outcome != JOB_FAILED && !worker->failure.code && courier_load(&worker->courier, err);
}

/* A GPU that takes no lease does not stay connected, so that no requester counts on it. */
static bool mind_link(struct worker *worker, struct error *err) {
    bool seeks_lease = worker->availability.is_free && crew_has_room(worker->posting.crew);
    if (seeks_lease != worker->seeks_lease && !courier_has_parcel(&worker->courier))
        worker->speak_at_ms = 0;
    worker->seeks_lease = seeks_lease;
    if (seeks_lease || courier_has_parcel(&worker->courier)) {
        worker->hang_up_at_ms = clock_monotonic_ms() + WITHDRAWAL_MS;
        if (!worker->link)
            worker->link = link_open(&worker->membership, is_undisturbed, worker, err);
        return worker->link != NULL;
    }
    if (clock_monotonic_ms() >= worker->hang_up_at_ms) link_close(&worker->link);
    return true;
}

static bool check_failures(const struct worker *worker, struct error *err) {
    uint64_t most = worker->posting.crew->settings->max_failures;
    if (worker->courier.refusals >= most)
        return FAIL(err, ERR_ENVIRONMENT,
                    "Update krerun, or show the operator what is in the refused/ folder.",
                    "the coordinator refused %" PRIu64 " result%s in a row; the last: %s", most,
                    text_plural(most), worker->courier.last_refusal);
    return worker->failures < most ||
           FAIL(err, ERR_ENVIRONMENT,
                "Try the GPU with `krerun-agent doctor` and `krerun-agent check`, then start the "
                "agent again.",
                "%" PRIu64 " job%s in a row failed on this GPU; the last: %s", most,
                text_plural(most), worker->last_failure);
}

static bool leave(struct worker *worker, const char *why) {
    struct error ignored;
    uint64_t end_ms = clock_monotonic_ms() + LAST_DELIVERY_MS;
    worker->seeks_lease = false;
    while (courier_has_parcel(&worker->courier) && worker->link && link_is_up(worker->link) &&
           clock_monotonic_ms() < end_ms && listen_for(worker, WAIT_MS, &ignored))
        continue;
    TEXT_FORMAT(worker->notice.reason, "%s%s", why,
                courier_has_parcel(&worker->courier)
                    ? "; an attestation waits in the outbox for the next run"
                    : "");
    return true;
}

static bool leave_idle(struct worker *worker, struct error *err) {
    if (worker->link && !link_is_up(worker->link)) {
        *err = *link_trouble(worker->link);
        return false;
    }
    if (courier_has_parcel(&worker->courier))
        return FAIL(err, ERR_ENVIRONMENT,
                    "Run the agent again later; it sends what is in its outbox first.",
                    "the coordinator has not logged an attestation");
    return leave(worker, path_format("idle for %" PRIu64 " s",
                                     worker->posting.crew->settings->shift.idle_seconds)
                             .text);
}

static bool serve(struct worker *worker, struct error *err) {
    if (!courier_load(&worker->courier, err)) return false;
    while (!stop_requested()) {
        enum shift_end end = crew_shift_end(worker->posting.crew);
        bool owes_nothing = !courier_has_parcel(&worker->courier);
        if (owes_nothing && !check_failures(worker, err)) return false;
        if (owes_nothing && end == SHIFT_JOBS_DONE) return leave(worker, "its --jobs are done");
        if (end == SHIFT_TIME_UP) return leave(worker, "the time of --exit-after is up");
        if (end == SHIFT_IDLE) return leave_idle(worker, err);
        availability_look_if_due(&worker->availability, false);
        if (!mind_link(worker, err)) return false;
        keep_notice(worker);
        if (!worker->link)
            clock_sleep_ms(WAIT_MS);
        else if (!listen_for(worker, WAIT_MS, err) || (worker->has_job && !do_job(worker, err)))
            return false;
    }
    return leave(worker, "it was told to");
}

static void conclude(struct worker *worker, const struct error *failure) {
    struct gpu_notice *notice = &worker->notice;
    notice->state = GPU_STOPPED;
    worker->failure = failure ? *failure : (struct error){0};
    if (failure) gpu_notice_fail(notice, failure);
    /* The failure of the only worker is the command's, which prints it. */
    if (!failure || !worker->posting.is_alone)
        print_event("%s: %s", gpu_state_names[notice->state], notice->reason);
    announce(worker);
    worker->has_ended = true;
}

static void *work(void *context) {
    struct worker *worker = context;
    const struct device *device = &worker->site.offer.device;
    struct error err = {0};
    if (!worker->posting.is_alone) console_name_thread(worker->name.text);
    print_event("serving %s with %s (driver %s) as key %s", worker->membership.pins.url,
                device->hardware.product, device->driver_version,
                public_key_text(&worker->notice.key).text);
    bool ended_well = serve(worker, &err);
    link_close(&worker->link);
    availability_end(&worker->availability);
    conclude(worker, ended_well ? NULL : &err);
    return NULL;
}

struct worker *worker_open(const struct posting *posting, struct error *err) {
    const struct settings *settings = posting->crew->settings;
    const struct card *card = posting->card;
    struct worker *worker = allocate(1, sizeof *worker);
    worker->posting = *posting;
    if (!membership_open(&worker->membership, settings->state.text, posting->position,
                         posting->pins, err)) {
        worker_close(&worker);
        return NULL;
    }
    TEXT_FORMAT(worker->name.text, "GPU %" PRIu64, card->ordinal);
    worker->courier.membership = &worker->membership;
    worker->availability = availability_make(settings, card);
    worker->site =
        (struct job_site){&worker->membership,
                          &posting->crew->cache,
                          settings->provider,
                          &card->machine,
                          settings->offer,
                          {card->ordinal, settings->time_limit_seconds, posting->pins->network.id,
                           keep_working, report_progress, worker}};
    worker->site.offer.device = card->machine.device;
    worker->site.offer.device.gpu = device_pseudonym(&posting->pins->network.id, card->driver.uuid);
    worker->notice = gpu_notice_of(card);
    worker->notice.key = *key_public(worker->membership.key);
    announce(worker);
    return worker;
}

void worker_start(struct worker *worker) {
    pthread_attr_t attributes;
    struct error failure;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    int result = pthread_create(&worker->thread, &attributes, work, worker);
    pthread_attr_destroy(&attributes);
    worker->has_thread = result == 0;
    if (worker->has_thread) return;
    error_set(&failure, ERR_ENVIRONMENT, "Raise the limit on processes.",
              "cannot start a thread: %s", strerror(result));
    conclude(worker, &failure);
}

bool worker_has_ended(const struct worker *worker) {
    return worker->has_ended;
}

bool worker_ended_well(const struct worker *worker, struct error *err) {
    *err = worker->failure;
    return !err->code || (!worker->posting.is_alone && FAIL_WITHIN(err, "%s", worker->name.text));
}

void worker_close(struct worker **worker) {
    if (!*worker) return;
    if ((*worker)->has_thread) pthread_join((*worker)->thread, NULL);
    courier_free(&(*worker)->courier);
    signed_profile_free(&(*worker)->site.profile);
    membership_free(&(*worker)->membership);
    free(*worker);
    *worker = NULL;
}
