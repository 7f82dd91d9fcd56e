#include "coordinator/findings.h"

#include <inttypes.h>

#define HOUR_SECONDS 3600
#define OUTAGE_PAUSE_SECONDS 60
#define MOST_REJECTIONS 3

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
    if (voice->stance == STANCE_UNCONFIRMED)
        buffer_append_text(body, "The claim may be from a faster card of that name. ");
    buffer_append_text(
        body, "What ran is device code captured from the run's source, without host gaps. ");
}

static json_t *attestation_json(const struct evidence *evidence, const struct rerun *rerun,
                                const struct voice *voice, const char *public_url) {
    const struct rerun_fact *fact = &rerun->fact;
    const char *why = judge_why_only_annotates(evidence, rerun, WHOLE_LOG);
    buffer_scoped body = {0};
    if (voice)
        describe_voice(evidence, voice, &body);
    else
        buffer_format(&body,
                      "A result that this krerun network filed here no longer counts, as %s. ",
                      why ? why : "its owner has other results");
    buffer_format(&body, "The signed result is entry %" PRIu64 " of the log.", fact->answered_at);
    char environment[200];
    TEXT_FORMAT(environment, "%s, driver %s", fact->device.hardware.product,
                fact->device.driver_version);
    bool has_time = voice && fact->correctness == CORRECTNESS_PASSED;
    return json_pack(
        "{s:s, s:s, s:o, s:o*, s:s}", "type",
        voice ? judge_finding(evidence, fact) : "environment_note", "body", buffer_text(&body),
        "evidenceUrl",
        json_sprintf("%s" API_PREFIX "/runs/%s", public_url, digest_text(&fact->run).text),
        "observedNs", has_time ? json_integer((json_int_t)fact->time.ns) : NULL,
        "environmentSummary", environment);
}

void findings_of_run(const struct evidence *evidence, const char *public_url,
                     struct buffer *findings) {
    if (!run_is_imported(&evidence->run) || evidence->run.imported.origin.retracted) return;
    SCOPED(verdict_free) struct verdict verdict = policy_evaluate(evidence);
    FOR_EACH_ITEM (struct rerun, rerun, &evidence->reruns) {
        if (!rerun->fact.answered_at) continue;
        const struct voice *voice = voice_find(&verdict.voices, rerun->runner.owner);
        if (voice && (voice->deciding != rerun || voice->stance == STANCE_PENDING)) voice = NULL;
        struct finding_to_send finding = {rerun->fact.id, rerun->fact.run, rerun->fact.answered_at,
                                          voice != NULL,
                                          attestation_json(evidence, rerun, voice, public_url)};
        buffer_append(findings, &finding, sizeof finding);
    }
}

bool finding_is_news(const struct finding_to_send *finding, uint64_t messages_sent) {
    return finding->stands != (messages_sent % 2 == 1);
}

struct digest finding_message_id(const struct finding_to_send *finding, const struct digest *scope,
                                 uint64_t number) {
    buffer_scoped name = {0};
    buffer_format(&name, "%s %s %" PRIu64, digest_hex(scope).text, digest_hex(&finding->lease).text,
                  number);
    return digest_derive("krerun posting v1", name.data, name.size);
}

json_t *finding_message(const struct finding_to_send *finding, const struct digest *id) {
    json_t *message = json_copy(finding->attestation);
    json_object_set_new(
        message, "body",
        json_sprintf("%s Reference %s.", json_text_at(message, "body"), digest_hex(id).text));
    return message;
}

void findings_free(struct buffer *findings) {
    FOR_EACH_ITEM (struct finding_to_send, finding, findings) json_decref(finding->attestation);
    buffer_free(findings);
}

struct consequence consequence_of_answer(struct posting before, long status, bool may_have_arrived,
                                         uint64_t retry_after_seconds, uint64_t now) {
    struct posting waiting = {POSTING_WAITING, .rejections = before.rejections};
    uint64_t asked = min_u64(retry_after_seconds, 30 * DAY_SECONDS);
    if (status == 201) return (struct consequence){{POSTING_SENT, now}};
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
