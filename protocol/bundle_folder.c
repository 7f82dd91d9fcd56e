#include "protocol/bundle_folder.h"

#define MANIFEST_NAME "bundle.json"
#define REPACK_ADVICE "Copy the bundle again, whole, or make it anew with `krerun pack`."

static struct path blob_path(const char *folder, const struct digest *digest) {
    return path_join(path_join(folder, "blobs").text, digest_hex(digest).text);
}

static bool load_blobs(struct bundle *bundle, const char *folder, struct error *err) {
    FOR_EACH_ITEM (struct bundle_blob, held, &bundle->blobs) {
        if (!file_read(blob_path(folder, &held->blob.digest).text, BLOB_LIMIT, &held->data, err))
            return false;
        if (!blob_check(&held->blob, &held->data, err)) return FAIL_WITHIN(err, "%s", folder);
    }
    return true;
}

struct bundle *bundle_folder_read(const char *folder, struct error *err) {
    struct path path = path_join(folder, MANIFEST_NAME);
    if (!path_exists(path.text)) {
        error_set(err, ERR_NOT_FOUND, "Name the folder that `krerun pack` made.",
                  "%s is not a bundle: it has no " MANIFEST_NAME, folder);
        return NULL;
    }
    /* Indented, and perhaps saved as UTF-16, it is larger than its canonical form. */
    json_auto_t *manifest = json_read_file(path.text, 8 * BUNDLE_MANIFEST_LIMIT, err);
    struct bundle *bundle = manifest ? bundle_from_json(manifest, err) : NULL;
    if (manifest && !bundle) error_prefix(err, "%s", path.text);
    if (!bundle || load_blobs(bundle, folder, err)) return bundle;
    error_advise(err, REPACK_ADVICE);
    bundle_free(&bundle);
    return NULL;
}

static bool holds_only_a_bundle(const char *folder) {
    static const char *const names[] = {MANIFEST_NAME, "blobs", NULL};
    return path_exists(path_join(folder, MANIFEST_NAME).text) && folder_holds_only(folder, names);
}

bool bundle_folder_check_free(const char *folder, struct error *err) {
    return holds_only_a_bundle(folder) || folder_check_free(folder, err);
}

bool bundle_folder_write(const struct bundle *bundle, const char *folder, struct error *err) {
    SCOPED(staged_folder_discard) struct staged_folder stage = {0};
    if (!staged_folder_begin(&stage, folder, 0777, err) ||
        !json_write_file(path_join(stage.work.text, MANIFEST_NAME).text, bundle->document, err))
        return false;
    FOR_EACH_ITEM (struct bundle_blob, held, &bundle->blobs)
        if (!file_write(blob_path(stage.work.text, &held->blob.digest).text, held->data.data,
                        held->data.size, err))
            return false;
    return staged_folder_commit(&stage, holds_only_a_bundle(folder), err);
}

struct path check_receipt_path(const char *state, const struct digest *bundle, bool has_verdict) {
    return path_format("%s/checks/%s%s.json", state, digest_hex(bundle).text,
                       has_verdict ? "" : "-not-run");
}
