#include "protocol/run_name.h"

#include <ctype.h>
#include <string.h>

#include "base/encoding.h"

#define SHORTEST_PREFIX 4

bool run_name_is_index_id(const char *parsed) {
    static const char shape[] = "00000000-0000-0000-0000-000000000000";
    for (size_t i = 0; i < sizeof shape; i++)
        if (shape[i] == '0' ? !parsed[i] || !strchr("0123456789abcdef", parsed[i])
                            : parsed[i] != shape[i])
            return false;
    return true;
}

bool run_name_parse(const char *name, struct label *parsed, struct error *err) {
    TEXT_COPY(parsed->text,
              name + (text_starts_with(name, DIGEST_PREFIX) ? strlen(DIGEST_PREFIX) : 0));
    for (char *at = parsed->text; *at; at++) *at = (char)tolower((unsigned char)*at);
    size_t length = strspn(parsed->text, "0123456789abcdef");
    return run_name_is_index_id(parsed->text) ||
           (!parsed->text[length] && length >= SHORTEST_PREFIX &&
            length <= 2 * (size_t)DIGEST_SIZE) ||
           FAIL(
               err, ERR_MALFORMED,
               "Use its digest, at least the first 4 hex digits of that, or its id in KernelIndex.",
               "'%.80s' does not name a run", name);
}

void run_list_named(const struct fact_storage *facts, const struct label *parsed,
                    struct buffer *matches) {
    struct digest key = digest_of_text(parsed->text);
    bool is_id = run_name_is_index_id(parsed->text);
    if (is_id || hex_decode(parsed->text, strlen(parsed->text), key.bytes, DIGEST_SIZE)) {
        struct digest run;
        if (facts_get(facts, is_id ? &index_id_table : &run_id_table, &key, &run))
            buffer_append(matches, &run, sizeof run);
        return;
    }
    buffer_scoped runs = {0};
    facts_list(facts, &run_id_table, NULL, &runs);
    FOR_EACH_ITEM (struct digest, run, &runs)
        if (text_starts_with(digest_hex(run).text, parsed->text))
            buffer_append(matches, run, sizeof *run);
}

bool run_choose(const struct buffer *matches, const struct label *parsed, struct digest *run,
                struct error *err) {
    if (!matches->size)
        return FAIL(err, ERR_NOT_FOUND,
                    "Check the name, and that the run was published to this network or imported.",
                    "there is no run %s in this log", parsed->text);
    *run = BUFFER_ITEMS(struct digest, matches)[0];
    FOR_EACH_ITEM (struct digest, match, matches)
        if (!digest_equal(match, run))
            return FAIL(err, ERR_MALFORMED, "Give more digits of its digest.",
                        "several runs begin with %s", parsed->text);
    return true;
}

bool run_find(const struct fact_storage *facts, const char *name, struct digest *run,
              struct error *err) {
    struct label parsed;
    buffer_scoped matches = {0};
    if (!run_name_parse(name, &parsed, err)) return false;
    run_list_named(facts, &parsed, &matches);
    return run_choose(&matches, &parsed, run, err);
}
