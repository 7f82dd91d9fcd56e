#include "protocol/judgement.h"

const char *const timing_names[] = {"none",         "consistent",     "faster", "slower",
                                    "inconclusive", "not_comparable", NULL};

/* Inputs start cold and must all be read, but the last writes may still be in L2 at the end. */
static uint64_t floor_ns(const struct hardware_class *class, const struct work *work) {
    uint64_t bytes =
        work->bytes_read + work->bytes_written - min_u64(work->bytes_written, class->l2_bytes);
    return bytes / class->memory_gb_per_s;
}

uint64_t judge_claim_floor(const struct evidence *evidence) {
    const struct run_fact *run = &evidence->run;
    const struct hardware_class *class = tables_find_class(&evidence->tables, &run->claim.hardware);
    if (!class) return 0;
    uint64_t floors[MAX_CASES] = {0};
    for (size_t i = 0; i < run->work_count; i++) floors[i] = floor_ns(class, &run->work[i]);
    return statistics_geomean(floors, run->work_count);
}

static const char *why_inconclusive(const struct evidence *evidence,
                                    const struct rerun_fact *rerun) {
    const struct hardware_class *class =
        tables_find_class(&evidence->tables, &rerun->device.hardware);
    for (size_t i = 0; class && i < rerun->median_count; i++)
        if (rerun->medians[i] < floor_ns(class, &evidence->run.work[i]))
            return "a time is below what this GPU's memory allows";
    uint64_t slower = max_u64(rerun->copy_before_ns, rerun->copy_after_ns);
    uint64_t faster = min_u64(rerun->copy_before_ns, rerun->copy_after_ns);
    if ((slower - faster) * 100 > faster * evidence->tables.drift_percent)
        return "the GPU's calibration drifted during the rerun";
    /* Sized by the rerun's own time too, or a far too low claim could hide behind ordinary noise.
     */
    uint64_t scale = max_u64(evidence->run.claim.ns, rerun->time.ns);
    if (rerun->time.high_ns - rerun->time.low_ns >
        band_width_ns(&evidence->tables.native_band, scale))
        return "the samples are too unsteady to place within the band";
    return NULL;
}

struct judgement judge_timing(const struct evidence *evidence, const struct rerun_fact *rerun) {
    const struct claim_facts *claim = &evidence->run.claim;
    if (rerun->correctness != CORRECTNESS_PASSED) return (struct judgement){TIMING_NONE, NULL};
    if (!hardware_same_class(&claim->hardware, &rerun->device.hardware))
        return (struct judgement){TIMING_NOT_COMPARABLE, "it ran on another hardware class"};
    if (!claim->comparable)
        return (struct judgement){TIMING_NOT_COMPARABLE, "the claim was timed by another protocol"};
    const char *doubt = why_inconclusive(evidence, rerun);
    if (doubt) return (struct judgement){TIMING_INCONCLUSIVE, doubt};
    uint64_t width = band_width_ns(&evidence->tables.native_band, claim->ns);
    if (rerun->time.ns > claim->ns + width) return (struct judgement){TIMING_SLOWER, NULL};
    return (struct judgement){
        rerun->time.ns + width < claim->ns ? TIMING_FASTER : TIMING_CONSISTENT, NULL};
}

const char *judge_finding(const struct evidence *evidence, const struct rerun_fact *rerun) {
    if (correctness_blames_kernel(rerun->correctness)) return "could_not_reproduce";
    enum timing timing = judge_timing(evidence, rerun).timing;
    if (timing == TIMING_CONSISTENT || timing == TIMING_FASTER) return "reproduced";
    return timing == TIMING_SLOWER ? "regression_observed" : "environment_note";
}

static uint64_t revoked_at(const struct rerun *rerun) {
    const struct member_fact *runner = &rerun->runner;
    for (size_t i = 0; rerun->fact.answered_at && i < runner->revocation_count; i++)
        if (rerun->fact.answered_at >= runner->revocations[i].from)
            return runner->revocations[i].at;
    return 0;
}

uint64_t judge_discounted_at(const struct rerun *rerun) {
    uint64_t voided = rerun->fact.voided.entry;
    uint64_t revoked = revoked_at(rerun);
    return voided && revoked ? min_u64(voided, revoked) : max_u64(voided, revoked);
}

enum tier judge_tier(const struct rerun *rerun) {
    return rerun->fact.leased_at > rerun->runner.approved_at ? rerun->runner.tier : TIER_COMMUNITY;
}

const char *judge_why_only_annotates(const struct evidence *evidence, const struct rerun *rerun,
                                     struct horizon horizon) {
    const struct rerun_fact *fact = &rerun->fact;
    const struct member_fact *runner = &rerun->runner;
    if (!fact->answered_at || fact->answered_at >= horizon.results ||
        fact->leased_at <= horizon.leases_after)
        return "the lease has no answer";
    if (evidence->run.retracted.entry) return "the run is retracted";
    if (fact->voided.entry && fact->voided.entry < horizon.revocations)
        return "the operator voided it";
    if (revoked_at(rerun) && revoked_at(rerun) < horizon.revocations) return "its key is revoked";
    if (runner->tier == TIER_COMMUNITY) return "it is from a community key";
    if (judge_tier(rerun) == TIER_COMMUNITY) return "it was leased before its key was approved";
    if (fact->device.simulated && !evidence->sandbox) return "its device is simulated";
    if (fact->correctness == CORRECTNESS_NOT_RUN) return "the host could not run it";
    if (!hardware_same_class(&evidence->run.claim.hardware, &fact->device.hardware))
        return "it ran on another hardware class";
    return judge_timing(evidence, fact).why;
}
