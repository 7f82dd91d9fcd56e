/* How to cite a run: its permalink, a BibTeX entry and a badge. */
#include <string.h>

#include "coordinator/board/pages.h"

#define MOST_AUTHORS 8

/* A citation is pasted into TeX, which would run a title's commands. */
static void append_for_tex(struct buffer *out, const char *text) {
    for (; *text; text++) {
        if (strchr("\\{}^~", *text))
            buffer_format(out, "\\symbol{%d}", *text);
        else
            buffer_format(out, strchr("#$%&_", *text) ? "\\%c" : "%c", *text);
    }
}

/* The braces keep BibTeX from taking a handle apart as a person's name. */
static void append_author(struct buffer *out, const char *name) {
    if (!*name) return;
    buffer_append_text(out, out->size ? " and {" : "{");
    append_for_tex(out, name);
    buffer_append_text(out, "}");
}

static void append_authors(struct buffer *out, const json_t *status) {
    const json_t *authors = json_at(status, "manifests.implementation.metadata.authors");
    for (size_t i = 0; i < min_u64(json_array_size(authors), MOST_AUTHORS); i++)
        append_author(out, json_text_at(json_array_get(authors, i), "name"));
    if (out->size && json_array_size(authors) > MOST_AUTHORS)
        buffer_append_text(out, " and others");
    if (!out->size) append_author(out, json_text_at(status, "imported.origin.source.name"));
    if (!out->size) append_author(out, json_text_at(status, "claim.publisherOwner"));
    if (!out->size) buffer_format(out, "{Key %.12s}", json_text_at(status, "claim.publisher"));
}

static void append_note(struct buffer *out, const struct page *page, const json_t *status) {
    buffer_scoped note = {0};
    buffer_format(&note, "%s claimed on %s",
                  json_at(status, "claim.latencyNs") ? time_at(status, "claim.latencyNs").text
                                                     : "No time",
                  json_text_at(status, "claim.hardware.product"));
    if (json_at(status, "workload"))
        buffer_format(&note, " (%s)", json_text_at(status, "workload"));
    buffer_format(&note, ". krerun: %s at size %" PRIu64 " of the %slog %s",
                  level_text(status).text, json_count_at(status, "treeSize"),
                  page->is_sandbox ? "sandbox " : "", page->log_name);
    append_for_tex(out, buffer_text(&note));
}

void draw_citation(const struct page *page, const json_t *status) {
    const char *run = hex_at(status, "run");
    const char *observed = json_text_at(status, "manifests.run.spec.observedAt");
    buffer_scoped title = {0};
    buffer_scoped authors = {0};
    buffer_scoped note = {0};
    append_for_tex(&title, json_text_at(status, "title"));
    append_authors(&authors, status);
    append_note(&note, page, status);
    html(page->out,
         "<h2>Cite it</h2><p>A level can change, so name the size of the log with it. The "
         "permalink is <a class=\"long\" rel=\"bookmark\" href=\"%s/runs/%s\">%s/runs/%s</a>.</p>"
         "<pre tabindex=\"0\">@misc{krerun-%.12s,\n  author = {%s},\n  title = {{%s}},\n",
         page->site, run, page->site, run, run, buffer_text(&authors), buffer_text(&title));
    if (strspn(observed, "0123456789") == 4) html(page->out, "  year = {%.4s},\n", observed);
    html(page->out,
         "  howpublished = {\\url{%s/runs/%s}},\n  note = {%s}\n}</pre>"
         "<p><img src=\"/badges/%s.svg\" alt=\"krerun: %s\" height=\"20\"> for a README:</p>"
         "<pre tabindex=\"0\">[![krerun](%s/badges/%s.svg)](%s/runs/%s)</pre>",
         page->site, run, buffer_text(&note), run, level_text(status).text, page->site, run,
         page->site, run);
}
