/* A page of the runs that match a search, logged or only imported, and what it can be narrowed by.
 * One pass over the store does it all. */
#include <stdlib.h>
#include <string.h>

#include "coordinator/imports.h"
#include "coordinator/views/views.h"

#define WORDS_LIMIT 200
/* Fewer digits would find runs by chance, when a size is searched for. */
#define LEAST_DIGITS 8
/* Publishers name their GPUs, so there can be any number of names. */
#define MOST_CHOICES 500

static const char *const facet_names[FACET_COUNT] = {"operation", "gpu", "source"};

struct search {
    char words[WORDS_LIMIT + 1];
    const char *level, *facets[FACET_COUNT]; /* empty for any */
    uint64_t page, total;
    struct buffer found;
    json_t *counts[FACET_COUNT]; /* by name, of the runs that match all else */
    json_t *source_examples;     /* by name, the digest of one of those runs */
};

static bool has_word(const struct directory_row *row, const char *word) {
    for (size_t i = 0; i < FACET_COUNT; i++)
        if (strcasestr(row->facets[i], word)) return true;
    if (strcasestr(row->title, word) || strcasestr(row->listed_words, word) ||
        strcasecmp(row->index_id, word) == 0)
        return true;
    if (text_starts_with(word, DIGEST_PREFIX)) word += strlen(DIGEST_PREFIX);
    return strlen(word) >= LEAST_DIGITS &&
           strncasecmp(digest_hex(&row->run).text, word, strlen(word)) == 0;
}

static bool has_words(const struct directory_row *row, const struct search *search) {
    char words[sizeof search->words];
    memcpy(words, search->words, sizeof words);
    for (char *rest = words, *word; (word = strsep(&rest, " "));)
        if (*word && !has_word(row, word)) return false;
    return true;
}

static void count_choice(json_t *counts, const char *name) {
    json_t *count = json_object_get(counts, name);
    if (count)
        json_integer_set(count, json_integer_value(count) + 1);
    else if (*name && json_object_size(counts) < MOST_CHOICES)
        json_object_set_new(counts, name, json_integer(1));
}

static void consider(void *context, const struct directory_row *row) {
    struct search *search = context;
    bool has_level = !*search->level || text_equal(search->level, level_names[row->level]) ||
                     (row->is_disputed && text_equal(search->level, "disputed"));
    if (!has_level || !has_words(row, search)) return;
    unsigned missed = 0;
    for (unsigned i = 0; i < FACET_COUNT; i++)
        if (*search->facets[i] && !text_equal(search->facets[i], row->facets[i])) missed |= 1U << i;
    for (unsigned i = 0; i < FACET_COUNT; i++)
        if (!(missed & ~(1U << i))) count_choice(search->counts[i], row->facets[i]);
    const char *source = row->facets[FACET_SOURCE];
    if (!json_object_get(search->source_examples, source) &&
        json_object_get(search->counts[FACET_SOURCE], source))
        json_object_set_new(search->source_examples, source,
                            json_string(digest_text(&row->run).text));
    if (!missed && search->total++ / ROWS_PER_PAGE + 1 == search->page)
        buffer_append(&search->found, &row->run, sizeof row->run);
}

static int compare_names(const void *a, const void *b) {
    const char *first = *(const char *const *)a;
    const char *second = *(const char *const *)b;
    return strcasecmp(first, second) ? strcasecmp(first, second) : strcmp(first, second);
}

static json_t *list_choices(json_t *counts) {
    const char *names[MOST_CHOICES];
    size_t total = 0;
    const char *name;
    json_t *count;
    json_object_foreach (counts, name, count) names[total++] = name;
    qsort((void *)names, total, sizeof *names, compare_names);
    json_t *choices = json_array();
    for (size_t i = 0; i < total; i++)
        json_array_append_new(choices, json_pack("{s:s, s:O}", "name", names[i], "runs",
                                                 json_object_get(counts, names[i])));
    return choices;
}

/* A source is searched for by its slug, and shown by the name that its runs' rows have. */
static void label_sources(struct journal *journal, const json_t *examples, json_t *choices) {
    size_t i;
    json_t *choice;
    json_array_foreach (choices, i, choice) {
        struct digest run = {0};
        digest_parse(json_string_value(json_object_get(examples, json_text_at(choice, "name"))),
                     &run);
        json_auto_t *row = imports_describe_briefly(journal, &run);
        json_object_set(choice, "label", json_at(row, "source"));
    }
}

static bool read_text(const struct exchange *exchange, const char *name, const char **text,
                      json_t *query, struct error *err) {
    *text = exchange_parameter(exchange, name) ? exchange_parameter(exchange, name) : "";
    if (strlen(*text) > WORDS_LIMIT || !text_is_printable(*text))
        return FAIL(err, ERR_MALFORMED, "Search for less.",
                    "`%s` must be one line of at most %d bytes", name, WORDS_LIMIT);
    if (**text) json_object_set_new(query, name, json_string(*text));
    return true;
}

static bool read_search(const struct exchange *exchange, struct search *search, json_t *query,
                        struct error *err) {
    const char *words;
    if (!read_text(exchange, "q", &words, query, err) ||
        !read_text(exchange, "level", &search->level, query, err))
        return false;
    TEXT_COPY(search->words, words);
    for (size_t i = 0; i < FACET_COUNT; i++)
        if (!read_text(exchange, facet_names[i], &search->facets[i], query, err)) return false;
    if (*search->level && !text_equal(search->level, "disputed") &&
        !text_find_name(level_names, search->level, &(unsigned){0}))
        return FAIL(err, ERR_MALFORMED,
                    "Give reported, reproducible, verified, replicated or disputed.",
                    "there is no level '%s'", search->level);
    return view_read_number(exchange, "page", 1, &search->page, err);
}

json_t *view_directory(struct exchange *exchange, bool in_full, struct error *err) {
    struct search search = {.page = 1};
    json_auto_t *query = json_object();
    (void)in_full;
    if (!read_search(exchange, &search, query, err)) return NULL;
    for (size_t i = 0; i < FACET_COUNT; i++) search.counts[i] = json_object();
    search.source_examples = json_object();
    struct journal *journal = exchange_begin(exchange, ACCESS_READ);
    store_each_run(journal->store, consider, &search);
    json_t *directory = view_of_page(search.page, search.total);
    json_object_update_new(directory,
                           json_pack("{s:O, s:[], s:{}}", "query", query, "runs", "choices"));
    FOR_EACH_ITEM (struct digest, run, &search.found)
        json_array_append_new(json_at(directory, "runs"), imports_describe_briefly(journal, run));
    for (size_t i = 0; i < FACET_COUNT; i++) {
        json_object_set_new(json_at(directory, "choices"), facet_names[i],
                            list_choices(search.counts[i]));
        json_decref(search.counts[i]);
    }
    label_sources(journal, search.source_examples, json_at(directory, "choices.source"));
    json_decref(search.source_examples);
    buffer_free(&search.found);
    return view_end(journal, directory, err);
}
