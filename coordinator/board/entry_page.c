/* One entry of the log. An attestation, or a receipt of a check, is shown with all that it
 * measured. */
#include <stdlib.h>

#include "base/files.h"
#include "coordinator/board/pages.h"
#include "protocol/measurement.h"

static void draw_signer(struct buffer *out, const json_t *view) {
    const json_t *statement = json_at(view, "statement");
    const char *subject = json_text_at(statement, "subjectName");
    html(out, "<dt class=\"sentence\">%s</dt><dd>", subject);
    if (text_equal(subject, "run"))
        html(out, "<a class=\"long\" href=\"/runs/%s\">%s</a>", hex_at(statement, "subject"),
             json_at(view, "title") ? json_text_at(view, "title")
                                    : json_text_at(statement, "subject"));
    else
        html(out, "<code class=\"long\">%s</code>", json_text_at(statement, "subject"));
    if (json_at(view, "against"))
        html(out, "</dd><dt>Against</dt><dd><a class=\"long\" href=\"/runs/%s\">%s</a>",
             hex_at(view, "against"), json_text_at(view, "againstTitle"));
    html(out, "</dd><dt>Signer</dt><dd>");
    if (json_at(view, "rerun"))
        draw_runner(out, json_at(view, "rerun"));
    else if (json_at(statement, "signerRole"))
        html(out, "the %s", json_text_at(statement, "signerRole"));
    else
        html(out, "%s",
             json_at(statement, "signerOwner") ? json_text_at(statement, "signerOwner")
                                               : "a community key");
    html(out,
         "<small><code class=\"long\">%s</code></small></dd><dt>Signed</dt><dd>%s, by the signer's "
         "clock</dd>",
         json_text_at(statement, "signer"), text_date(json_count_at(statement, "signedAt")).text);
}

static void draw_weight(struct buffer *out, const json_t *rerun) {
    const char *why_not = json_text_at(rerun, json_at(rerun, "trusted") ? "notTrustedBecause"
                                                                        : "onlyAnnotatesBecause");
    html(out, "<dt>Lease</dt><dd>");
    draw_entry_link(out, json_count_at(rerun, "leaseEntry"));
    html(out, "</dd><dt>Weight</dt><dd>%s%s</dd>",
         *why_not                   ? "it only annotates, as "
         : flag_at(rerun, "counts") ? "it counts towards the level"
                                    : "a trusted comparison",
         why_not);
    if (json_at(rerun, "ratio"))
        html(out, "<dt>Ratio</dt><dd>%s<small>the run's time over the other's</small></dd>",
             ratio_at(json_at(rerun, "ratio")).text);
    if (json_at(rerun, "latencyNs"))
        html(out, "<dt>Time</dt><dd><b>%s</b>, %s<small>%s</small></dd>",
             time_at(rerun, "latencyNs").text, name_in_words(json_text_at(rerun, "timing")).text,
             json_text_at(rerun, "timingReason"));
}

static void draw_verdict(struct buffer *out, const struct measurement *measurement) {
    html(out,
         "<dt>Verdict</dt><dd><b class=\"%s\">%s</b><small>%s</small></dd><dt>Seed</dt><dd><code "
         "class=\"long\">%s</code></dd>",
         correctness_blames_kernel(measurement->correctness) ? "bad" : "",
         name_in_words(correctness_names[measurement->correctness]).text,
         measurement->failure.message, digest_hex(&measurement->seed).text);
}

static void draw_device(struct buffer *out, const json_t *view,
                        const struct measurement *measurement) {
    const struct device *device = &measurement->device;
    html(out,
         "<section><h2>The device</h2><dl><dt>GPU</dt><dd>%s%s%s<small>%" PRIu64
         " SMs, %s, L2 %s, compute capability %" PRIu64 ".%" PRIu64 "</small></dd>"
         "<dt>Driver</dt><dd>%s, CUDA %" PRIu64 ".%" PRIu64
         "</dd><dt>Pseudonym</dt><dd><code>%.12s</code></dd><dt>Harness</dt><dd>%s</"
         "dd><dt>Confined by</dt><dd>",
         device->hardware.product, device->hardware.mig ? ", a MIG slice" : "",
         device->simulated ? ", simulated" : "", device->hardware.sm_count,
         text_bytes(device->hardware.memory_bytes).text, text_bytes(device->l2_bytes).text,
         device->compute_capability / 10, device->compute_capability % 10, device->driver_version,
         device->cuda_version / 1000, device->cuda_version % 1000 / 10,
         digest_hex(&device->gpu).text, measurement->harness);
    for (size_t i = 0; i < measurement->isolation_count; i++)
        html(out, "%s%s", i ? ", " : "", measurement->isolation[i]);
    html(out, "%s</dd>", measurement->isolation_count ? "" : "nothing");
    if (json_at(view, "statement.body.provider"))
        html(out, "<dt>Provider</dt><dd>%s, by the signer's word</dd>",
             json_text_at(view, "statement.body.provider"));
    if (json_at(view, "rerun.profile")) {
        size_t i;
        json_t *departure;
        html(out, "<dt>Profile</dt><dd>");
        draw_entry_link(out, json_count_at(view, "rerun.profile.entry"));
        json_array_foreach (json_at(view, "rerun.profile.departures"), i, departure)
            html(out, "<small>%s</small>", json_text_at(departure, "text"));
        html(out, "</dd>");
    }
    html(out, "</dl></section>");
}

static void draw_calibration(struct buffer *out, const char *when, const json_t *calibration) {
    if (!calibration) return;
    html(out,
         "<tr><th scope=\"row\">%s</th><td class=\"figure\">%s</td><td class=\"figure\">%s</td>"
         "<td class=\"figure\">%s</td><td class=\"figure\">%.1f%%</td></tr>",
         when, bandwidth_text(calibration).text, time_at(calibration, "emptyLaunchNs").text,
         time_at(calibration, "timerNs").text, (double)json_count_at(calibration, "busyPpm") / 1e4);
}

static void draw_results(struct buffer *out, const json_t *signed_json,
                         const struct measurement *measurement) {
    if (measurement->case_count)
        html(out,
             "<h2>Samples, in the order taken</h2><p class=\"soft\">The line is the median, and "
             "the band its 95%% interval.%s</p><div class=\"plots\">",
             measurement_has_rival(measurement) ? " Rings are the other bundle's samples." : "");
    for (size_t i = 0; i < measurement->case_count; i++) plot_samples(out, &measurement->cases[i]);
    if (measurement->case_count) html(out, "</div>");
    if (!json_at(signed_json, "calibrationBefore")) return;
    html(out, "<h2>Calibration</h2>");
    table_open(out, TABLE_GRID, "Calibration", "When|#Copy|#Empty launch|#Timer|#Other work");
    draw_calibration(out, "before", json_at(signed_json, "calibrationBefore"));
    draw_calibration(out, "after", json_at(signed_json, "calibrationAfter"));
    table_close(out);
}

static void draw_proof(const struct page *page, const json_t *view, uint64_t index) {
    html(page->out,
         "<h2>Check it</h2><p>Download <a href=\"/api/v1/envelopes/%" PRIu64
         "\">the signed envelope</a> and "
         "<a href=\"/api/v1/proofs/%" PRIu64
         "\">the proof that the log holds it</a>. Then, offline:</p>"
         "<pre tabindex=\"0\">krerun verify entry-%" PRIu64 ".json --proof entry-%" PRIu64
         ".tlog-proof \\\n  --log-key %s</pre>"
         "<details><summary>The proof</summary><pre tabindex=\"0\">%s</pre></details>",
         index, index, index, index, page->log_key, json_text_at(view, "proof"));
}

static void release(struct measurement **measurement) {
    free(*measurement);
}

void draw_entry(const struct page *page, const json_t *view) {
    struct buffer *out = page->out;
    struct error ignored;
    uint64_t index = json_count_at(view, "statement.entry");
    json_t *measured = json_at(view, "statement.body.measurement");
    SCOPED(release) struct measurement *measurement = allocate(1, sizeof *measurement);
    bool is_measured = measured && record_read(measured, measurement_fields, measurement, &ignored);
    struct path title =
        path_format("Entry %" PRIu64 ": %s", index, json_text_at(view, "statement.kind"));
    frame_open(page, title.text, "");
    html(out, "<h1>%s</h1><div class=\"%s\"><section><h2>The statement</h2><dl>", title.text,
         is_measured ? "halves" : "");
    draw_signer(out, view);
    if (is_measured) draw_verdict(out, measurement);
    if (json_at(view, "rerun")) draw_weight(out, json_at(view, "rerun"));
    html(out, "</dl></section>");
    if (is_measured) draw_device(out, view, measurement);
    html(out, "</div>");
    if (json_at(view, "content"))
        html(out, "<blockquote><p dir=\"auto\">%s</p></blockquote>",
             json_text_at(view, "content.text"));
    if (json_at(view, "takenDown")) {
        html(out, "<p class=\"notice\">The operator took its text down in ");
        draw_entry_link(out, json_count_at(view, "takenDown.entry"));
        html(out, ": %s</p>", json_text_at(view, "takenDown.reason"));
    }
    if (is_measured) draw_results(out, measured, measurement);
    draw_proof(page, view, index);
    html(out, "<details%s><summary>What was signed</summary>", is_measured ? "" : " open");
    html_json(out, json_at(view, "statement.body"));
    html(out, "</details>");
    frame_close(page, path_format("/api/v1/entries/%" PRIu64 "?detail=full", index).text);
}
