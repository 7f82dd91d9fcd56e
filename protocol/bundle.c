#include "protocol/bundle.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "protocol/canonical.h"

/* An attestation repeats the cases, and must fit in one log entry. */
#define CASE_TEXT_LIMIT KIB(8)

static const struct field module_fields[] = {
    FIELD(struct module, name, "name", &name_field),
    FIELD(struct module, library, "library", &text_field, .optional = true),
    FIELD_LIST(struct module, images, image_count, "images", &record_field, .detail = image_fields,
               .min_count = 1),
    FIELDS_END,
};

static const struct field constant_fields[] = {
    FIELD(struct constant, name, "name", &name_field),
    FIELD(struct constant, blob.digest, "blob", &digest_field),
    FIELD(struct constant, blob.bytes, "bytes", &integer_field, .min = 1, .max = BLOB_LIMIT),
    FIELDS_END,
};

static const struct field case_fields[] = {
    FIELD(struct bundle_case, axes, "axes", &axes_field),
    FIELD(struct bundle_case, plan, "plan", &integer_field, .optional = true),
    FIELDS_END,
};

static const struct field tool_fields[] = {
    FIELD(struct tool, name, "name", &name_field),
    FIELD(struct tool, version, "version", &text_field),
    FIELDS_END,
};

const struct field provenance_fields[] = {
    FIELD(struct provenance, source, "source", &digest_field),
    FIELD(struct provenance, entry, "entry", &text_field),
    FIELD_LIST(struct provenance, tools, tool_count, "tools", &record_field, .detail = tool_fields),
    FIELD(struct provenance, reads_on_host, "readsOnHost", &boolean_field, .optional = true),
    FIELDS_END,
};

const struct field bundle_fields[] = {
    FIELD_CONSTANT("format", "krerun-bundle"),
    FIELD_VERSION(1),
    FIELD(struct bundle, name, "name", &name_field),
    FIELD(struct bundle, operation_name, "operation", &name_field),
    FIELD(struct bundle, operation, "operationDigest", &digest_field),
    FIELD(struct bundle, language, "language", &name_field, .optional = true),
    FIELD(struct bundle, license, "license", &text_field, .optional = true),
    FIELD(struct bundle, capture, "capture", &record_field, .detail = provenance_fields,
          .optional = true),
    FIELD_LIST(struct bundle, modules, module_count, "modules", &record_field,
               .detail = module_fields),
    FIELD_LIST(struct bundle, constants, constant_count, "constants", &record_field,
               .detail = constant_fields, .optional = true),
    FIELD_LIST(struct bundle, plans, plan_count, "plans", &json_field, .min_count = 1),
    FIELD_LIST(struct bundle, cases, case_count, "cases", &record_field, .detail = case_fields,
               .min_count = 1),
    FIELDS_END,
};

struct bundle_blob *bundle_find_blob(const struct bundle *bundle, const struct digest *digest) {
    FOR_EACH_ITEM (struct bundle_blob, held, &bundle->blobs)
        if (digest_equal(&held->blob.digest, digest)) return held;
    return NULL;
}

static bool list_blob(struct bundle *bundle, const struct blob *blob, struct error *err) {
    const struct bundle_blob *known = bundle_find_blob(bundle, &blob->digest);
    if (known)
        return known->blob.bytes == blob->bytes ||
               FAIL(err, ERR_MALFORMED, "Pack the bundle again.", "blob %s is given two sizes",
                    digest_short(&blob->digest).text);
    buffer_append(&bundle->blobs, &(struct bundle_blob){.blob = *blob}, sizeof(struct bundle_blob));
    uint64_t total = 0;
    FOR_EACH_ITEM (struct bundle_blob, held, &bundle->blobs) total += held->blob.bytes;
    return total <= BUNDLE_TOTAL_LIMIT ||
           FAIL(err, ERR_TOO_LARGE, "Leave out code that no plan launches.",
                "a bundle's files total at most %s", text_bytes(BUNDLE_TOTAL_LIMIT).text);
}

static bool check_files(struct bundle *bundle, struct error *err) {
    for (size_t i = 0; i < bundle->module_count; i++) {
        const struct module *module = &bundle->modules[i];
        for (size_t j = 0; j < i; j++)
            if (text_equal(bundle->modules[j].name, module->name))
                return FAIL(err, ERR_MALFORMED, "Rename one.", "two modules are named '%s'",
                            module->name);
        for (size_t j = 0; j < module->image_count; j++)
            if (!image_validate(&module->images[j], err) ||
                !list_blob(bundle, &module->images[j].blob, err))
                return FAIL_WITHIN(err, "module '%s'", module->name);
    }
    for (size_t i = 0; i < bundle->constant_count; i++)
        if (!list_blob(bundle, &bundle->constants[i].blob, err)) return false;
    return true;
}

static bool check_cases(const struct bundle *bundle, struct error *err) {
    bool used[MAX_CASES] = {false};
    for (size_t i = 0; i < bundle->case_count; i++) {
        const struct bundle_case *item = &bundle->cases[i];
        if (item->plan >= bundle->plan_count)
            return FAIL(err, ERR_MALFORMED, "Plans are numbered from 0.",
                        "cases[%zu] names plan %" PRIu64 ", which does not exist", i, item->plan);
        used[item->plan] = true;
        for (size_t j = 0; j < i; j++)
            if (axes_equal(&bundle->cases[j].axes, &item->axes))
                return FAIL(err, ERR_MALFORMED, "List each case once.",
                            "the case %s is listed twice", axes_text(&item->axes).text);
    }
    for (size_t i = 0; i < bundle->plan_count; i++)
        if (!used[i])
            return FAIL(err, ERR_MALFORMED, "Name it in a case, or remove it.",
                        "no case uses plans[%zu]", i);
    buffer_scoped text = {0};
    canonical_append(&text, json_object_get(bundle->document, "cases"));
    return text.size <= CASE_TEXT_LIMIT ||
           FAIL(err, ERR_TOO_LARGE, "Use fewer cases.", "the list of cases is longer than %s",
                text_bytes(CASE_TEXT_LIMIT).text);
}

struct bundle *bundle_from_json(json_t *manifest, struct error *err) {
    struct bundle *bundle = allocate(1, sizeof *bundle);
    bundle->document = json_incref(manifest);
    canonical_append(&bundle->manifest, manifest);
    bundle->digest = digest_of(bundle->manifest.data, bundle->manifest.size);
    if (bundle->manifest.size > BUNDLE_MANIFEST_LIMIT)
        error_set(err, ERR_TOO_LARGE, "Use fewer cases or steps.",
                  "a bundle's manifest is at most %s", text_bytes(BUNDLE_MANIFEST_LIMIT).text);
    else if (record_read(manifest, bundle_fields, bundle, err) && check_files(bundle, err) &&
             check_cases(bundle, err))
        return bundle;
    bundle_free(&bundle);
    return NULL;
}

struct bundle *bundle_from_blob(const struct buffer *manifest, const struct digest *digest,
                                struct error *err) {
    if (!blob_check(&(struct blob){*digest, manifest->size}, manifest, err)) return NULL;
    json_auto_t *document = json_parse(manifest->data, manifest->size, err);
    struct bundle *bundle = document ? bundle_from_json(document, err) : NULL;
    if (bundle && !digest_equal(&bundle->digest, digest)) {
        error_set(err, ERR_MALFORMED, "Send what `krerun canonical bundle.json` prints.",
                  "the manifest is not in RFC 8785 form");
        bundle_free(&bundle);
    }
    if (!bundle) error_prefix(err, "bundle %s", digest_short(digest).text);
    return bundle;
}

void bundle_free(struct bundle **bundle) {
    if (!*bundle) return;
    FOR_EACH_ITEM (struct bundle_blob, held, &(*bundle)->blobs) buffer_free(&held->data);
    buffer_free(&(*bundle)->blobs);
    buffer_free(&(*bundle)->manifest);
    json_decref((*bundle)->document);
    free(*bundle);
    *bundle = NULL;
}

void bundle_case_list(const struct bundle *bundle, struct case_list *cases) {
    cases->count = bundle->case_count;
    for (size_t i = 0; i < bundle->case_count; i++) cases->items[i] = bundle->cases[i].axes;
}

bool bundles_check_comparable(const struct bundle *a, const struct bundle *b, struct error *err) {
    if (!digest_equal(&a->operation, &b->operation))
        return FAIL(err, ERR_MALFORMED, "Only bundles of one operation can be compared.",
                    "%s computes %s, and %s computes %s", a->name, a->operation_name, b->name,
                    b->operation_name);
    bool same = a->case_count == b->case_count;
    for (size_t i = 0; same && i < a->case_count; i++)
        same = axes_equal(&a->cases[i].axes, &b->cases[i].axes);
    return same || FAIL(err, ERR_MALFORMED, "Pack or capture both with the same --case options.",
                        "%s and %s have different cases", a->name, b->name);
}

static void list_once(struct buffer *list, const char *name) {
    if (!strstr(buffer_text(list), name)) buffer_format(list, "%s%s", list->size ? ", " : "", name);
}

bool bundle_holds_nvidia_code(const struct bundle *bundle, struct buffer *libraries) {
    static const char *const closed[] = {"libcublas",   "libcudnn",    "libcufft",    "libcurand",
                                         "libcusolver", "libcusparse", "libcutensor", "libnpp",
                                         "libnvinfer",  "libnvjpeg"};
    /* These catch a library that was linked statically, or a module that was packed by hand. */
    static const char *const marks[][2] = {{"nvjet_", "libcublas"},
                                           {"_cublas", "libcublas"},
                                           {"_cudnn", "libcudnn"},
                                           {"5cudnn", "libcudnn"}};
    for (size_t i = 0; i < bundle->module_count; i++)
        for (size_t j = 0; j < ARRAY_LEN(closed); j++)
            if (text_starts_with(bundle->modules[i].library, closed[j]))
                list_once(libraries, closed[j]);
    for (size_t i = 0; i < bundle->plan_count; i++) {
        size_t index;
        json_t *step;
        json_array_foreach (json_object_get(bundle->plans[i], "steps"), index, step)
            for (size_t j = 0; j < ARRAY_LEN(marks); j++)
                if (strstr(json_text_at(step, "entry"), marks[j][0]))
                    list_once(libraries, marks[j][1]);
    }
    return libraries->size > 0;
}

const struct image *module_choose_image(const struct module *module, const struct device *device,
                                        struct error *err) {
    const struct image *best = NULL;
    buffer_scoped offered = {0};
    for (size_t i = 0; i < module->image_count; i++) {
        const struct image *image = &module->images[i];
        if (image_preference(image, device) > (best ? image_preference(best, device) : 0))
            best = image;
        buffer_format(&offered, "%s%s", i ? ", " : "", image_text(image).text);
    }
    if (!best)
        error_set(err, ERR_ENVIRONMENT,
                  "Add a file built for this GPU to the module, use another GPU, or for newer PTX "
                  "update the driver.",
                  "%s (sm_%" PRIu64 ", CUDA %" PRIu64 ".%" PRIu64
                  ") cannot load module '%s', which has %s",
                  device->hardware.product, device->compute_capability, device->cuda_version / 1000,
                  device->cuda_version % 1000 / 10, module->name, buffer_text(&offered));
    return best;
}
