#include "coordinator/agents.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/console.h"
#include "coordinator/intake.h"
#include "coordinator/scheduler.h"

static enum admittance admit(void *context, const struct public_key *curve_key,
                             struct public_key *agent) {
    struct journal *journal = &((struct coordinator *)context)->journal;
    struct error err;
    journal_begin(journal, ACCESS_READ);
    bool enrolled = store_find_agent(journal->store, curve_key, agent);
    if (!journal_end(journal, true, &err)) return ADMIT_UNSURE;
    return enrolled ? ADMIT : ADMIT_NEVER;
}

static void describe_standing(struct journal *journal, const struct presence *presence,
                              struct message *reply) {
    struct member_fact member;
    struct digest key = fact_key_of(&presence->peer.agent);
    facts_get(&journal->facts, &member_table, &key, &member);
    if (member.revocation_count)
        TEXT_COPY(reply->text, "this key is revoked, and gets no jobs");
    else if (presence->device.simulated && !journal->network.genesis.sandbox)
        TEXT_COPY(reply->text, "a simulated device gets no jobs outside a sandbox");
    else if (member.tier == TIER_COMMUNITY)
        TEXT_COPY(reply->text, "this is a community key, whose results annotate runs");
    else
        TEXT_FORMAT(reply->text, "this is a key of the %s owner '%s'", tier_names[member.tier],
                    member.owner);
}

static void hear_state(struct coordinator *coordinator, struct presence *presence,
                       const struct message *message) {
    struct journal *journal = &coordinator->journal;
    struct message reply = {.type = MESSAGE_STANDING};
    struct open_lease held;
    buffer_scoped lease = {0};
    struct error err;
    presence->device = message->device;
    presence->vouched_only = message->vouched_only;
    journal_begin(journal, ACCESS_READ);
    describe_standing(journal, presence, &reply);
    /* An idle agent that holds a lease never got it, or has restarted. */
    if (message->type == MESSAGE_IDLE &&
        store_find_open_lease(journal->store, &presence->peer.agent, &held))
        store_log_entry(journal->store, held.entry, &lease);
    if (!journal_end(journal, true, &err)) return;

    bool is_idle = message->type == MESSAGE_IDLE && !lease.size;
    if (is_idle && !presence->is_idle) coordinator->should_dispatch = true;
    presence->is_idle = is_idle;
    if (message->type == MESSAGE_BUSY) TEXT_COPY(presence->progress, message->text);
    gateway_send(coordinator->gateway, &presence->peer, &reply);
    if (lease.size) scheduler_push(coordinator, &presence->peer, &lease);
}

static void hear_attestation(struct coordinator *coordinator, const struct peer *peer,
                             json_t *envelope) {
    SCOPED(statement_free) struct statement statement = {0};
    SCOPED(receipt_free) struct receipt receipt = {0};
    struct error err;
    bool logged = statement_open(envelope, &statement, &err) &&
                  (statement.kind == STATEMENT_ATTESTATION ||
                   FAIL(&err, ERR_MALFORMED, NULL, "it is not an attestation")) &&
                  intake_commit(&coordinator->journal, &statement, &receipt, &err);
    json_auto_t *proof = json_string(buffer_text(&receipt.proof));
    struct message reply = {.type = MESSAGE_RECEIPT, .subject = statement.id, .proof = proof};
    if (!logged) {
        reply.type = err.code == ERR_ENVIRONMENT ? MESSAGE_RETRY : MESSAGE_REFUSED;
        TEXT_COPY(reply.text, reply.type == MESSAGE_RETRY ? "its storage failed" : err.message);
        print_event("an attestation of agent %s is not logged: %s",
                    public_key_short(&peer->agent).text, err.message);
    } else if (receipt.is_new) {
        print_event("entry %" PRIu64 ": agent %s attests run %s: %s", receipt.entry,
                    public_key_short(&statement.signer).text, digest_short(&statement.subject).text,
                    json_text_at(statement.body, "measurement.correctness"));
        coordinator->should_dispatch = true;
    }
    gateway_send(coordinator->gateway, peer, &reply);
}

static void hear_release(struct coordinator *coordinator, const struct peer *peer,
                         const struct digest *lease) {
    struct journal *journal = &coordinator->journal;
    struct open_lease held;
    struct error err;
    journal_begin(journal, ACCESS_WRITE);
    bool holds =
        store_find_open_lease(journal->store, &peer->agent, &held) && digest_equal(&held.id, lease);
    if (!journal_end(journal,
                     !holds || scheduler_close_lease(coordinator, &held, CLOSURE_RETURNED, &err),
                     &err))
        print_event("a returned lease stays open: %s", err.message);
}

static void hear(void *context, const struct peer *peer, const struct message *message) {
    struct coordinator *coordinator = context;
    struct presence *presence = roster_hear(&coordinator->roster, peer, clock_monotonic_ms());
    if (message->type == MESSAGE_ATTEST || message->type == MESSAGE_RELEASE)
        presence->is_idle = false;
    if (message->type == MESSAGE_ATTEST) hear_attestation(coordinator, peer, message->envelope);
    if (message->type == MESSAGE_RELEASE) hear_release(coordinator, peer, &message->subject);
    if (peer->connection && (message->type == MESSAGE_IDLE || message->type == MESSAGE_BUSY))
        hear_state(coordinator, presence, message);
}

static void closed(void *context, uint64_t connection) {
    roster_disconnect(&((struct coordinator *)context)->roster, connection);
}

struct gateway_handlers agents_handlers(struct coordinator *coordinator) {
    return (struct gateway_handlers){admit, hear, closed, coordinator};
}
