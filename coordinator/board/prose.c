/* Words that were written for a terminal or for JSON, as a page shows them. */
#include <string.h>

#include "coordinator/board/pages.h"
#include "protocol/judgement.h"

struct label name_in_words(const char *name) {
    struct label label;
    TEXT_COPY(label.text, name);
    for (char *at = label.text; (at = strchr(at, '_'));) *at = ' ';
    return label;
}

/* Only the protocol's own names, since a sentence may also name an operation or an owner. */
static void respell_names(char *text) {
    const char *const *const lists[] = {failure_reason_names, correctness_names, timing_names};
    for (size_t i = 0; i < ARRAY_LEN(lists); i++)
        for (const char *const *name = lists[i]; *name; name++)
            for (char *at = text; (at = strstr(at, *name)); at += strlen(*name))
                memcpy(at, name_in_words(*name).text, strlen(*name));
}

void draw_prose(struct buffer *out, const char *text) {
    if (!*text) return;
    buffer_scoped copy = {0};
    buffer_append_text(&copy, text);
    char *rest = (char *)copy.data;
    respell_names(rest);
    for (char *start, *end; (start = strchr(rest, '`')) && (end = strchr(start + 1, '`'));
         rest = end + 1) {
        *start = *end = 0;
        html(out, "%s<code>%s</code>", rest, start + 1);
    }
    html(out, "%s", rest);
}
