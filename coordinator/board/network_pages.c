/* The volunteers, the queue and the log. */
#include "base/files.h"
#include "coordinator/board/pages.h"

/* Returns whether there were any. */
static bool draw_rows(struct buffer *out, const char *label, const char *headings,
                      const json_t *rows, void (*draw_row)(struct buffer *out, const json_t *row)) {
    if (!json_array_size(rows)) return false;
    table_open(out, TABLE_LIST, label, headings);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        html(out, "<tr>");
        draw_row(out, json_array_get(rows, i));
        html(out, "</tr>\n");
    }
    table_close(out);
    return true;
}

static void close_paged(const struct page *page, const char *path, const json_t *view) {
    buffer_scoped twin =
        url_of_page(path_format("/api/v1%s", path).text, json_count_at(view, "page"));
    draw_pager(page->out, path, view);
    frame_close(page, buffer_text(&twin));
}

static void draw_figure(struct buffer *out, const char *label, uint64_t number) {
    html(out, "<td class=\"figure\" data-label=\"%s\">%s</td>", label, text_grouped(number).text);
}

static void draw_card(struct buffer *out, const json_t *card) {
    html(out, "<td>");
    draw_runner(out, card);
    if (flag_at(card, "revoked"))
        html(out, " <span class=\"tag bad\">revoked from #%" PRIu64 "</span>",
             json_count_at(card, "revokedFrom"));
    if (flag_at(card, "retired")) html(out, " <span class=\"tag soft\">retired</span>");
    html(out, "</td><td>%s <code class=\"soft\">%.6s</code></td>",
         json_text_at(card, "device.hardware.product"), hex_at(card, "device.gpu"));
    draw_figure(out, "verdicts", json_count_at(card, "passes") + json_count_at(card, "failures"));
    draw_figure(out, "found right", json_count_at(card, "passes"));
    draw_figure(out, "found wrong", json_count_at(card, "failures"));
    html(out,
         "<td class=\"figure\">%s</td><td data-label=\"driver\">%s</td><td>%s</td><td><a "
         "href=\"/entries/%" PRIu64 "\">%s</a></td>",
         bandwidth_text(json_at(card, "calibration")).text,
         json_text_at(card, "device.driverVersion"), json_text_at(card, "provider"),
         json_count_at(card, "latestEntry"), text_date(json_count_at(card, "latestLeasedAt")).text);
}

void draw_volunteers(const struct page *page, const json_t *view) {
    frame_open(page, "Volunteers", "/volunteers");
    html(page->out,
         "<h1>Volunteers and their cards</h1><p class=\"soft\">Finding a kernel wrong earns as "
         "much as finding it right. A verdict that the operator voided or revoked is left out, and "
         "a retired key keeps its own. "
         "Each card is as its latest verdict describes it, which is its signer's word.</p>");
    if (!draw_rows(
            page->out, "Cards",
            "Volunteer|GPU|#Verdicts|#Found right|#Found wrong|#Bandwidth|Driver|Provider|Latest",
            json_at(view, "cards"), draw_card))
        html(page->out, "<p>There are no verdicts here.</p>");
    html(page->out,
         "<h2>Lend a GPU</h2><p>It takes Linux and the NVIDIA driver, and no root, toolkit or open "
         "port.</p>"
         "<pre tabindex=\"0\">krerun-agent run %s \\\n  --log-key %s</pre>",
         page->site, page->log_key);
    close_paged(page, "/volunteers", view);
}

static void draw_wanted(struct buffer *out, const json_t *wanted) {
    html(out, "<td class=\"title\">%s</td>", json_text_at(wanted, "hardware"));
    draw_figure(out, "waiting", json_count_at(wanted, "waiting"));
    draw_figure(out, "could change level", json_count_at(wanted, "canMoveLevel"));
    draw_figure(out, "not vouched", json_count_at(wanted, "notVouched"));
    draw_figure(out, "agents with it", json_count_at(wanted, "agentsOnline"));
    draw_figure(out, "approved", json_count_at(wanted, "trustedAgentsOnline"));
}

static void draw_waiting(struct buffer *out, const json_t *row) {
    draw_figure(out, "turn", json_count_at(row, "position"));
    html(out, "<td class=\"title\"><a href=\"/runs/%s\">%s</a>", hex_at(row, "run"),
         json_text_at(row, "title"));
    if (json_at(row, "against"))
        html(out, " against <a href=\"/runs/%s\"><code>%.12s</code></a>", hex_at(row, "against"),
             hex_at(row, "against"));
    html(out, "</td><td>%s</td><td>", json_text_at(row, "hardware"));
    draw_level(out, row);
    html(out, "</td><td class=\"name\" data-label=\"waits for\">%s",
         !flag_at(row, "canRerun")      ? "a bundle that can be run"
         : flag_at(row, "canMoveLevel") ? "an approved owner"
                                        : "any agent");
    if (flag_at(row, "canRerun") && !flag_at(row, "vouched"))
        html(out, "<small>and a vouch, unless the agent accepts it without</small>");
    html(out, "</td>");
    draw_figure(out, "requests", json_count_at(row, "requests"));
}

void draw_queue(const struct page *page, const json_t *view) {
    struct buffer *out = page->out;
    frame_open(page, "Queue", "/queue");
    html(out,
         "<h1>The queue</h1><p class=\"soft\">%s waiting, and %s being rerun now. Requesters take "
         "turns. An agent passes over what it cannot run, which keeps its place. An approved "
         "owner's agent first takes a run whose level it could move.</p>",
         text_grouped(json_count_at(view, "total")).text,
         text_grouped(json_count_at(view, "running")).text);
    html(out, "<h2>Hardware that is wanted</h2>");
    if (!draw_rows(
            out, "Hardware that is wanted",
            "GPU|#Waiting|#Could change level|#Not vouched|#Agents with it|#Of those, approved",
            json_at(view, "wanted"), draw_wanted))
        html(out, "<p>None just now. A card of any kind is still given confirmed runs that its "
                  "kind has not tried.</p>");
    else
        html(out, "<p class=\"soft\">These are the agents online that have the GPU, whether or not "
                  "they would take the runs. By default an agent takes only bundles that a trusted "
                  "key has vouched for. A run's page says how many would take it, and why the "
                  "others would not.</p>");
    if (json_array_size(json_at(view, "waiting"))) html(out, "<h2>Requests</h2>");
    draw_rows(out, "Requests", "#Turn|Run|GPU|Level|Waits for|#Requests", json_at(view, "waiting"),
              draw_waiting);
    close_paged(page, "/queue", view);
}

static void draw_logged(struct buffer *out, const json_t *entry) {
    html(out, "<td>");
    draw_entry_link(out, json_count_at(entry, "entry"));
    html(out, "</td><td>%s</td><td>%s ", json_text_at(entry, "kind"),
         json_text_at(entry, "subjectName"));
    if (text_equal(json_text_at(entry, "subjectName"), "run"))
        html(out, "<a href=\"/runs/%s\"><code>%.12s</code></a>", hex_at(entry, "subject"),
             hex_at(entry, "subject"));
    else
        html(out, "<code>%.12s</code>", hex_at(entry, "subject"));
    html(out, "</td><td><code>%.12s</code> ", json_text_at(entry, "signer"));
    if (json_at(entry, "signerRole"))
        html(out, "<span class=\"soft\">the %s</span></td>", json_text_at(entry, "signerRole"));
    else
        html(out, "%s</td>", json_text_at(entry, "signerOwner"));
}

void draw_log(const struct page *page, const json_t *view) {
    frame_open(page, "Log", "/log");
    html(page->out,
         "<h1>The log</h1><p class=\"soft\">Every level on this site follows from these %s signed "
         "entries. They form a Merkle tree, "
         "so a <a href=\"/log/checkpoint\">checkpoint</a> that you keep can later prove that none "
         "was changed.</p>"
         "<h2>Checkpoint</h2><pre tabindex=\"0\">%s</pre><h2>Audit it</h2>"
         "<pre tabindex=\"0\">krerun audit %s \\\n  --log-key %s</pre><h2>Entries</h2>",
         text_grouped(json_count_at(view, "total")).text, json_text_at(view, "checkpoint"),
         page->site, page->log_key);
    draw_rows(page->out, "Entries", "Entry|Kind|About|Signer", json_at(view, "entries"),
              draw_logged);
    close_paged(page, "/log", view);
}
