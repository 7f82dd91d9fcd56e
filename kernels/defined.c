#include "kernels/defined.h"

#include "protocol/bundle_folder.h"
#include "protocol/plan.h"

#define REFERENCE_NAME "reference"
#define DEFINE_ADVICE "Make the operation again with `krerun define`."

static bool is_builtin_name(const char *name) {
    for (size_t i = 0; builtin_at(i); i++)
        if (text_equal(builtin_at(i)->name, name)) return true;
    return false;
}

bool defined_read(json_t *definition, struct known_operation *known, struct error *err) {
    known->definition = json_incref(definition);
    if (!operation_read(definition, &known->operation, err)) return false;
    if (!operation_is_defined(&known->operation))
        return FAIL(err, ERR_MALFORMED, "docs/operations.md shows a definition.",
                    "lacks the members \"inputs\" and \"tolerances\"");
    return !is_builtin_name(known->operation.name) ||
           FAIL(err, ERR_MALFORMED, "Choose another name.", "'%s' is a built-in operation",
                known->operation.name);
}

bool defined_attach(struct known_operation *known, struct bundle *reference, struct error *err) {
    known->reference = reference;
    if (!reference) return false;
    struct operation widened = known->operation;
    struct case_list cases;
    uint64_t buffer_bytes;
    definition_widen(&widened);
    bundle_case_list(reference, &cases);
    struct digest covered = case_list_digest(&cases);
    struct digest wanted = case_list_digest(&widened.cases);
    if (!digest_equal(&reference->digest, &widened.reference.bundle) ||
        !digest_equal(&covered, &wanted))
        return FAIL(err, ERR_MALFORMED, DEFINE_ADVICE,
                    "the reference of '%s' is not the one that its definition names, for its cases",
                    widened.name);
    return bundle_check_plans(reference, &widened, &buffer_bytes, err) ||
           FAIL_WITHIN(err, "the reference of '%s'", widened.name);
}

struct path defined_state_folder(const char *state, const char *name) {
    return path_format("%s/operations/%s", state, name);
}

bool defined_folder_read(const char *folder, struct known_operation *known, struct error *err) {
    struct path path = path_join(folder, DEFINITION_NAME);
    struct path reference = path_join(folder, REFERENCE_NAME);
    if (!path_exists(path.text) || !path_exists(path_join(reference.text, "bundle.json").text))
        return FAIL(err, ERR_NOT_FOUND, "Name the folder that `krerun define` made.",
                    "%s is not a defined operation", folder);
    json_auto_t *definition = json_read_file(path.text, DEFINITION_LIMIT, err);
    if (!definition) return false;
    if (!defined_read(definition, known, err)) return FAIL_WITHIN(err, "%s", path.text);
    return defined_attach(known, bundle_folder_read(reference.text, err), err);
}

static bool holds_only_this_operation(const char *folder, const char *name) {
    static const char *const names[] = {DEFINITION_NAME, REFERENCE_NAME, NULL};
    static const char *const of_bundle[] = {"bundle.json", "blobs", NULL};
    struct error unused;
    json_auto_t *earlier =
        json_read_file(path_join(folder, DEFINITION_NAME).text, DEFINITION_LIMIT, &unused);
    return text_equal(json_text_at(earlier, "name"), name) && folder_holds_only(folder, names) &&
           folder_holds_only(path_join(folder, REFERENCE_NAME).text, of_bundle);
}

bool defined_folder_check_free(const char *folder, const char *name, struct error *err) {
    return holds_only_this_operation(folder, name) || folder_check_free(folder, err);
}

static bool write_folder(const struct known_operation *known, const char *folder, bool replace,
                         struct error *err) {
    SCOPED(staged_folder_discard) struct staged_folder stage = {0};
    return folder_make(path_parent(folder).text, 0700, err) &&
           staged_folder_begin(&stage, folder, 0777, err) &&
           json_write_file(path_join(stage.work.text, DEFINITION_NAME).text, known->definition,
                           err) &&
           bundle_folder_write(known->reference, path_join(stage.work.text, REFERENCE_NAME).text,
                               err) &&
           staged_folder_commit(&stage, replace, err);
}

bool defined_folder_write(const struct known_operation *known, const char *folder,
                          struct error *err) {
    return write_folder(known, folder, holds_only_this_operation(folder, known->operation.name),
                        err);
}

bool defined_keep_in_state(const struct known_operation *known, const char *state,
                           struct error *err) {
    return write_folder(known, defined_state_folder(state, known->operation.name).text, true, err);
}

bool operation_find(const char *state, const char *name, struct known_operation *known,
                    struct error *err) {
    if (operation_by_name(name, known, err)) return true;
    struct path folder = defined_state_folder(state, name);
    if (name[0] && name[0] != '.' && path_is_folder(folder.text))
        return defined_folder_read(folder.text, known, err) ||
               FAIL_ADVISING(
                   err, "Fetch it again with `krerun operations %.48s`, or define it again.", name);
    char built_in[sizeof err->remedy];
    TEXT_COPY(built_in, err->remedy);
    return FAIL_ADVISING(err, "%s `krerun operations` lists and fetches a network's others.",
                         built_in);
}

bool operation_of_bundle(const char *state, const struct bundle *bundle,
                         struct known_operation *known, struct error *err) {
    uint64_t buffer_bytes;
    return operation_find(state, bundle->operation_name, known, err) &&
           bundle_check_plans(bundle, &known->operation, &buffer_bytes, err);
}
