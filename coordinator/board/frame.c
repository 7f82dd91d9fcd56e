#include <string.h>

#include "coordinator/board/pages.h"

static const struct {
    const char *path, *name;
} sections[] = {{"/", "Runs"}, {"/queue", "Queue"}, {"/volunteers", "Volunteers"}, {"/log", "Log"}};

void frame_open(const struct page *page, const char *title, const char *section) {
    html(page->out,
         "<!doctype html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">"
         "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">"
         "<title>%s · krerun</title><link rel=\"stylesheet\" href=\"/style.css\">"
         "<link rel=\"icon\" href=\"/icon.svg\"></head>\n"
         "<body><a class=\"skip\" href=\"#content\">Skip to the content</a>"
         "<header><span><b>krerun</b> <span class=\"soft\">%s</span></span><nav "
         "aria-label=\"Sections\">",
         title, page->log_name);
    for (size_t i = 0; i < ARRAY_LEN(sections); i++)
        html(page->out, "<a href=\"%s\" aria-current=\"%s\">%s</a>", sections[i].path,
             text_equal(section, sections[i].path) ? "page" : "false", sections[i].name);
    html(page->out, "</nav></header>\n<main id=\"content\" tabindex=\"-1\">");
    if (page->is_sandbox)
        html(page->out, "<p class=\"notice\"><b>This network is a sandbox.</b> Simulated devices "
                        "count in it, so nothing here is evidence about a GPU.</p>");
}

void frame_close(const struct page *page, const char *twin) {
    html(page->out, "</main>\n<footer><p>An attestation proves who spoke, not that a GPU ran. Only "
                    "keys that the operator approved can move a level.</p><p>");
    if (twin)
        html(page->out,
             "<a href=\"%s\" type=\"application/json\" rel=\"alternate\">This page as JSON</a> · ",
             twin);
    html(page->out, "<a href=\"/api/v1/openapi.json\">OpenAPI</a></p></footer></body></html>\n");
}

/* A keyboard can scroll it, since it takes the focus. */
void table_open(struct buffer *out, enum table_kind kind, const char *label, const char *headings) {
    html(out,
         "<div class=\"scroll %s\" role=\"region\" aria-label=\"%s\" "
         "tabindex=\"0\"><table><thead><tr>",
         kind == TABLE_LIST ? "stacks" : "", label);
    buffer_scoped copy = {0};
    buffer_append_text(&copy, headings);
    for (char *rest = (char *)copy.data, *heading; (heading = strsep(&rest, "|"));) {
        bool is_figure = *heading == '#';
        html(out, "<th scope=\"col\" class=\"%s\">%s</th>", is_figure ? "figure" : "",
             heading + is_figure);
    }
    html(out, "</tr></thead><tbody>\n");
}

void table_close(struct buffer *out) {
    html(out, "</tbody></table></div>\n");
}

struct buffer url_of_page(const char *url, uint64_t page) {
    struct buffer whole = {0};
    buffer_append_text(&whole, url);
    if (page > 1) buffer_format(&whole, "%cpage=%" PRIu64, strchr(url, '?') ? '&' : '?', page);
    return whole;
}

static void draw_page_link(struct buffer *out, const char *url, uint64_t page, const char *text) {
    buffer_scoped whole = url_of_page(url, page);
    html(out, "<a href=\"%s\">%s</a>", buffer_text(&whole), text);
}

void draw_pager(struct buffer *out, const char *url, const json_t *view) {
    uint64_t page = json_count_at(view, "page");
    uint64_t last = max_u64(json_count_at(view, "pages"), 1);
    if (page == 1 && last == 1) return;
    html(out, "<nav class=\"pager\" aria-label=\"Pages\">");
    if (page > 2) draw_page_link(out, url, 1, "First");
    if (page > 1) draw_page_link(out, url, min_u64(page - 1, last), "Previous");
    html(out, "<span class=\"soft\">Page %s of %s</span>", text_grouped(page).text,
         text_grouped(last).text);
    if (page < last) draw_page_link(out, url, page + 1, "Next");
    if (page + 1 < last) draw_page_link(out, url, last, "Last");
    html(out, "</nav>");
}

void draw_level(struct buffer *out, const json_t *status) {
    static const char *const marks[] = {"disputed", "implausible", "retracted"};
    const char *level = json_text_at(status, "level");
    html(out, "<span class=\"tag %s\">%s</span>", level, level);
    for (size_t i = 0; i < ARRAY_LEN(marks); i++)
        if (flag_at(status, marks[i])) html(out, " <span class=\"tag bad\">%s</span>", marks[i]);
    if (flag_at(status, "selfVerified")) html(out, " <span class=\"tag\">self-verified</span>");
}

void draw_entry_link(struct buffer *out, uint64_t index) {
    html(out, "<a href=\"/entries/%" PRIu64 "\">#%" PRIu64 "</a>", index, index);
}

void draw_runner(struct buffer *out, const json_t *holder) {
    const char *tier = json_text_at(holder, "tier");
    if (text_equal(tier, "community"))
        html(out, "<code>%.12s</code>", json_text_at(holder, "agent"));
    else
        html(out, "%s", json_text_at(holder, "owner"));
    html(out, " <span class=\"soft\">%s</span>", tier);
}

struct label bandwidth_text(const json_t *calibration) {
    struct label label = {""};
    uint64_t ns = json_count_at(calibration, "copyNs");
    if (ns)
        TEXT_FORMAT(label.text, "%.40s GB/s",
                    text_grouped(2 * json_count_at(calibration, "copyBytes") / ns).text);
    return label;
}

void draw_problem(const struct page *page, const json_t *problem) {
    frame_open(page, json_text_at(problem, "title"), "");
    html(page->out, "<h1>%s</h1><p class=\"sentence\">", json_text_at(problem, "title"));
    draw_prose(page->out, json_text_at(problem, "detail"));
    html(page->out, ".</p><p>");
    draw_prose(page->out, json_text_at(problem, "remedy"));
    html(page->out, "</p><p><a href=\"/\">All runs</a></p>");
    frame_close(page, NULL);
}
