#include "coordinator/cards.h"

#include "protocol/judgement.h"

static void credit(struct database *store, const struct fact_storage *facts,
                   const struct rerun_fact *fact) {
    struct card card = {fact->lease.agent, fact->device.gpu,
                        fact->correctness == CORRECTNESS_PASSED,
                        correctness_blames_kernel(fact->correctness), fact->answered_at};
    if (!card.passes && !card.failures) return;
    struct rerun rerun = {*fact};
    struct digest key = fact_key_of(&card.agent);
    facts_get(facts, &member_table, &key, &rerun.runner);
    if (!judge_discounted_at(&rerun)) store_credit_card(store, &card);
}

static bool is_among(const struct buffer *agents, const struct public_key *key) {
    FOR_EACH_ITEM (struct public_key, agent, agents)
        if (public_key_equal(agent, key)) return true;
    return false;
}

/* `agents` holds struct public_key, or is NULL for all. */
static void credit_from_log(struct database *store, const struct fact_storage *facts,
                            const struct buffer *agents) {
    buffer_scoped topics = {0};
    buffer_scoped pairs = {0};
    facts_list(facts, &run_id_table, NULL, &topics);
    facts_list(facts, &pair_table, NULL, &pairs);
    FOR_EACH_ITEM (struct pair_fact, pair, &pairs)
        buffer_append(&topics, &pair->id, sizeof pair->id);
    FOR_EACH_ITEM (struct digest, topic, &topics) {
        buffer_scoped reruns = {0};
        facts_list(facts, &rerun_table, topic, &reruns);
        FOR_EACH_ITEM (struct rerun_fact, rerun, &reruns)
            if (!agents || is_among(agents, &rerun->lease.agent)) credit(store, facts, rerun);
    }
}

static void list_revoked(const struct fact_storage *facts, const struct statement *statement,
                         struct buffer *agents) {
    struct revocation revocation;
    struct error ignored;
    if (!statement_read(statement, STATEMENT_REVOCATION, revocation_fields, &revocation, &ignored))
        return;
    if (!revocation.owner[0]) {
        buffer_append(agents, &revocation.key, sizeof revocation.key);
        return;
    }
    buffer_scoped members = {0};
    struct digest owner = digest_of_text(revocation.owner);
    facts_list(facts, &member_table, &owner, &members);
    FOR_EACH_ITEM (struct member_fact, member, &members)
        buffer_append(agents, &member->key, sizeof member->key);
}

void cards_note(struct database *store, const struct fact_storage *facts,
                const struct statement *statement) {
    buffer_scoped agents = {0};
    struct rerun_fact rerun;
    if (statement->kind == STATEMENT_ATTESTATION) {
        struct digest lease = statement_digest_at(statement, "lease");
        facts_get(facts, &rerun_table, &lease, &rerun);
        credit(store, facts, &rerun);
    } else if (statement->kind == STATEMENT_VOID) {
        facts_get(facts, &rerun_table, &statement->subject, &rerun);
        buffer_append(&agents, &rerun.lease.agent, sizeof rerun.lease.agent);
    } else if (statement->kind == STATEMENT_REVOCATION) {
        list_revoked(facts, statement, &agents);
    }
    /* Counted anew, since a card's latest verdict may be among those that no longer stand. */
    FOR_EACH_ITEM (struct public_key, agent, &agents) store_erase_cards_of(store, agent);
    if (agents.size) credit_from_log(store, facts, &agents);
}

void cards_recount(struct database *store, const struct fact_storage *facts) {
    store_erase_cards(store);
    credit_from_log(store, facts, NULL);
}
