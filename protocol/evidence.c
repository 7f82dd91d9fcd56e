#include "protocol/evidence.h"

bool evidence_gather(const struct fact_storage *facts, const struct digest *run,
                     struct evidence *evidence) {
    struct network network;
    if (!facts_get(facts, &run_table, run, &evidence->run) ||
        !facts_get(facts, &network_table, NULL, &network) ||
        !facts_get(facts, &tables_table, NULL, &evidence->tables))
        return false;
    evidence->sandbox = network.genesis.sandbox;
    const struct claim_facts *claim = &evidence->run.claim;

    struct member_fact publisher;
    struct digest key = fact_key_of(&claim->publisher);
    facts_get(facts, &member_table, &key, &publisher);
    TEXT_COPY(evidence->publisher_owner, publisher.owner);

    struct admission admission;
    struct digest cases = case_list_digest(&claim->cases);
    evidence->bundle_counts = facts_get(facts, &bundle_table, &claim->bundle, &admission) &&
                              digest_equal(&admission.operation, &claim->operation) &&
                              digest_equal(&admission.cases, &cases);
    evidence->bundle_is_vouched = facts_bundle_is_vouched(facts, &claim->bundle);
    evidence->buffer_bytes = admission.buffer_bytes;

    buffer_scoped leases = {0};
    facts_list(facts, &rerun_table, run, &leases);
    FOR_EACH_ITEM (struct rerun_fact, fact, &leases) {
        struct rerun rerun = {.fact = *fact};
        key = fact_key_of(&fact->lease.agent);
        facts_get(facts, &member_table, &key, &rerun.runner);
        buffer_append(&evidence->reruns, &rerun, sizeof rerun);
    }
    return true;
}

void evidence_free(struct evidence *evidence) {
    buffer_free(&evidence->reruns);
}
