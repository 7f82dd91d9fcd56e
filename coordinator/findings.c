#include "coordinator/findings.h"

#include <inttypes.h>

#define HOUR_SECONDS 3600
#define OUTAGE_PAUSE_SECONDS 60
#define MOST_REJECTIONS 3

static struct digest finding_id(const struct rerun_fact *rerun, bool is_correction) {
    return is_correction ? digest_derive("krerun correction v1", rerun->id.bytes, DIGEST_SIZE)
                         : rerun->id;
}

static void describe_voice(const struct evidence *evidence, const struct voice *voice,
                           struct buffer *body) {
    const struct rerun_fact *fact = &voice->deciding->fact;
    buffer_format(body, "Rerun on a krerun network by the %s owner '%s'. ", tier_names[voice->tier],
                  voice->owner);
    if (voice->stance == STANCE_FAILED)
        buffer_format(body, "The kernel failed: %s. ", fact->failure.message);
    else
        buffer_format(body,
                      "Every launch was checked and right. It took %s against the claimed %s, "
                      "which is %s, by a band of %" PRIu64 "%% plus %s; %s. ",
                      text_duration(fact->time.ns).text, text_duration(evidence->run.claim.ns).text,
                      timing_names[judge_timing(evidence, fact).timing],
                      judge_band(evidence)->percent,
                      text_duration(judge_band(evidence)->plus_ns).text,
                      method_text(evidence->run.imported.method));
    buffer_append_text(
        body, "What ran is device code captured from the run's source, without host gaps. ");
}

static void add(const struct evidence *evidence, const struct rerun_fact *fact, bool is_correction,
                struct buffer *body, const char *public_url, struct buffer *findings) {
    const struct digest *run = &evidence->run.claim.run;
    struct finding_to_send finding = {finding_id(fact, is_correction), *run, fact->answered_at};
    if (is_correction) finding.corrects = finding_id(fact, false);
    buffer_format(body, "The signed result is entry %" PRIu64 " of the log. Reference %s.",
                  fact->answered_at, digest_hex(&finding.id).text);
    char environment[200];
    TEXT_FORMAT(environment, "%s, driver %s", fact->device.hardware.product,
                fact->device.driver_version);
    bool has_time = !is_correction && fact->correctness == CORRECTNESS_PASSED;
    finding.attestation =
        json_pack("{s:s, s:s, s:o, s:o*, s:s}", "type",
                  is_correction ? "environment_note" : judge_finding(evidence, fact), "body",
                  buffer_text(body), "evidenceUrl",
                  json_sprintf("%s" API_PREFIX "/runs/%s", public_url, digest_text(run).text),
                  "observedNs", has_time ? json_integer((json_int_t)fact->time.ns) : NULL,
                  "environmentSummary", environment);
    buffer_append(findings, &finding, sizeof finding);
}

void findings_of_run(const struct evidence *evidence, const char *public_url,
                     struct buffer *findings) {
    if (!run_is_imported(&evidence->run)) return;
    SCOPED(verdict_free) struct verdict verdict = policy_evaluate(evidence);
    FOR_EACH_ITEM (struct voice, voice, &verdict.voices) {
        if (voice->stance == STANCE_PENDING) continue;
        buffer_scoped body = {0};
        describe_voice(evidence, voice, &body);
        add(evidence, &voice->deciding->fact, false, &body, public_url, findings);
    }
    FOR_EACH_ITEM (struct rerun, rerun, &evidence->reruns) {
        const char *why = judge_why_only_annotates(evidence, rerun, WHOLE_LOG);
        if (!why || !rerun->fact.answered_at) continue;
        buffer_scoped body = {0};
        buffer_format(
            &body, "A result that this krerun network filed here no longer counts, as %s. ", why);
        add(evidence, &rerun->fact, true, &body, public_url, findings);
    }
}

void findings_free(struct buffer *findings) {
    FOR_EACH_ITEM (struct finding_to_send, finding, findings) json_decref(finding->attestation);
    buffer_free(findings);
}

struct consequence consequence_of_answer(struct posting before, long status, bool may_have_arrived,
                                         uint64_t retry_after_seconds, uint64_t now) {
    struct posting waiting = {POSTING_WAITING, .rejections = before.rejections};
    uint64_t asked = min_u64(retry_after_seconds, 30 * DAY_SECONDS);
    if (status >= 200 && status <= 299) return (struct consequence){{POSTING_SENT, now}};
    if (status == 404) return (struct consequence){{POSTING_REFUSED}};
    if (status == 429) return (struct consequence){waiting, asked ? asked : HOUR_SECONDS};
    /* The index gives 422 both for a bad attestation and for the day's limit, which other posts of
     * the same user may have reached. Only a third one, on a third day, is taken for the first. */
    if (status == 422 || status == 400) {
        waiting.not_before = now + DAY_SECONDS;
        if (++waiting.rejections >= MOST_REJECTIONS) waiting.state = POSTING_REFUSED;
        return (struct consequence){waiting, max_u64(asked, HOUR_SECONDS)};
    }
    if (status >= 300 && status <= 499) return (struct consequence){waiting, asked};
    bool was_turned_away = !may_have_arrived || (status == 503 && asked);
    return (struct consequence){was_turned_away ? waiting : (struct posting){POSTING_UNSURE, now},
                                asked ? asked : OUTAGE_PAUSE_SECONDS};
}
