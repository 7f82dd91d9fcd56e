/* A run's table of cases: the claimed times, and those of some reruns. */
#include "base/files.h"
#include "coordinator/board/pages.h"
#include "coordinator/workload.h"

/* The receipt, then the reruns that count, then those that only annotate. */
static json_t *choose_columns(const json_t *status) {
    json_t *columns = json_array();
    json_array_append(columns, json_at(status, "receipt"));
    size_t i;
    json_t *rerun;
    for (int counts = 1; counts >= 0; counts--)
        json_array_foreach (json_at(status, "reruns"), i, rerun)
            if (json_at(rerun, "cases") && flag_at(rerun, "counts") == counts)
                json_array_append(columns, rerun);
    return columns;
}

/* Until a bundle is bound, an imported run's cases are only in its manifest. */
static json_t *list_axes(const json_t *status) {
    if (json_array_size(json_at(status, "claim.cases")))
        return json_incref(json_at(status, "claim.cases"));
    json_t *list = json_array();
    size_t i;
    json_t *item;
    json_array_foreach (json_at(status, "manifests.workload.spec.cases"), i, item)
        json_array_append(list, json_at(item, "axes"));
    return list;
}

static void draw_axes(struct buffer *out, json_t *axes) {
    const char *separator = "";
    const char *name;
    json_t *value;
    html(out, "<th scope=\"row\" class=\"name\">");
    json_object_foreach (axes, name, value) {
        buffer_scoped text = {0};
        workload_append_value(&text, value);
        html(out, "%s%s=%s", separator, name, buffer_text(&text));
        separator = ", ";
    }
    html(out, "</th>");
}

static void draw_legend(struct buffer *out, const json_t *status, const json_t *columns) {
    size_t i;
    json_t *item;
    size_t shown = 0;
    size_t passed = 0;
    html(out, "<p class=\"soft\">");
    json_array_foreach (columns, i, item) {
        bool is_receipt = item == json_at(status, "receipt");
        if (flag_at(item, "counts")) continue;
        draw_entry_link(out, json_count_at(item, "entry"));
        if (is_receipt)
            html(out, " is the receipt that the claim was made from. ");
        else
            html(out, " ran on %s, and only annotates. ",
                 json_text_at(item, "device.hardware.product"));
    }
    json_array_foreach (json_at(status, "reruns"), i, item) {
        shown += json_at(item, "cases") != NULL;
        passed += json_at(item, "latencyNs") != NULL;
    }
    if (shown < passed)
        html(out,
             "This shows %zu of the %zu reruns that passed, and each one's entry has its cases. ",
             shown, passed);
    html(out, "An error is the largest absolute difference of any output element from the "
              "reference.</p>");
}

void draw_cases(struct buffer *out, const json_t *status) {
    json_auto_t *cases = list_axes(status);
    json_auto_t *columns = choose_columns(status);
    buffer_scoped headings = {0};
    size_t i;
    json_t *item;
    if (!json_array_size(cases)) return;
    buffer_append_text(&headings, "Case");
    json_array_foreach (columns, i, item)
        buffer_format(&headings, "|#%s in #%" PRIu64 "|#Error",
                      item == json_at(status, "receipt") ? "Claimed" : "Median",
                      json_count_at(item, "entry"));
    html(out, "<h2>Cases</h2>");
    table_open(out, TABLE_GRID, "Cases", buffer_text(&headings));
    json_array_foreach (cases, i, item) {
        html(out, "<tr>");
        draw_axes(out, item);
        for (size_t j = 0; j < json_array_size(columns); j++) {
            const json_t *result = json_array_get(json_at(json_array_get(columns, j), "cases"), i);
            html(out, "<td class=\"figure\">%s</td><td class=\"figure soft\">%s</td>",
                 time_at(result, "medianNs").text,
                 path_format("%.3g", json_number_value(json_at(result, "maxError"))).text);
        }
        html(out, "</tr>\n");
    }
    table_close(out);
    if (json_array_size(columns)) draw_legend(out, status, columns);
}
