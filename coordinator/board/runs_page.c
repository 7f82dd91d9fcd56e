/* The list of runs, with its search. */
#include "coordinator/board/pages.h"
#include "protocol/policy.h"

static void draw_option(struct buffer *out, const char *name, const char *label, const char *chosen,
                        const json_t *runs) {
    html(out, "<option value=\"%s\"%s>%s", name, text_equal(name, chosen) ? " selected" : "",
         label);
    if (runs) html(out, " (%s)", text_grouped((uint64_t)json_number_value(runs)).text);
    html(out, "</option>");
}

static void open_select(struct buffer *out, const char *label, const char *name) {
    html(out,
         "<div><label for=\"%s\">%s</label><select id=\"%s\" name=\"%s\"><option "
         "value=\"\">any</option>",
         name, label, name, name);
}

static void draw_facet(struct buffer *out, const json_t *view, const char *label,
                       const char *name) {
    const char *chosen = json_text_at(json_at(view, "query"), name);
    bool is_listed = !*chosen;
    size_t i;
    json_t *choice;
    open_select(out, label, name);
    json_array_foreach (json_at(json_at(view, "choices"), name), i, choice) {
        draw_option(out, json_text_at(choice, "name"),
                    json_text_at(choice, json_at(choice, "label") ? "label" : "name"), chosen,
                    json_at(choice, "runs"));
        is_listed |= text_equal(json_text_at(choice, "name"), chosen);
    }
    if (!is_listed) draw_option(out, chosen, chosen, chosen, NULL);
    html(out, "</select></div>");
}

static void draw_search(struct buffer *out, const json_t *view) {
    const char *level = json_text_at(view, "query.level");
    html(out,
         "<form class=\"search\" role=\"search\" action=\"/\"><div class=\"words\"><label "
         "for=\"q\">Words, a digest or an id</label>"
         "<input type=\"search\" id=\"q\" name=\"q\" maxlength=\"200\" value=\"%s\"></div>",
         json_text_at(view, "query.q"));
    draw_facet(out, view, "Operation", "operation");
    draw_facet(out, view, "GPU", "gpu");
    open_select(out, "Level", "level");
    for (size_t i = 0; level_names[i]; i++)
        draw_option(out, level_names[i], level_names[i], level, NULL);
    draw_option(out, "disputed", "disputed", level, NULL);
    html(out, "</select></div>");
    draw_facet(out, view, "Source", "source");
    html(out, "<button>Search</button></form>\n");
}

static void draw_row(struct buffer *out, const json_t *run) {
    html(out, "<tr><td class=\"title\"><a href=\"/runs/%s\">%s</a>", hex_at(run, "run"),
         json_text_at(run, "title"));
    if (json_at(run, "workload")) html(out, "<small>%s</small>", json_text_at(run, "workload"));
    html(out, "</td><td class=\"name\">%s</td><td class=\"figure\">%s</td><td>",
         json_text_at(run, "hardware"),
         json_at(run, "latencyNs") ? time_at(run, "latencyNs").text : "no time");
    draw_level(out, run);
    html(out,
         "</td><td class=\"figure minor\">%" PRIu64
         "</td><td class=\"soft minor name\">%s</td></tr>\n",
         json_count_at(run, "attestations"), json_text_at(run, "source"));
}

static struct buffer url_with_query(const char *path, json_t *query) {
    struct buffer url = {0};
    const char *name;
    json_t *value;
    buffer_append_text(&url, path);
    json_object_foreach (query, name, value)
        url_add_parameter(&url, name, json_string_value(value));
    return url;
}

void draw_directory(const struct page *page, const json_t *view) {
    struct buffer *out = page->out;
    json_t *query = json_at(view, "query");
    uint64_t total = json_count_at(view, "total");
    frame_open(page, "Runs", "/");
    html(out,
         "<h1>Published kernel times, and who has rerun them</h1><p class=\"soft\">A run is "
         "<b>reported</b> when somebody claims a time, <b>reproducible</b> once its code is "
         "published, "
         "<b>verified</b> when the operator's runner reproduces it, and <b>replicated</b> when two "
         "approved owners do, on two GPUs.</p>");
    draw_search(out, view);
    html(out, "<p class=\"soft\">%s run%s", text_grouped(total).text, text_plural(total));
    if (json_object_size(query))
        html(out, " found · <a href=\"/\">Show all</a>");
    else if (!total)
        html(out, ". <code>krerun publish</code> adds one.");
    html(out, "</p>");
    if (json_array_size(json_at(view, "runs"))) {
        size_t i;
        json_t *run;
        table_open(out, TABLE_LIST, "Runs", "Run|GPU|#Claimed|Level|#Reruns|Source");
        json_array_foreach (json_at(view, "runs"), i, run) draw_row(out, run);
        table_close(out);
    }
    buffer_scoped url = url_with_query("/", query);
    buffer_scoped api = url_with_query("/api/v1/directory", query);
    buffer_scoped twin = url_of_page(buffer_text(&api), json_count_at(view, "page"));
    draw_pager(out, buffer_text(&url), view);
    frame_close(page, buffer_text(&twin));
}
