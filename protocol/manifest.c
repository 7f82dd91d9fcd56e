#include "protocol/manifest.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "protocol/canonical.h"

#define SCHEMA_ADVICE "Compare it with KernelIndex's " MANIFEST_API_VERSION " schemas."

json_t *manifest_new(const char *kind, const char *name, const char *title, json_t *spec) {
    return json_pack("{s:s, s:s, s:{s:s, s:o}, s:o}", "apiVersion", MANIFEST_API_VERSION, "kind",
                     kind, "metadata", "name", name, "title", json_printable(title), "spec", spec);
}

static bool parse_duration(const char *text, double *nanoseconds) {
    static const struct {
        const char *name;
        double scale;
    } units[] = {{"ns", 1}, {"us", 1e3}, {"µs", 1e3}, {"ms", 1e6}, {"s", 1e9}};
    static const char digits[] = "0123456789";
    size_t length = strspn(text, digits);
    if (length == 0) return false;
    if (text[length] == '.' && strspn(text + length + 1, digits) > 0)
        length += 1 + strspn(text + length + 1, digits);
    const char *unit = text + length + (text[length] == ' ');
    for (size_t i = 0; i < ARRAY_LEN(units); i++) {
        if (!text_equal(unit, units[i].name)) continue;
        *nanoseconds = round(strtod(text, NULL) * units[i].scale);
        return *nanoseconds <= (double)JSON_SAFE_INTEGER;
    }
    return false;
}

/* NOLINTNEXTLINE(misc-no-recursion): the parser bounds the depth. */
static json_t *normal_duration(json_t *value, struct error *err) {
    if (json_is_array(value)) {
        json_auto_t *interval = json_array();
        for (size_t i = 0; i < json_array_size(value); i++)
            if (json_array_append_new(interval, normal_duration(json_array_get(value, i), err)) !=
                0)
                return NULL;
        return json_incref(interval);
    }
    if (!json_is_string(value)) return json_incref(value);
    double nanoseconds;
    if (parse_duration(json_string_value(value), &nanoseconds)) return json_real(nanoseconds);
    error_set(err, ERR_MALFORMED, "Write whole nanoseconds, or text such as \"0.008 ms\".",
              "\"%.40s\" is not a duration", json_string_value(value));
    return NULL;
}

static int compare_strings(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static json_t *normal_set(json_t *value, struct error *err) {
    size_t count = json_array_size(value);
    SCOPED(free_indirect) const char **members = allocate(count, sizeof *members);
    bool all_text = json_is_array(value);
    for (size_t i = 0; i < count; i++) {
        members[i] = json_string_value(json_array_get(value, i));
        all_text = all_text && members[i];
    }
    if (!all_text) {
        error_set(err, ERR_MALFORMED, SCHEMA_ADVICE, "must be a list of strings");
        return NULL;
    }
    qsort(members, count, sizeof *members, compare_strings);
    json_t *set = json_array();
    for (size_t i = 0; i < count; i++)
        if (i == 0 || !text_equal(members[i - 1], members[i]))
            json_array_append_new(set, json_string(members[i]));
    return set;
}

static const struct normal_form {
    const char *kind, *parent;
    const char *keys[8];
    json_t *(*convert)(json_t *value, struct error *err);
} normal_forms[] = {
    {"BenchmarkRun",
     "spec.timing.latencyNs",
     {"median", "mean", "p05", "p95", "minimum", "mad", "confidence95"},
     normal_duration},
    {"BenchmarkProtocol", "spec.measurement", {"warmupDuration"}, normal_duration},
    {"ImplementationRevision",
     "spec.support",
     {"hardwareArchitectures", "productsTested", "axes", "dtypes", "layouts"},
     normal_set},
};

static bool normalize(json_t *manifest, const struct normal_form *form, struct error *err) {
    json_t *parent = json_at(manifest, form->parent);
    for (const char *const *key = form->keys; *key; key++) {
        json_t *value = json_object_get(parent, *key);
        if (!value || json_object_set_new(parent, *key, form->convert(value, err)) == 0) continue;
        error_at_key(err, *key);
        return FAIL_AT_KEY(err, form->parent);
    }
    return true;
}

bool manifest_digest(json_t *manifest, const char *kind, struct digest *digest, struct error *err) {
    const char *actual = json_text_at(manifest, "kind");
    if (!text_equal(json_text_at(manifest, "apiVersion"), MANIFEST_API_VERSION))
        return FAIL(err, ERR_MALFORMED, SCHEMA_ADVICE,
                    "a manifest's apiVersion must be \"" MANIFEST_API_VERSION "\"");
    if (!actual[0] || !json_is_object(json_object_get(manifest, "spec")))
        return FAIL(err, ERR_MALFORMED, SCHEMA_ADVICE, "a manifest needs a kind and a spec object");
    if (!isupper((unsigned char)actual[0]) || !islower((unsigned char)actual[1]) ||
        actual[strspn(actual, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz")])
        return FAIL(err, ERR_MALFORMED, "A kind is spelt like BenchmarkRun.",
                    "\"%.40s\" is not a kind of manifest", actual);
    if (kind && !text_equal(actual, kind))
        return FAIL(err, ERR_MALFORMED, SCHEMA_ADVICE, "the manifest is a %.40s, not a %s", actual,
                    kind);
    for (size_t i = 0; i < ARRAY_LEN(normal_forms); i++)
        if (text_equal(normal_forms[i].kind, actual) && !normalize(manifest, &normal_forms[i], err))
            return false;
    json_auto_t *identity = json_pack("{s:s, s:s, s:O}", "apiVersion", MANIFEST_API_VERSION, "kind",
                                      actual, "spec", json_object_get(manifest, "spec"));
    *digest = canonical_digest(identity);
    return true;
}

/* NOLINTNEXTLINE(misc-no-recursion): the parser bounds the depth. */
void manifest_find_all(json_t *document, json_t *found) {
    if (json_object_get(document, "apiVersion") ||
        (json_object_get(document, "kind") && json_object_get(document, "spec"))) {
        json_array_append(found, document);
        return;
    }
    json_t *member;
    const char *key;
    size_t index;
    json_object_foreach (document, key, member) manifest_find_all(member, found);
    json_array_foreach (document, index, member) manifest_find_all(member, found);
}
