#include "coordinator/workload.h"

void workload_append_value(struct buffer *text, const json_t *value) {
    if (json_is_string(value))
        buffer_format(text, "%s", json_string_value(value));
    else if (json_is_number(value))
        buffer_format(text, "%.16g", json_number_value(value));
    else
        buffer_append_text(text, json_is_true(value)    ? "true"
                                 : json_is_false(value) ? "false"
                                                        : "?");
}

/* `cases` may be NULL. */
static void append_range(struct buffer *text, const char *name, const json_t *value,
                         const json_t *cases) {
    const json_t *low = value;
    const json_t *high = value;
    bool has_other_kinds = false;
    for (size_t i = 0; i < json_array_size(cases); i++) {
        const json_t *other = json_object_get(json_at(json_array_get(cases, i), "axes"), name);
        if (!json_is_number(other) || !json_is_number(value))
            has_other_kinds |= !json_equal(other, value);
        else if (json_number_value(other) < json_number_value(low))
            low = other;
        else if (json_number_value(other) > json_number_value(high))
            high = other;
    }
    buffer_format(text, "%s%s=", text->size ? ", " : "", name);
    workload_append_value(text, low);
    if (low != high) {
        buffer_append_text(text, " to ");
        workload_append_value(text, high);
    }
    if (has_other_kinds) buffer_append_text(text, " and others");
}

json_t *workload_describe(const json_t *manifest, enum method method) {
    const json_t *cases = json_at(manifest, "spec.cases");
    size_t count = json_array_size(cases);
    bool is_last_alone = method == METHOD_LAST_EVENT_MEAN;
    json_t *axes = count ? json_at(json_array_get(cases, is_last_alone ? count - 1 : 0), "axes")
                         : json_at(manifest, "spec.axes");
    buffer_scoped text = {0};
    const char *name;
    json_t *value;
    /* GPU MODE lists its generator's seed among the axes, and it says nothing of the work. */
    json_object_foreach (axes, name, value)
        if (!text_equal(name, "seed"))
            append_range(&text, name, value, is_last_alone ? NULL : cases);
    if (!text.size) return NULL;
    char line[400];
    TEXT_COPY(line, buffer_text(&text));
    buffer_truncate(&text, 0);
    buffer_append_text(&text, line);
    if (count > 1)
        buffer_format(&text, is_last_alone ? ", the last of %zu cases" : ", over %zu cases", count);
    return json_printable(buffer_text(&text));
}
