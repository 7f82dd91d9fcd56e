#include "protocol/catalog.h"

#include <ctype.h>
#include <string.h>
#include <zstd.h>

#include "base/encoding.h"
#include "base/files.h"
#include "protocol/manifest.h"
#include "protocol/run_name.h"

#define FETCH_AGAIN "Fetch the catalog again."
#define ZSTANDARD_MAGIC "\x28\xB5\x2F\xFD"

static bool decompress(const struct buffer *packed, struct buffer *text, struct error *err) {
    ZSTD_DCtx *context = ZSTD_createDCtx();
    ZSTD_inBuffer in = {packed->data, packed->size, 0};
    size_t status = 1;
    for (bool moved = true; moved && !ZSTD_isError(status) && text->size <= CATALOG_LIMIT &&
                            (status || in.pos < in.size);) {
        size_t read = in.pos;
        ZSTD_outBuffer out = {buffer_extend(text, MIB(1)), MIB(1), 0};
        status = ZSTD_decompressStream(context, &out, &in);
        buffer_truncate(text, text->size - out.size + out.pos);
        moved = out.pos || in.pos > read;
    }
    ZSTD_freeDCtx(context);
    if (text->size > CATALOG_LIMIT)
        return FAIL(err, ERR_TOO_LARGE, FETCH_AGAIN, "it unpacks to more than %s",
                    text_bytes(CATALOG_LIMIT).text);
    return status == 0 ||
           FAIL(err, ERR_MALFORMED, FETCH_AGAIN, "it is damaged: %s",
                ZSTD_isError(status) ? ZSTD_getErrorName(status) : "it ends too soon");
}

bool catalog_unpack(struct buffer *catalog, struct error *err) {
    if (text_starts_with(buffer_text(catalog), ZSTANDARD_MAGIC)) {
        buffer_scoped packed = *catalog;
        *catalog = (struct buffer){0};
        if (!decompress(&packed, catalog, err)) return false;
    }
    return text_file_normalize(catalog, err);
}

/* Appends the rows of `table` whose member `key` begins with `value`. Only the lines that hold that
 * text are parsed. */
static bool find_rows(const struct buffer *catalog, const char *table, const char *key,
                      const char *value, json_t *rows, struct error *err) {
    const char *text = buffer_text(catalog);
    const char *end = text + catalog->size;
    for (const char *at = text; (at = memmem(at, (size_t)(end - at), value, strlen(value)));) {
        const char *start = at;
        while (start > text && start[-1] != '\n') start--;
        while (at < end && *at != '\n') at++;
        json_auto_t *line = json_parse_line(start, (size_t)(at - start), err);
        if (!line) {
            size_t number = 1;
            for (const char *before = text; before < start; before++) number += *before == '\n';
            error_advise(err, "Each line is one object with \"table\" and \"row\". " FETCH_AGAIN);
            return FAIL_WITHIN(err, "line %zu", number);
        }
        json_t *row = json_object_get(line, "row");
        if (text_equal(json_text_at(line, "table"), table) &&
            text_starts_with(json_text_at(row, key), value))
            json_array_append(rows, row);
    }
    return true;
}

static bool check_digest(json_t *manifest, const char *expected, struct digest *digest,
                         struct error *err) {
    return manifest_digest(manifest, NULL, digest, err) &&
           (text_equal(digest_text(digest).text, expected) ||
            FAIL(err, ERR_FALSE, "Fetch the catalog again; if it stays so, do not trust it.",
                 "its %.40s %.19s hashes to %s", json_text_at(manifest, "kind"), expected,
                 digest_short(digest).text));
}

/* The row whose manifest `parent` names at `path`. */
static json_t *follow(const struct buffer *catalog, const json_t *parent, const char *path,
                      const char *table, const char *key, struct digest *digest,
                      struct error *err) {
    const char *name = json_text_at(parent, path);
    json_auto_t *rows = json_array();
    if (digest_parse(name, digest) && !find_rows(catalog, table, key, name, rows, err)) return NULL;
    json_t *row = json_array_get(rows, 0);
    if (!row) error_set(err, ERR_MALFORMED, FETCH_AGAIN, "its %s lack the run's %s", table, path);
    return row && check_digest(json_object_get(row, "manifest"), name, digest, err)
               ? json_incref(row)
               : NULL;
}

static json_t *find_run_row(const struct buffer *catalog, const char *name, struct error *err) {
    json_auto_t *rows = json_array();
    struct label prefix;
    if (!run_name_parse(name, &prefix, err)) return NULL;
    bool is_id = run_name_is_index_id(prefix.text);
    if (!find_rows(catalog, "benchmark_runs", is_id ? "id" : "runDigest",
                   is_id ? prefix.text : path_format(DIGEST_PREFIX "%s", prefix.text).text, rows,
                   err))
        return NULL;
    if (json_array_size(rows) == 1) return json_incref(json_array_get(rows, 0));
    if (json_array_size(rows))
        error_set(err, ERR_MALFORMED, "Give more digits.", "%zu runs begin with %s",
                  json_array_size(rows), name);
    else
        error_set(err, ERR_NOT_FOUND, "Check the name; a new run may not be in the export yet.",
                  "there is no run %s", name);
    return NULL;
}

bool catalog_find_run(const struct buffer *catalog, const char *name, struct catalog_run *run,
                      struct error *err) {
    struct digest unused;
    json_auto_t *row = find_run_row(catalog, name, err);
    json_t *manifest = json_at(row, "manifest.run");
    if (!row || !check_digest(manifest, json_text_at(row, "runDigest"), &run->digest, err))
        return false;
    json_auto_t *implementation = follow(catalog, manifest, "spec.implementationDigest",
                                         "implementations", "implementationDigest", &unused, err);
    if (!implementation) return false;
    run->implementation = json_incref(json_object_get(implementation, "manifest"));
    TEXT_COPY(run->implementation_slug, json_text_at(implementation, "slug"));
    digest_parse(json_text_at(run->implementation, "spec.source.contentDigest"), &run->source);
    json_auto_t *workload = follow(catalog, manifest, "spec.workloadDigest", "workloads",
                                   "workloadDigest", &unused, err);
    if (!workload) return false;
    run->workload = json_incref(json_object_get(workload, "manifest"));
    json_auto_t *operation = follow(catalog, run->workload, "spec.operationSpecDigest",
                                    "operations", "semanticDigest", &run->operation_digest, err);
    run->operation = json_incref(json_object_get(operation, "manifest"));
    return operation != NULL;
}

void catalog_run_free(struct catalog_run *run) {
    json_decref(run->implementation);
    json_decref(run->workload);
    json_decref(run->operation);
}

/* The names are not hashed, so catalog_run_cases compares the tensors too. */
const char *catalog_builtin_name(const struct catalog_run *run) {
    static const char *const practice[] = {"conv2d",    "grayscale", "histogram", "matmul",
                                           "prefixsum", "sort",      "vectoradd", "vectorsum"};
    const char *name = json_text_at(run->operation, "metadata.name");
    for (size_t i = 0; i < ARRAY_LEN(practice); i++)
        if (text_equal(name, path_format("gpumode-%s-v2", practice[i]).text)) return practice[i];
    name += strspn(name, "0123456789-");
    if (!text_starts_with(name, "gemm-n") || !isdigit((unsigned char)name[strlen("gemm-n")]))
        return NULL;
    const json_t *first = json_array_get(json_at(run->operation, "spec.inputs"), 0);
    return text_equal(json_text_at(first, "tensor.dtype"), "bf16") ? "gemm_nt_bf16" : "gemm_nt";
}

static void list_types(const json_t *manifest, struct buffer *types) {
    static const char *const lists[] = {"spec.inputs", "spec.outputs"};
    for (size_t list = 0; list < ARRAY_LEN(lists); list++) {
        size_t i;
        json_t *item;
        json_array_foreach (json_at(manifest, lists[list]), i, item)
            buffer_format(types, "%s%.16s%.16s",
                          i      ? ", "
                          : list ? " to "
                                 : "",
                          json_text_at(item, "tensor.dtype"),
                          json_at(item, "scalar") ? "a scalar" : "");
    }
}

/* The index's cases also have axes that do not shape the work, such as a seed, and may leave out
 * constant ones. */
static bool add_case(const struct catalog_run *run, const json_t *given,
                     const struct operation *operation, struct case_list *cases,
                     struct picks *picks, struct error *err) {
    json_auto_t *object = json_object();
    struct axes axes;
    const char *name;
    json_t *axis;
    json_object_foreach (json_at(operation->manifest, "spec.axes"), name, axis) {
        json_t *value = json_object_get(given, name);
        if (!json_object_get(axis, "expression"))
            json_object_set(
                object, name,
                value ? value
                      : json_at(json_object_get(json_at(run->operation, "spec.axes"), name),
                                "value"));
    }
    if (!axes_field.read(NULL, object, &axes, err) || !operation_check_case(operation, &axes, err))
        return false;
    if (picks->count == MAX_CASES)
        return FAIL(err, ERR_TOO_LARGE, "Capture some of them with --case, without --run.",
                    "it has more than %d cases", MAX_CASES);
    size_t place = 0;
    while (place < cases->count && !axes_equal(&cases->items[place], &axes)) place++;
    if (place == cases->count) cases->items[cases->count++] = axes;
    picks->items[picks->count++] = place;
    return true;
}

bool catalog_run_cases(const struct catalog_run *run, const struct operation *operation,
                       struct case_list *cases, struct picks *picks, struct error *err) {
    buffer_scoped theirs = {0};
    buffer_scoped ours = {0};
    list_types(run->operation, &theirs);
    list_types(operation->manifest, &ours);
    if (!text_equal(buffer_text(&theirs), buffer_text(&ours)))
        return FAIL(err, ERR_MALFORMED,
                    "Name the operation that the run computes with --operation.",
                    "it takes %.200s, and %s takes %.200s", buffer_text(&theirs), operation->name,
                    buffer_text(&ours));
    cases->count = picks->count = 0;
    json_t *suite = json_at(run->workload, "spec.cases");
    size_t i;
    json_t *item;
    json_array_foreach (suite, i, item)
        if (!add_case(run, json_object_get(item, "axes"), operation, cases, picks, err))
            return false;
    return cases->count ||
           add_case(run, json_at(run->workload, "spec.axes"), operation, cases, picks, err);
}
