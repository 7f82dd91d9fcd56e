#include "protocol/pair_status.h"

#include <string.h>

#include "protocol/judgement.h"
#include "protocol/status.h"

/* Anybody can ask for a pair, so not all are shown. */
#define SHOWN_PAIRS 64

static json_t *ratio_json(struct ratio ratio, bool is_second) {
    if (is_second) ratio = ratio_inverted(ratio);
    json_t *object = record_write(ratio_fields, &ratio);
    json_object_set_new(object, "verdict", json_string(ratio_verdict(ratio)));
    return object;
}

/* Where both claims rest on the same few cases, those are what their leaderboard ranks by. */
static bool rank_by_picks(const struct pair_evidence *pair, const struct rerun_fact *fact,
                          struct ratio *ratio) {
    const struct picks *picks = &pair->sides[0].run.picks;
    struct ratio picked[MAX_CASES] = {{0}};
    if (!picks->count || memcmp(picks, &pair->sides[1].run.picks, sizeof *picks) != 0 ||
        !judge_is_of_current_pair(pair, fact))
        return false;
    for (size_t i = 0; i < picks->count; i++) picked[i] = fact->ratios[picks->items[i]];
    *ratio = ratio_over_cases(picked, picks->count);
    return true;
}

static json_t *answer_json(const struct pair_evidence *pair, const struct rerun *rerun,
                           bool is_second) {
    const struct rerun_fact *fact = &rerun->fact;
    const char *doubt = judge_why_pair_is_doubted(pair, rerun);
    json_t *answer = json_pack("{s:b, s:s*, s:b}", "trusted", !doubt, "notTrustedBecause", doubt,
                               "ownRun", judge_owns_a_side(pair, rerun));
    if (fact->correctness != CORRECTNESS_PASSED) {
        const struct digest *failed =
            fact->failed_in == TURN_RIVAL ? &pair->fact.second : &pair->fact.first;
        if (fact->failed_in)
            json_object_set_new(answer, "failedInTurnOf", json_string(digest_text(failed).text));
        return answer;
    }
    json_t *cases = json_array();
    for (size_t i = 0; i < fact->ratio_count; i++)
        json_array_append_new(cases, ratio_json(fact->ratios[i], is_second));
    json_object_set_new(answer, "caseRatios", cases);
    json_object_set_new(answer, "ratio",
                        ratio_json(ratio_over_cases(fact->ratios, fact->ratio_count), is_second));
    struct ratio ranked;
    if (rank_by_picks(pair, fact, &ranked))
        json_object_set_new(answer, "ratioAsRanked", ratio_json(ranked, is_second));
    return answer;
}

static json_t *pair_json(const struct pair_evidence *pair, bool is_second) {
    const struct claim_facts *other = &pair->sides[!is_second].run.claim;
    json_t *reruns = json_array();
    FOR_EACH_ITEM (struct rerun, rerun, &pair->reruns) {
        json_t *object = status_of_lease(rerun);
        if (rerun->fact.answered_at)
            json_object_update_new(object, answer_json(pair, rerun, is_second));
        json_array_append_new(reruns, object);
    }
    return json_pack("{s:s, s:s, s:o}", "against", digest_text(&other->run).text, "title",
                     other->title, "reruns", reruns);
}

json_t *status_of_pair(const struct fact_storage *facts, const struct digest *run,
                       const struct digest *id) {
    SCOPED(pair_evidence_free) struct pair_evidence pair = {0};
    return pair_evidence_gather(facts, id, &pair)
               ? pair_json(&pair, digest_equal(run, &pair.fact.second))
               : NULL;
}

/* The oldest first, so that later tries cannot push an earlier result out of sight. */
json_t *status_of_pairs(const struct fact_storage *facts, const struct digest *run) {
    buffer_scoped ids = {0};
    facts_list(facts, &pair_link_table, run, &ids);
    json_t *pairs = json_array();
    for (size_t leases = 2; leases-- > 0;)
        FOR_EACH_ITEM (struct digest, id, &ids) {
            buffer_scoped first = {0};
            if (json_array_size(pairs) == SHOWN_PAIRS) break;
            facts_list_first(facts, &rerun_table, id, 1, &first);
            if (BUFFER_COUNT(struct rerun_fact, &first) == leases)
                json_array_append_new(pairs, status_of_pair(facts, run, id));
        }
    return json_pack("{s:I, s:o}", "comparisonCount", (json_int_t)BUFFER_COUNT(struct digest, &ids),
                     "comparisons", pairs);
}
