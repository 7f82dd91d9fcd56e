#include "kernels/packing.h"

#include <stdlib.h>
#include <string.h>

#include "base/encoding.h"
#include "protocol/image_inspect.h"
#include "protocol/plan.h"

#define FILE_NAME_SIZE 256

struct module_source {
    char name[NAME_SIZE], library[LIBRARY_NAME_SIZE];
    char files[MAX_IMAGES][FILE_NAME_SIZE];
    size_t file_count;
};

struct constant_source {
    char name[NAME_SIZE], file[FILE_NAME_SIZE];
};

struct packing {
    struct bundle draft; /* its `blobs` hold the files that were read */
    struct module_source modules[MAX_MODULES];
    struct constant_source constants[MAX_CONSTANTS];
    json_t *cases;
};

static const struct field module_fields[] = {
    FIELD(struct module_source, name, "name", &name_field),
    FIELD(struct module_source, library, "library", &text_field, .optional = true),
    FIELD_LIST(struct module_source, files, file_count, "files", &text_field, .min_count = 1),
    FIELDS_END,
};

static const struct field constant_fields[] = {
    FIELD(struct constant_source, name, "name", &name_field),
    FIELD(struct constant_source, file, "file", &text_field),
    FIELDS_END,
};

static const struct field source_fields[] = {
    FIELD_VERSION(1),
    FIELD(struct packing, draft.name, "name", &name_field),
    FIELD(struct packing, draft.operation_name, "operation", &name_field),
    FIELD(struct packing, draft.language, "language", &name_field, .optional = true),
    FIELD(struct packing, draft.license, "license", &text_field, .optional = true),
    FIELD(struct packing, draft.capture, "capture", &record_field, .detail = provenance_fields,
          .optional = true),
    FIELD_LIST(struct packing, modules, draft.module_count, "modules", &record_field,
               .detail = module_fields),
    FIELD_LIST(struct packing, constants, draft.constant_count, "constants", &record_field,
               .detail = constant_fields, .optional = true),
    FIELD_LIST(struct packing, draft.plans, draft.plan_count, "plans", &json_field, .min_count = 1),
    FIELD(struct packing, cases, "cases", &json_field, .optional = true),
    FIELDS_END,
};

static void packing_free(struct packing **packing) {
    FOR_EACH_ITEM (struct bundle_blob, held, &(*packing)->draft.blobs) buffer_free(&held->data);
    buffer_free(&(*packing)->draft.blobs);
    free(*packing);
}

/* Takes over `data`. */
static struct blob keep(struct bundle *draft, struct buffer *data) {
    struct bundle_blob held = {{digest_of(data->data, data->size), data->size}, *data};
    buffer_append(&draft->blobs, &held, sizeof held);
    *data = (struct buffer){0};
    return held.blob;
}

static bool read_image(struct bundle *draft, const struct file_source *files, const char *name,
                       struct image *image, struct error *err) {
    buffer_scoped data = {0};
    if (!files->read(files->context, name, &data, err)) return false;
    /* PTX is text, so a checkout with other line ends still gives the same bundle. */
    if ((!image_is_binary(&data) && !text_file_normalize(&data, err)) ||
        !image_inspect(&data, image, NULL, err))
        return FAIL_WITHIN(err, "%s", name);
    image->blob = keep(draft, &data);
    return true;
}

static bool read_files(struct packing *packing, const struct file_source *files,
                       struct error *err) {
    struct bundle *draft = &packing->draft;
    for (size_t i = 0; i < draft->module_count; i++) {
        struct module *module = &draft->modules[i];
        TEXT_COPY(module->name, packing->modules[i].name);
        TEXT_COPY(module->library, packing->modules[i].library);
        module->image_count = packing->modules[i].file_count;
        for (size_t j = 0; j < module->image_count; j++)
            if (!read_image(draft, files, packing->modules[i].files[j], &module->images[j], err))
                return false;
    }
    for (size_t i = 0; i < draft->constant_count; i++) {
        buffer_scoped data = {0};
        if (!files->read(files->context, packing->constants[i].file, &data, err)) return false;
        TEXT_COPY(draft->constants[i].name, packing->constants[i].name);
        draft->constants[i].blob = keep(draft, &data);
    }
    return true;
}

static bool check_launch(const struct launch *launch, const struct buffer *entries,
                         const char *file, struct error *err) {
    const struct kernel_entry *entry = kernel_entry_find(entries, launch->entry);
    if (!entry) {
        buffer_scoped names = {0};
        FOR_EACH_ITEM (struct kernel_entry, other, entries)
            buffer_format(&names, "%s%.*s", names.size ? ", " : "", (int)other->name_length,
                          other->name);
        error_set(err, ERR_MALFORMED, NULL, "there is no kernel '%.200s' in %s", launch->entry,
                  file);
        return FAIL_ADVISING(err, "Use one of these, or declare yours extern \"C\": %s.",
                             names.size ? buffer_text(&names) : "(none)");
    }
    return !entry->parameters_known ||
           launch_check_parameters(launch, entry->parameter_sizes, entry->parameter_count, err);
}

static bool check_image(const struct bundle *bundle, const struct operation *operation,
                        size_t module, const struct buffer *data, const char *file,
                        struct error *err) {
    struct image image;
    buffer_scoped entries = {0};
    if (!image_inspect(data, &image, &entries, err)) return false;
    if (image.format == IMAGE_FATBIN) return true; /* Only a driver can look inside. */
    for (size_t i = 0; i < bundle->case_count; i++) {
        SCOPED(plan_free) struct plan plan = {0};
        if (!plan_resolve(bundle, operation, i, &plan, err)) return false;
        for (size_t j = 0; j < plan.step_count; j++) {
            const struct step *step = &plan.steps[j];
            if (step->type == STEP_LAUNCH && step->launch.module == module &&
                !check_launch(&step->launch, &entries, file, err))
                return FAIL_WITHIN(err, "plans[%zu].steps[%zu]", (size_t)bundle->cases[i].plan, j);
        }
    }
    return true;
}

static bool complete(struct bundle *bundle, const struct packing *packing,
                     const struct operation *operation, struct error *err) {
    FOR_EACH_ITEM (struct bundle_blob, held, &bundle->blobs) {
        const struct buffer *data = &bundle_find_blob(&packing->draft, &held->blob.digest)->data;
        buffer_append(&held->data, data->data, data->size);
    }
    uint64_t buffer_bytes;
    if (!bundle_check_plans(bundle, operation, &buffer_bytes, err)) return false;
    for (size_t i = 0; i < bundle->module_count; i++)
        for (size_t j = 0; j < bundle->modules[i].image_count; j++)
            if (!check_image(
                    bundle, operation, i,
                    &bundle_find_blob(bundle, &bundle->modules[i].images[j].blob.digest)->data,
                    packing->modules[i].files[j], err))
                return false;
    return true;
}

struct bundle *pack_bundle(json_t *source, const struct operation *operation,
                           const struct file_source *files, struct error *err) {
    SCOPED(packing_free) struct packing *packing = allocate(1, sizeof *packing);
    struct bundle *draft = &packing->draft;
    if (!record_read(source, source_fields, packing, err)) return NULL;
    if (!text_equal(draft->operation_name, operation->name)) {
        error_set(err, ERR_MALFORMED, "Correct \"operation\".", "it is for '%s', not for '%s'",
                  draft->operation_name, operation->name);
        return NULL;
    }
    if (!read_files(packing, files, err)) return NULL;
    draft->operation = operation->digest;
    for (; draft->case_count < operation->cases.count; draft->case_count++)
        draft->cases[draft->case_count].axes = operation->cases.items[draft->case_count];
    json_auto_t *manifest = record_write(bundle_fields, draft);
    if (packing->cases) json_object_set(manifest, "cases", packing->cases);
    struct bundle *bundle = bundle_from_json(manifest, err);
    if (bundle && !complete(bundle, packing, operation, err)) bundle_free(&bundle);
    return bundle;
}
