/* krerun pack: makes a bundle from a folder with plan.json and device code. */
#include "base/console.h"
#include "client/bundle_options.h"
#include "client/commands.h"
#include "client/operations.h"
#include "protocol/bundle_folder.h"

static bool choose_cases(const struct cli_call *call, json_t *source, struct error *err) {
    struct case_list chosen;
    if (!cli_value(call, "case")) return true;
    if (json_array_size(json_object_get(source, "plans")) > 1)
        return FAIL(err, ERR_USAGE, "Edit \"cases\" in plan.json instead.",
                    "--case cannot tell which of several plans a case uses");
    if (!cases_from_options(call, &chosen, err)) return false;
    json_t *cases = json_array();
    for (size_t i = 0; i < chosen.count; i++)
        json_array_append_new(cases,
                              json_pack("{s:o}", "axes", axes_field.write(NULL, &chosen.items[i])));
    json_object_set_new(source, "cases", cases);
    return true;
}

static void print_result(const struct cli_call *call, const struct bundle *bundle,
                         const char *folder) {
    if (cli_flag(call, "json")) {
        json_auto_t *result = bundle_summary(bundle, folder);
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
    SCOPED(known_operation_free) struct known_operation known = {0};
    /* Without a name, packing says what the plan lacks. */
    const char *name = json_text_at(source, "operation");
    if (name[0] && !operation_obtain(call, name, &known, err))
        return FAIL_WITHIN(err, "%s", plan.text);
    SCOPED(bundle_free)
    struct bundle *bundle = pack_from_folder(source, &known.operation, folder.text, err);
    if (!bundle) return FAIL_WITHIN(err, "%s", plan.text);
    struct path output = bundle_output_path(call, bundle->name);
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
    .options = {OPTION_BUNDLE_OUTPUT, OPTION_CASE, OPTION_SERVER, OPTION_STATE, OPTION_JSON},
    .run = run_pack,
};
