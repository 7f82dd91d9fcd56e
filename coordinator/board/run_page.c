/* One run: its claim, its level, and the evidence. */
#include "base/files.h"
#include "coordinator/board/pages.h"

static void draw_sentences(struct buffer *out, const char *heading, const json_t *sentences) {
    if (!json_array_size(sentences)) return;
    html(out, "<h3>%s</h3><ul>", heading);
    for (size_t i = 0; i < json_array_size(sentences); i++) {
        html(out, "<li>");
        draw_prose(out, json_string_value(json_array_get(sentences, i)));
        html(out, "</li>");
    }
    html(out, "</ul>");
}

static void draw_origin(struct buffer *out, const json_t *imported) {
    const json_t *source = json_at(imported, "origin.source");
    html(out, "<dt>Source</dt><dd>");
    html_outside_link(
        out, json_text_at(source, "url"),
        json_text_at(source, json_at(source, "attribution") ? "attribution" : "name"));
    if (json_at(source, "license")) html(out, " (%s)", json_text_at(source, "license"));
    html(out, ", through KernelIndex%s",
         flag_at(imported, "origin.retracted") ? ", which has retracted it" : "");
    if (json_at(source, "terms")) html(out, "<small>%s</small>", json_text_at(source, "terms"));
    html(out, "</dd>");
    if (json_at(imported, "origin.id")) {
        html(out, "<dt>In the index</dt><dd><code class=\"long\">%s</code>",
             json_text_at(imported, "origin.id"));
        if (json_at(imported, "origin.level"))
            html(out, "<small>KernelIndex's own level for it is %s</small>",
                 json_text_at(imported, "origin.level"));
        html(out, "</dd>");
    }
    size_t i;
    json_t *binding;
    json_array_foreach (json_at(imported, "bindings"), i, binding) {
        html(out, "<dt>Bound to</dt><dd>bundle <code>%.12s</code>, %s ", hex_at(binding, "bundle"),
             flag_at(binding, "endorsed") ? "endorsed" : "not endorsed");
        draw_entry_link(out, json_count_at(binding, "entry"));
        html(out, "</dd>");
    }
}

static void draw_publisher(struct buffer *out, const json_t *claim) {
    html(out,
         "<dt>Publisher</dt><dd>%s <code>%.12s</code></dd><dt>Bundle</dt><dd>"
         "<a href=\"/log/bundles/%s.json\"><code>%.12s</code></a></dd>",
         json_text_at(claim, "publisherOwner"), json_text_at(claim, "publisher"),
         hex_at(claim, "bundle"), hex_at(claim, "bundle"));
}

static void draw_claim(struct buffer *out, const json_t *status) {
    const json_t *claim = json_at(status, "claim");
    const char *observed = json_text_at(status, "manifests.run.spec.observedAt");
    html(out, "<section><h2>The claim</h2><dl><dt>Time</dt><dd><b>%s</b>",
         json_at(claim, "latencyNs") ? time_at(claim, "latencyNs").text : "none");
    if (json_at(claim, "method")) html(out, "<small>%s</small>", json_text_at(claim, "method"));
    html(out, "</dd><dt>Band</dt><dd>");
    if (flag_at(status, "canCompare"))
        html(out, "%s to %s<small>a level does not settle a rank within it</small>",
             time_at(claim, "band.lowNs").text, time_at(claim, "band.highNs").text);
    else
        html(out, "none, as %s", json_text_at(status, "cannotCompareBecause"));
    html(out, "</dd><dt>GPU</dt><dd>%s</dd><dt>Operation</dt><dd>%s",
         json_text_at(claim, "hardware.product"),
         *json_text_at(claim, "operation") ? json_text_at(claim, "operation") : "not named");
    html(out, "</dd>");
    if (json_at(status, "workload"))
        html(out, "<dt>Workload</dt><dd>%s</dd>", json_text_at(status, "workload"));
    if (*observed) html(out, "<dt>Measured</dt><dd>%.10s, by the claim's word</dd>", observed);
    if (json_at(claim, "floorSharePpm"))
        html(out, "<dt>Floor</dt><dd>%s<small>from the table's figures for %s</small></dd>",
             floor_text(claim).text, json_text_at(claim, "floorClass"));
    if (json_at(status, "imported"))
        draw_origin(out, json_at(status, "imported"));
    else
        draw_publisher(out, claim);
    if (flag_at(status, "canRerun"))
        html(out, flag_at(claim, "vouched")
                      ? "<dt>Vouched</dt><dd>yes, by a trusted key</dd>"
                      : "<dt>Vouched</dt><dd>no<small>by default an agent takes only bundles that "
                        "the operator or an approved key has vouched for</small></dd>");
    html(out, "<dt>In the log</dt><dd>");
    if (json_at(claim, "entry"))
        draw_entry_link(out, json_count_at(claim, "entry"));
    else
        html(out, "not until somebody requests, binds or annotates it");
    if (json_at(status, "receipt")) {
        html(out, ", with its receipt in ");
        draw_entry_link(out, json_count_at(status, "receipt.entry"));
    }
    html(out, "</dd></dl></section>\n");
}

/* A request of an imported run may come before its bundle, and then waits for one. */
static void draw_request(struct buffer *out, const json_t *status) {
    uint64_t position = json_count_at(status, "queue.position");
    bool awaits_bundle = !flag_at(status, "canRerun") && flag_at(status, "imported.canBind");
    html(out, "<h3 id=\"queue\">Queue</h3>");
    if (flag_at(status, "canRerun")) {
        buffer_scoped line = {0};
        describe_queue(json_at(status, "queue"), &line);
        html(out, "<p class=\"sentence\">%s.</p>", buffer_text(&line));
    } else {
        html(out, "<p>It cannot be rerun, as %s.", json_text_at(status, "cannotRerunBecause"));
        if (position)
            html(out, " It is number %" PRIu64 " in the queue, and waits for a bundle.", position);
        else if (awaits_bundle)
            html(out, " A request would wait for one.");
        html(out, "</p>");
    }
    if ((flag_at(status, "canRerun") || awaits_bundle) && !position)
        html(out,
             "<form method=\"post\" action=\"/runs/%s\"><button>Request a rerun</button></form>",
             hex_at(status, "run"));
}

/* Such as "passed, consistent", "faulted, device fault" or just "wrong output". */
static struct label outcome_text(const json_t *rerun) {
    const char *correctness = json_text_at(rerun, "correctness");
    const char *detail =
        json_text_at(rerun, json_at(rerun, "failure") ? "failure.reason" : "timing");
    return name_in_words(text_starts_with(detail, correctness)
                             ? detail
                             : path_format("%s, %s", correctness, detail).text);
}

static void draw_verdict(struct buffer *out, const json_t *rerun, uint64_t claimed_ns) {
    bool has_passed = json_at(rerun, "latencyNs");
    html(out, "<td>%s</td><td class=\"figure\">", json_text_at(rerun, "device.hardware.product"));
    if (has_passed) html(out, "%s", time_at(rerun, "latencyNs").text);
    html(out, "</td><td class=\"figure\">");
    if (rerun_is_comparable(rerun) && claimed_ns)
        html(out, "%+.1f%%",
             100 * ((double)json_count_at(rerun, "latencyNs") / (double)claimed_ns - 1));
    html(out, "</td><td class=\"title\"><span class=\"%s\">%s</span>",
         text_equal(json_text_at(rerun, "type"), "could_not_reproduce") ? "bad" : "",
         outcome_text(rerun).text);
    if (!has_passed) html(out, "<small>%s</small>", json_text_at(rerun, "failure.message"));
    if (json_at(rerun, "timingReason") &&
        !json_equal(json_at(rerun, "timingReason"), json_at(rerun, "onlyAnnotatesBecause")))
        html(out, "<small>%s</small>", json_text_at(rerun, "timingReason"));
    if (!flag_at(rerun, "counts"))
        html(out, "<small>only annotates, as %s</small>",
             json_text_at(rerun, "onlyAnnotatesBecause"));
    if (json_at(rerun, "prediction"))
        html(out, "<small>on %s, expect %s to %s</small>",
             json_text_at(rerun, "prediction.product"), time_at(rerun, "prediction.lowNs").text,
             time_at(rerun, "prediction.highNs").text);
    html(out, "</td>");
}

static void draw_reruns(struct buffer *out, const json_t *status) {
    size_t i;
    json_t *rerun;
    html(out, "<h2>Reruns</h2>");
    if (!json_array_size(json_at(status, "reruns"))) {
        html(out, "<p class=\"soft\">Nobody has rerun it.</p>");
        return;
    }
    plot_reruns(out, status);
    table_open(out, TABLE_LIST, "Reruns", "Entry|By|GPU|#Time|#From claim|Result");
    json_array_foreach (json_at(status, "reruns"), i, rerun) {
        html(out, "<tr><td>");
        draw_entry_link(out,
                        json_count_at(rerun, json_at(rerun, "entry") ? "entry" : "leaseEntry"));
        html(out, "</td><td>");
        draw_runner(out, rerun);
        html(out, "</td>");
        if (json_at(rerun, "entry"))
            draw_verdict(out, rerun, json_count_at(status, "claim.latencyNs"));
        else
            html(out, "<td colspan=\"4\" class=\"soft\">the lease is %s</td>",
                 json_text_at(rerun, "state"));
        html(out, "</tr>\n");
    }
    table_close(out);
}

static void draw_comparisons(struct buffer *out, const json_t *status) {
    size_t i;
    json_t *comparison;
    json_array_foreach (json_at(status, "comparisons"), i, comparison) {
        if (!i)
            html(out, "<h2>Comparisons</h2><p class=\"soft\">A ratio is this run's time over the "
                      "other's, with its 95%% interval on one GPU.</p>");
        html(out, "<h3>Against <a href=\"/runs/%s\">%s</a></h3><ul>", hex_at(comparison, "against"),
             json_text_at(comparison, "title"));
        const json_t *reruns = json_at(comparison, "reruns");
        for (size_t j = 0; j < json_array_size(reruns); j++) {
            const json_t *rerun = json_array_get(reruns, j);
            buffer_scoped line = {0};
            describe_rerun(rerun, status, &line);
            html(out, "<li class=\"sentence\">");
            draw_prose(out, buffer_text(&line));
            html(out, " ");
            if (json_at(rerun, "entry")) draw_entry_link(out, json_count_at(rerun, "entry"));
            html(out, "</li>");
        }
        if (!json_array_size(reruns)) html(out, "<li>Nobody has compared them yet.</li>");
        html(out, "</ul>");
    }
}

static void draw_notes(struct buffer *out, const json_t *status) {
    const json_t *notes = json_at(status, "notes");
    if (!json_array_size(notes)) return;
    html(out, "<h2>Notes</h2><p class=\"soft\">Anyone can write one, and nobody checks it.");
    if (json_count_at(status, "noteCount") > json_array_size(notes))
        html(out, " These are the latest %zu of %" PRIu64 ".", json_array_size(notes),
             json_count_at(status, "noteCount"));
    html(out, "</p>");
    size_t i;
    json_t *note;
    json_array_foreach (notes, i, note) {
        html(out, "<blockquote><small>");
        draw_entry_link(out, json_count_at(note, "entry"));
        html(out, " %s, by key <code>%.12s</code></small>",
             name_in_words(json_text_at(note, "type")).text, json_text_at(note, "signer"));
        if (json_at(note, "takenDown"))
            html(out, "<p class=\"soft\">The operator took its text down: %s</p>",
                 json_text_at(note, "takenDown.reason"));
        else
            html(out, "<p dir=\"auto\">%s</p>", json_text_at(note, "content.text"));
        html(out, "</blockquote>");
    }
}

static void draw_audit(const struct page *page, const json_t *status) {
    if (!json_at(status, "claim.entry")) return;
    html(
        page->out,
        "<h2>Audit it</h2><p>This checks every signature and derives the level again, with no GPU. "
        "Compare the key with the one that the operator publishes.</p>"
        "<pre tabindex=\"0\">krerun audit %s \\\n  --log-key %s \\\n  --run %s</pre>",
        page->site, page->log_key, hex_at(status, "run"));
}

void draw_run(const struct page *page, const json_t *status) {
    struct buffer *out = page->out;
    frame_open(page, json_text_at(status, "title"), "");
    html(out,
         "<h1>%s</h1><p class=\"soft\"><code class=\"long\">%s</code></p><div class=\"halves\">",
         json_text_at(status, "title"), json_text_at(status, "run"));
    draw_claim(out, status);
    html(out, "<section><h2>Its level: ");
    draw_level(out, status);
    html(out, "</h2>");
    draw_sentences(out, "Why", json_at(status, "reasons"));
    draw_sentences(out, "What is missing", json_at(status, "missing"));
    draw_request(out, status);
    html(out, "</section></div>\n");
    draw_reruns(out, status);
    draw_cases(out, status);
    draw_comparisons(out, status);
    draw_notes(out, status);
    draw_audit(page, status);
    draw_citation(page, status);
    html(out, "<h2>Manifests</h2>");
    const char *name;
    json_t *manifest;
    json_object_foreach (json_at(status, "manifests"), name, manifest) {
        html(out, "<details><summary>%s</summary>", name);
        html_json(out, manifest);
        html(out, "</details>");
    }
    frame_close(page, path_format("/api/v1/runs/%s?detail=full", hex_at(status, "run")).text);
}
