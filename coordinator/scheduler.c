#include "coordinator/scheduler.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/console.h"
#include "coordinator/intake.h"
#include "protocol/demand.h"

/* Long enough for an agent to notice a dead connection and make a new one. */
#define ABANDONED_AFTER_MS (UINT64_C(3) * SILENCE_MS)
#define UNADMITTED_BLOB_SECONDS 3600

/* A requested run or pair, as it stands. */
struct opening {
    struct coordinator *coordinator;
    const struct evidence *evidence;  /* of the run, or of each of the pair's two */
    const struct verdict *verdict;    /* NULL for a pair */
    const struct pair_evidence *pair; /* NULL for a run */
    struct bundle
        *bundles[2]; /* read when first needed; one stays NULL if its manifest is damaged */
    bool bundles_were_read;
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
    bundle_free(&opening->bundles[0]);
    bundle_free(&opening->bundles[1]);
}

static const char *why_cannot_load(struct opening *opening, const struct device *device) {
    struct error ignored;
    size_t count = opening->pair ? 2 : 1;
    for (size_t side = 0; side < count && !opening->bundles_were_read; side++)
        opening->bundles[side] = intake_load_bundle(
            &opening->coordinator->journal, &opening->evidence[side].run.claim.bundle, &ignored);
    opening->bundles_were_read = true;
    for (size_t side = 0; side < count; side++) {
        const struct bundle *bundle = opening->bundles[side];
        if (!bundle)
            return "cannot be given the bundle, whose stored manifest is damaged; publish it again";
        for (size_t i = 0; i < bundle->module_count; i++)
            if (!module_choose_image(&bundle->modules[i], device, &ignored))
                return "has a GPU or a driver that cannot load the bundle's code";
    }
    return NULL;
}

static struct match assess(struct opening *opening, struct presence *presence) {
    struct candidate candidate = {.key = presence->peer.agent,
                                  .device = presence->device,
                                  .vouched_only = presence->vouched_only};
    struct digest key = fact_key_of(&candidate.key);
    facts_get(&opening->coordinator->journal.facts, &member_table, &key, &candidate.member);
    struct match match = {presence,
                          opening->pair
                              ? demand_for_pair(opening->pair, &candidate)
                              : demand_for(opening->evidence, opening->verdict, &candidate),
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

static bool grant(const struct opening *opening, const struct match *match, struct buffer *grants,
                  struct error *err) {
    struct coordinator *coordinator = opening->coordinator;
    const struct evidence *evidence = opening->evidence;
    struct journal *journal = &coordinator->journal;
    const struct claim_facts *claim = &evidence->run.claim;
    uint64_t now = clock_unix_seconds();
    struct lease lease = {match->presence->peer.agent,
                          claim->bundle,
                          digest_random(),
                          match->demand.replay_seed,
                          now + coordinator->lease_seconds,
                          evidence->bundle_is_vouched};
    if (opening->pair) {
        lease.against = (struct against){evidence[1].run.claim.run, evidence[1].run.claim.bundle};
        lease.vouched = lease.vouched && evidence[1].bundle_is_vouched;
    }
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

static bool staff(struct coordinator *coordinator, const struct digest *topic, enum want want,
                  struct buffer *grants, struct error *err) {
    const struct fact_storage *facts = &coordinator->journal.facts;
    for (;;) {
        SCOPED(evidence_free) struct evidence evidence = {0};
        SCOPED(pair_evidence_free) struct pair_evidence pair = {0};
        SCOPED(verdict_free) struct verdict verdict = {0};
        SCOPED(opening_free) struct opening opening = {coordinator, &evidence, &verdict};
        if (evidence_gather(facts, topic, &evidence))
            verdict = policy_evaluate(&evidence);
        else if (want == WANT_ANNOTATION && pair_evidence_gather(facts, topic, &pair))
            opening = (struct opening){coordinator, pair.sides, .pair = &pair};
        else
            return true;
        struct match match = best_match(&opening, want);
        if (!match.presence) return true;
        if (!grant(&opening, &match, grants, err)) return false;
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
            ok = ok && staff(coordinator, run, want, &grants, err);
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

static json_t *describe_running(const struct roster *roster, const struct buffer *reruns) {
    json_t *running = json_array();
    FOR_EACH_ITEM (struct rerun, rerun, reruns) {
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

static json_t *describe(struct opening *opening, const struct digest *run,
                        const struct buffer *reruns, uint64_t requested_at) {
    struct coordinator *coordinator = opening->coordinator;
    json_t *others = json_object();
    json_int_t online = 0;
    json_int_t matching = 0;
    size_t cursor = 0;
    for (struct presence *presence; (presence = roster_next_online(&coordinator->roster, &cursor));
         online++) {
        const char *why_not = assess(opening, presence).demand.why_not;
        if (why_not)
            json_object_set_new(
                others, why_not,
                json_integer(json_integer_value(json_object_get(others, why_not)) + 1));
        matching += !why_not;
    }
    struct database *store = coordinator->journal.store;
    return json_pack("{s:I, s:I, s:I, s:I, s:b, s:o, s:I, s:I, s:o}", "position",
                     (json_int_t)store_queue_position(store, run), "requests",
                     (json_int_t)store_count_requests(store, run, NULL), "expiresAt",
                     (json_int_t)store_queue_expiry(store, run), "requestEntry",
                     (json_int_t)requested_at, "answered",
                     demand_request_answered(reruns, requested_at), "running",
                     describe_running(&coordinator->roster, reruns), "agentsOnline", online,
                     "agentsMatching", matching, "agentsNotMatching", others);
}

json_t *scheduler_describe(struct coordinator *coordinator, const struct evidence *evidence,
                           const struct verdict *verdict) {
    SCOPED(opening_free) struct opening opening = {coordinator, evidence, verdict};
    return describe(&opening, &evidence->run.claim.run, &evidence->reruns,
                    evidence->run.requested_at);
}

json_t *scheduler_describe_pair(struct coordinator *coordinator, const struct pair_evidence *pair) {
    SCOPED(opening_free) struct opening opening = {coordinator, pair->sides, .pair = pair};
    return describe(&opening, &pair->fact.id, &pair->reruns, pair->fact.requested_at);
}
