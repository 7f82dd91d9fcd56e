#include "client/bundle_options.h"

#include "kernels/packing.h"

bool cases_from_options(const struct cli_call *call, struct case_list *cases, struct error *err) {
    cases->count = 0;
    for (const char *text; (text = cli_nth_value(call, "case", cases->count)); cases->count++) {
        if (cases->count == MAX_CASES)
            return FAIL(err, ERR_USAGE, "Make several bundles.",
                        "--case is given more than %d times", MAX_CASES);
        struct axes *axes = &cases->items[cases->count];
        json_auto_t *object = axes_json_from_text(text, err);
        if (!object || !axes_field.read(NULL, object, axes, err)) return FAIL_WITHIN(err, "--case");
        for (size_t i = 0; i < cases->count; i++)
            if (axes_equal(&cases->items[i], axes))
                return FAIL(err, ERR_USAGE, "List each case once.", "the case %s is listed twice",
                            axes_text(axes).text);
    }
    return true;
}

struct path bundle_output_path(const struct cli_call *call, const char *name) {
    return cli_value(call, "output") ? path_format("%s", cli_value(call, "output"))
                                     : path_format("%s.bundle", name);
}

json_t *bundle_summary(const struct bundle *bundle, const char *folder) {
    struct case_list cases;
    bundle_case_list(bundle, &cases);
    return json_pack("{s:s, s:o, s:s, s:o}", "bundle", digest_text(&bundle->digest).text, "folder",
                     json_printable(folder), "operation", bundle->operation_name, "cases",
                     case_list_json(&cases));
}

/* A plan may come from somebody else, and what it names gets published. */
static bool read_from_folder(const void *folder, const char *name, struct buffer *data,
                             struct error *err) {
    struct path path = path_join(folder, name);
    if (name[0] == '/' || (path_exists(path.text) && !path_is_within(path.text, folder)))
        return FAIL(err, ERR_MALFORMED, "Copy the file into the plan's folder.",
                    "'%s' lies outside %s", name, (const char *)folder);
    return file_read(path.text, BLOB_LIMIT, data, err) &&
           (data->size || FAIL(err, ERR_MALFORMED, "Build it again.", "%s is empty", path.text));
}

struct bundle *pack_from_folder(json_t *source, const struct operation *operation,
                                const char *folder, struct error *err) {
    return pack_bundle(source, operation, &(struct file_source){read_from_folder, folder}, err);
}
