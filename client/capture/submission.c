#include "client/capture/submission.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/encoding.h"
#include "protocol/canonical.h"

#define FORMS_ADVICE "Name a GPU MODE submission, FILE.py:FUNCTION, or a solution's .json file."

/* The nearest thing to `text` that a bundle's name can be. */
static void make_name(char name[NAME_SIZE], const char *text, size_t length) {
    size_t size = 0;
    for (size_t i = 0; i < length && size + 1 < NAME_SIZE; i++) {
        int character = tolower((unsigned char)text[i]);
        bool is_plain = character < 128 && isalnum(character);
        if (is_plain || size) name[size++] = (char)(is_plain || character == '-' ? character : '_');
    }
    name[size] = 0;
    if (!size) text_format(name, NAME_SIZE, "submission");
}

static bool set_function(struct submission_file *file, const char *function, struct error *err) {
    TEXT_COPY(file->function, function);
    return (function[0] && text_equal(file->function, function) && text_is_printable(function)) ||
           FAIL(err, ERR_MALFORMED, FORMS_ADVICE, "'%.100s' is not the name of a function",
                function);
}

static bool open_python(const char *path, const char *work, struct submission_file *file,
                        struct error *err) {
    buffer_scoped text = {0};
    if (!file_read(path, SOURCE_LIMIT, &text, err)) return false;
    file->raw_digest = digest_of(text.data, text.size);
    bool is_utf16 = strlen(buffer_text(&text)) != text.size;
    if (!text_file_normalize(&text, err)) return FAIL_WITHIN(err, "%s", path);
    file->digest = digest_of(text.data, text.size);
    const char *base = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    make_name(file->name, base, strlen(base) - strlen(".py"));
    if (!realpath(path_parent(path).text, file->folder.text)) file->folder = path_parent(path);
    /* Python reads a byte order mark and any line ends, but not UTF-16. */
    file->path = path_join(is_utf16 ? path_join(work, "source").text : file->folder.text, base);
    return !is_utf16 || file_write(file->path.text, text.data, text.size, err);
}

static bool stays_inside(const char *path) {
    return path[0] && path[0] != '/' && text_is_printable(path) &&
           !strstr(path_format("/%s/", path).text, "/../");
}

static bool write_sources(const json_t *sources, const struct submission_file *file,
                          struct error *err) {
    size_t i;
    json_t *source;
    json_array_foreach (sources, i, source) {
        const char *path = json_text_at(source, "path");
        json_t *content = json_object_get(source, "content");
        if (!stays_inside(path) || !json_is_string(content))
            return FAIL(err, ERR_MALFORMED,
                        "Each has a relative \"path\", without \"..\", and its \"content\".",
                        "sources[%zu] is not a file inside the solution", i);
        if (!file_write(path_join(file->folder.text, path).text, json_string_value(content),
                        json_string_length(content), err))
            return false;
    }
    return true;
}

/* One file has its own digest, as an index gives it. Several have that of an object of theirs, by
 * path. */
static struct digest digest_of_sources(const json_t *sources, bool as_plain_text) {
    json_auto_t *digests = json_object();
    struct digest digest = {{0}};
    size_t i;
    json_t *source;
    json_array_foreach (sources, i, source) {
        buffer_scoped text = {0};
        struct error unused;
        buffer_append_text(&text, json_text_at(source, "content"));
        if (as_plain_text) text_file_normalize(&text, &unused);
        digest = digest_of(buffer_text(&text), text.size);
        json_object_set_new(digests, json_text_at(source, "path"),
                            json_string(digest_text(&digest).text));
    }
    return json_array_size(sources) == 1 ? digest : canonical_digest(digests);
}

static bool read_solution(const json_t *solution, const char *work, struct submission_file *file,
                          struct error *err) {
    const json_t *sources = json_object_get(solution, "sources");
    const char *entry_point = json_text_at(solution, "spec.entry_point");
    const char *separator = strstr(entry_point, "::");
    if (!separator || !json_array_size(sources))
        return FAIL(
            err, ERR_MALFORMED, FORMS_ADVICE,
            "a solution has \"sources\", and \"spec\" with an \"entry_point\" of FILE::FUNCTION");
    struct path entry = path_format("%.*s", (int)(separator - entry_point), entry_point);
    if (!text_ends_with(entry.text, ".py"))
        return FAIL(
            err, ERR_MALFORMED,
            "Wrap it in Python with load_inline, or compile it and use `krerun pack`.",
            "its entry point is in %.100s, and only Python and Triton solutions can be captured",
            entry.text);
    file->folder = path_join(work, "source");
    file->path = path_join(file->folder.text, entry.text);
    file->is_package = true;
    /* Without that member, the function's signature tells. */
    const json_t *passes = json_at(solution, "spec.destination_passing_style");
    if (passes && !json_is_null(passes) && !json_is_boolean(passes))
        return FAIL(err, ERR_MALFORMED, "Correct that value.",
                    "spec.destination_passing_style: must be true or false");
    file->convention = "either";
    if (json_is_boolean(passes))
        file->convention = json_is_true(passes) ? "destination" : "returning";
    file->digest = digest_of_sources(sources, true);
    file->raw_digest = digest_of_sources(sources, false);
    make_name(file->name, json_text_at(solution, "name"), strlen(json_text_at(solution, "name")));
    return set_function(file, separator + 2, err) && write_sources(sources, file, err) &&
           ((stays_inside(entry.text) && path_exists(file->path.text)) ||
            FAIL(err, ERR_MALFORMED, "Correct \"entry_point\".", "%.100s is not among its sources",
                 entry.text));
}

static bool open_any(const char *given, const char *work, struct submission_file *file,
                     struct error *err) {
    if (text_ends_with(given, ".json") || text_ends_with(given, ".JSON")) {
        json_auto_t *solution = json_read_file(given, SOURCE_LIMIT, err);
        return solution &&
               (read_solution(solution, work, file, err) || FAIL_WITHIN(err, "%s", given));
    }
    const char *colon = text_ends_with(given, ".py") ? NULL : strstr(given, ".py:");
    if (!colon && !text_ends_with(given, ".py"))
        return FAIL(err, ERR_USAGE, FORMS_ADVICE, "%s is neither Python nor JSON", given);
    const char *function =
        colon ? colon + strlen(".py:") + (colon[strlen(".py:")] == ':') : "custom_kernel";
    file->convention = text_equal(function, "custom_kernel") ? "tuple" : "either";
    struct path path =
        colon ? path_format("%.*s.py", (int)(colon - given), given) : path_format("%s", given);
    return set_function(file, function, err) && open_python(path.text, work, file, err);
}

static bool digest_executed(const struct submission_file *file, struct digest *digest,
                            struct error *err) {
    buffer_scoped text = {0};
    if (!file_read(file->path.text, SOURCE_LIMIT, &text, err)) return false;
    *digest = digest_of(buffer_text(&text), text.size);
    return true;
}

bool submission_file_open(const char *given, const char *work, struct submission_file *file,
                          struct error *err) {
    return open_any(given, work, file, err) && digest_executed(file, &file->executed, err);
}

bool submission_file_isolate(struct submission_file *file, const char *work, struct error *err) {
    buffer_scoped text = {0};
    if (!file_read(file->path.text, SOURCE_LIMIT, &text, err)) return false;
    file->folder = path_join(work, "source");
    file->path = path_join(file->folder.text, "submission.py");
    return file_write(file->path.text, text.data, text.size, err);
}

bool submission_file_check_unchanged(const struct submission_file *file, struct error *err) {
    struct digest now;
    return digest_executed(file, &now, err) && (digest_equal(&now, &file->executed) ||
                                                FAIL(err, ERR_MALFORMED, "Capture it again.",
                                                     "it was changed while it was being captured"));
}
