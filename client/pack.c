/* krerun pack: makes a bundle from a folder with plan.json and device code. */
#include "base/console.h"
#include "client/commands.h"
#include "kernels/packing.h"
#include "protocol/bundle_folder.h"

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

static bool choose_cases(const struct cli_call *call, json_t *source, struct error *err) {
    if (!cli_value(call, "case")) return true;
    if (json_array_size(json_object_get(source, "plans")) > 1)
        return FAIL(err, ERR_USAGE, "Edit \"cases\" in plan.json instead.",
                    "--case cannot tell which of several plans a case uses");
    json_auto_t *cases = json_array();
    for (const char *text; (text = cli_nth_value(call, "case", json_array_size(cases)));) {
        json_t *axes = axes_json_from_text(text, err);
        if (!axes) return FAIL_WITHIN(err, "--case");
        json_array_append_new(cases, json_pack("{s:o}", "axes", axes));
    }
    json_object_set(source, "cases", cases);
    return true;
}

static void print_result(const struct cli_call *call, const struct bundle *bundle,
                         const char *folder) {
    if (cli_flag(call, "json")) {
        struct case_list cases;
        bundle_case_list(bundle, &cases);
        json_auto_t *result =
            json_pack("{s:s, s:o, s:s, s:o}", "bundle", digest_text(&bundle->digest).text, "folder",
                      json_printable(folder), "operation", bundle->operation_name, "cases",
                      case_list_json(&cases));
        print_json(result);
        return;
    }
    print_line("Packed %s: %s, %zu case%s", folder, bundle->operation_name, bundle->case_count,
               text_plural(bundle->case_count));
    print_line("Bundle: %s", digest_text(&bundle->digest).text);
}

static bool run_pack(const struct cli_call *call, struct error *err) {
    const char *given = call->operands[0];
    bool names_the_plan = path_exists(given) && !path_is_folder(given);
    struct path folder = names_the_plan ? path_parent(given) : path_format("%s", given);
    struct path plan = names_the_plan ? path_format("%s", given) : path_join(given, "plan.json");
    json_auto_t *source = json_read_file(plan.text, 2 * BUNDLE_MANIFEST_LIMIT, err);
    if (!source && err->code == ERR_NOT_FOUND)
        error_advise(err,
                     "Name a folder with plan.json and device code; docs/publishing.md shows one.");
    if (!source || !choose_cases(call, source, err)) return false;
    SCOPED(bundle_free)
    struct bundle *bundle =
        pack_bundle(source, &(struct file_source){read_from_folder, folder.text}, err);
    if (!bundle) return FAIL_WITHIN(err, "%s", plan.text);
    struct path output = cli_value(call, "output") ? path_format("%s", cli_value(call, "output"))
                                                   : path_format("%s.bundle", bundle->name);
    if (!bundle_folder_write(bundle, output.text, err)) return false;
    print_result(call, bundle, output.text);
    return true;
}

const struct cli_command pack_command = {
    .name = "pack",
    .operands = {"DIR"},
    .summary = "Make a bundle from a launch plan and PTX or cubin files",
    .details =
        "DIR holds plan.json and the files that it names; the plan's own path works too. Needs no\n"
        "GPU. The same files always give the same digest.",
    .options = {{.name = "output",
                 .placeholder = "DIR",
                 .help = "where to put the bundle; default NAME.bundle"},
                {.name = "case",
                 .placeholder = "AXIS=N,...",
                 .help = "use these cases instead of the plan's",
                 .repeatable = true},
                OPTION_JSON},
    .run = run_pack,
};
