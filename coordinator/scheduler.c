#include "coordinator/scheduler.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/console.h"
#include "coordinator/intake.h"
#include "protocol/demand.h"

/* Long enough for an agent to notice a dead connection and make a new one. */
#define ABANDONED_AFTER_MS (UINT64_C(3) * SILENCE_MS)
#define UNADMITTED_BLOB_SECONDS 3600

/* A requested run, as it stands. */
struct opening {
    struct coordinator *coordinator;
    const struct evidence *evidence;
    const struct verdict *verdict;
    struct bundle *bundle; /* read when first needed; stays NULL if its manifest is damaged */
    bool bundle_was_read;
};

struct match {
    struct presence *presence;
    struct demand demand;
    enum tier tier;
};

struct granted {
    struct presence *presence;
    struct statement lease;
    uint64_t entry;
};

static void opening_free(struct opening *opening) {
    bundle_free(&opening->bundle);
}

static const char *why_cannot_load(struct opening *opening, const struct device *device) {
    struct error ignored;
    if (!opening->bundle_was_read)
        opening->bundle = intake_load_bundle(&opening->coordinator->journal,
                                             &opening->evidence->run.claim.bundle, &ignored);
    opening->bundle_was_read = true;
    if (!opening->bundle)
        return "cannot be given the bundle, whose stored manifest is damaged; publish it again";
    for (size_t i = 0; i < opening->bundle->module_count; i++)
        if (!module_choose_image(&opening->bundle->modules[i], device, &ignored))
            return "has a GPU or a driver that cannot load the bundle's code";
    return NULL;
}

static struct match assess(struct opening *opening, struct presence *presence) {
    struct candidate candidate = {.key = presence->peer.agent,
                                  .device = presence->device,
                                  .vouched_only = presence->vouched_only};
    struct digest key = fact_key_of(&candidate.key);
    facts_get(&opening->coordinator->journal.facts, &member_table, &key, &candidate.member);
    struct match match = {presence, demand_for(opening->evidence, opening->verdict, &candidate),
                          candidate.member.tier};
    const char *obstacle =
        match.demand.want == WANT_NOTHING ? NULL : why_cannot_load(opening, &presence->device);
    if (obstacle) match.demand = (struct demand){.want = WANT_NOTHING, .why_not = obstacle};
    return match;
}

/* The controlled owner goes first, since its one result can verify a run or dispute it. */
static struct match best_match(struct opening *opening, enum want want) {
    struct match best = {0};
    size_t cursor = 0;
    for (struct presence *presence;
         (presence = roster_next_online(&opening->coordinator->roster, &cursor));) {
        struct open_lease held;
        if (!presence->is_idle) continue;
        struct match match = assess(opening, presence);
        if (match.demand.want == want && (!best.presence || match.tier > best.tier) &&
            !store_find_open_lease(opening->coordinator->journal.store, &presence->peer.agent,
                                   &held))
            best = match;
    }
    return best;
}

static bool grant(struct coordinator *coordinator, const struct evidence *evidence,
                  const struct match *match, struct buffer *grants, struct error *err) {
    struct journal *journal = &coordinator->journal;
    const struct claim_facts *claim = &evidence->run.claim;
    uint64_t now = clock_unix_seconds();
    struct lease lease = {match->presence->peer.agent,
                          claim->bundle,
                          digest_random(),
                          match->demand.replay_seed,
                          now + coordinator->lease_seconds,
                          evidence->bundle_is_vouched};
    struct draft draft = {.kind = STATEMENT_LEASE,
                          .subject = claim->run,
                          .signed_at = now,
                          .fields = lease_fields,
                          .body = &lease};
    struct granted granted = {.presence = match->presence};
    bool ok = journal_sign_and_append(journal, draft, journal->coordinator_key, &granted.lease,
                                      &granted.entry, err);
    buffer_append(grants, &granted, sizeof granted);
    if (ok)
        store_add_open_lease(journal->store, &(struct open_lease){granted.lease.id, lease.agent,
                                                                  granted.entry, lease.deadline});
    return ok;
}

static bool staff_run(struct coordinator *coordinator, const struct digest *run, enum want want,
                      struct buffer *grants, struct error *err) {
    for (;;) {
        SCOPED(evidence_free) struct evidence evidence = {0};
        if (!evidence_gather(&coordinator->journal.facts, run, &evidence)) return true;
        SCOPED(verdict_free) struct verdict verdict = policy_evaluate(&evidence);
        SCOPED(opening_free)
        struct opening opening = {
            .coordinator = coordinator, .evidence = &evidence, .verdict = &verdict};
        struct match match = best_match(&opening, want);
        if (!match.presence) return true;
        if (!grant(coordinator, &evidence, &match, grants, err)) return false;
    }
}

static bool anyone_is_idle(const struct roster *roster) {
    size_t cursor = 0;
    for (const struct presence *presence; (presence = roster_next_online(roster, &cursor));)
        if (presence->is_idle) return true;
    return false;
}

void scheduler_push(struct coordinator *coordinator, const struct peer *peer,
                    const struct buffer *lease_entry) {
    struct error ignored;
    json_auto_t *envelope = json_parse(lease_entry->data, lease_entry->size, &ignored);
    if (envelope)
        gateway_send(coordinator->gateway, peer,
                     &(struct message){.type = MESSAGE_LEASE, .envelope = envelope});
}

bool scheduler_dispatch(struct coordinator *coordinator, struct error *err) {
    if (!anyone_is_idle(&coordinator->roster)) return true;
    buffer_scoped runs = {0};
    buffer_scoped grants = {0};
    journal_begin(&coordinator->journal, ACCESS_WRITE);
    store_list_queue(coordinator->journal.store, &runs);
    bool ok = true;
    /* Every rerun that can move a level comes before any that can only annotate. */
    for (enum want want = WANT_VOICE; want >= WANT_ANNOTATION; want--)
        FOR_EACH_ITEM (struct digest, run, &runs)
            ok = ok && staff_run(coordinator, run, want, &grants, err);
    ok = journal_end(&coordinator->journal, ok, err);
    FOR_EACH_ITEM (struct granted, granted, &grants) {
        if (ok) {
            granted->presence->is_idle = false;
            TEXT_COPY(granted->presence->progress, "starting");
            print_event("entry %" PRIu64 ": leased run %s to agent %s", granted->entry,
                        digest_short(&granted->lease.subject).text,
                        public_key_short(&granted->presence->peer.agent).text);
            scheduler_push(coordinator, &granted->presence->peer, &granted->lease.entry);
        }
        statement_free(&granted->lease);
    }
    return ok;
}

bool scheduler_close_lease(struct coordinator *coordinator, const struct open_lease *lease,
                           enum closure reason, struct error *err) {
    struct journal *journal = &coordinator->journal;
    struct lease_closed closed = {reason};
    struct draft draft = {.kind = STATEMENT_LEASE_CLOSED,
                          .subject = lease->id,
                          .fields = lease_closed_fields,
                          .body = &closed};
    SCOPED(statement_free) struct statement statement = {0};
    uint64_t entry;
    store_remove_open_lease(journal->store, &lease->id);
    if (!journal_sign_and_append(journal, draft, journal->coordinator_key, &statement, &entry, err))
        return false;
    print_event("the lease at entry %" PRIu64 " is %s", lease->entry, closure_names[reason]);
    coordinator->should_dispatch = true;
    return true;
}

bool scheduler_sweep(struct coordinator *coordinator, struct error *err) {
    struct database *store = coordinator->journal.store;
    uint64_t now = clock_unix_seconds();
    uint64_t now_ms = clock_monotonic_ms();
    buffer_scoped leases = {0};
    journal_begin(&coordinator->journal, ACCESS_WRITE);
    store_drop_expired_requests(store, now);
    store_blob_drop_unadmitted(store, now - UNADMITTED_BLOB_SECONDS);
    store_list_open_leases(store, &leases);
    bool ok = true;
    FOR_EACH_ITEM (struct open_lease, lease, &leases) {
        const struct presence *holder = roster_find(&coordinator->roster, &lease->agent);
        bool is_gone = now_ms - (holder ? holder->heard_at_ms : coordinator->started_at_ms) >
                       ABANDONED_AFTER_MS;
        if (ok && (is_gone || now > lease->deadline))
            ok = scheduler_close_lease(coordinator, lease,
                                       is_gone ? CLOSURE_ABANDONED : CLOSURE_EXPIRED, err);
    }
    if (now_ms > ABANDONED_AFTER_MS)
        roster_forget_offline(&coordinator->roster, now_ms - ABANDONED_AFTER_MS);
    return journal_end(&coordinator->journal, ok, err);
}

static json_t *describe_running(const struct roster *roster, const struct evidence *evidence) {
    json_t *running = json_array();
    FOR_EACH_ITEM (struct rerun, rerun, &evidence->reruns) {
        if (!rerun_is_open(&rerun->fact)) continue;
        const struct presence *holder = roster_find(roster, &rerun->fact.lease.agent);
        const char *progress =
            holder && holder->peer.connection ? holder->progress : "its agent is not connected";
        json_array_append_new(
            running, json_pack("{s:s, s:s, s:s, s:s}", "lease", digest_text(&rerun->fact.id).text,
                               "agent", public_key_text(&rerun->fact.lease.agent).text, "tier",
                               tier_names[judge_tier(rerun)], "progress", progress));
    }
    return running;
}

json_t *scheduler_describe(struct coordinator *coordinator, const struct evidence *evidence,
                           const struct verdict *verdict) {
    SCOPED(opening_free)
    struct opening opening = {.coordinator = coordinator, .evidence = evidence, .verdict = verdict};
    json_t *others = json_object();
    json_int_t online = 0;
    json_int_t matching = 0;
    size_t cursor = 0;
    for (struct presence *presence; (presence = roster_next_online(&coordinator->roster, &cursor));
         online++) {
        const char *why_not = assess(&opening, presence).demand.why_not;
        if (why_not)
            json_object_set_new(
                others, why_not,
                json_integer(json_integer_value(json_object_get(others, why_not)) + 1));
        matching += !why_not;
    }
    struct database *store = coordinator->journal.store;
    const struct digest *run = &evidence->run.claim.run;
    return json_pack("{s:I, s:I, s:I, s:I, s:b, s:o, s:I, s:I, s:o}", "position",
                     (json_int_t)store_queue_position(store, run), "requests",
                     (json_int_t)store_count_requests(store, run, NULL), "expiresAt",
                     (json_int_t)store_queue_expiry(store, run), "requestEntry",
                     (json_int_t)evidence->run.requested_at, "answered",
                     demand_request_answered(evidence), "running",
                     describe_running(&coordinator->roster, evidence), "agentsOnline", online,
                     "agentsMatching", matching, "agentsNotMatching", others);
}
