/* krerun capture: makes a bundle from a Python file, by recording what it does on this GPU. */
#include <stdlib.h>

#include "base/console.h"
#include "client/bundle_options.h"
#include "client/capture/capturing.h"
#include "client/capture/indexed_run.h"
#include "client/commands.h"
#include "client/operations.h"
#include "kernels/defined.h"
#include "protocol/bundle_folder.h"

static bool choose_cases(const struct cli_call *call, const struct operation *operation,
                         struct case_list *cases, struct error *err) {
    if (!cli_value(call, "case"))
        *cases = operation->cases;
    else if (!cases_from_options(call, cases, err))
        return false;
    for (size_t i = 0; i < cases->count; i++)
        if (!operation_check_case(operation, &cases->items[i], err))
            return FAIL_WITHIN(err, "--case");
    return true;
}

static void print_warnings(const struct capture *capture) {
    buffer_scoped libraries = {0};
    if (capture->build.reads_on_host)
        print_progress(
            "It reads from the GPU in mid-call. A replay does not wait for that, so it is faster "
            "than the original, and its work is what these inputs led to.");
    if (capture->build.differs_after_reading && !capture->build.keeps_leftovers)
        print_progress("Bytes of its arguments differ between the captures, and were zeroed. They "
                       "may have come from what it read.");
    const char *doubt;
    json_t *unused;
    json_object_foreach (capture->build.doubts, doubt, unused) print_progress("%s", doubt);
    if (capture->build.keeps_leftovers)
        print_progress(
            "Its arguments hold bytes that vary between processes, so another capture may "
            "have another digest.");
    if (bundle_holds_nvidia_code(capture->bundle, &libraries))
        print_progress("It holds code from NVIDIA's %s, whose licence may not let you publish it.",
                       buffer_text(&libraries));
}

static void print_result(const struct cli_call *call, const struct capture *capture,
                         const char *folder) {
    const struct bundle *bundle = capture->bundle;
    const struct measurement *measurement = &capture->replay.check.measurement;
    if (cli_flag(call, "json")) {
        json_auto_t *result = bundle_summary(bundle, folder);
        json_object_set(result, "capture", json_object_get(bundle->document, "capture"));
        json_object_set(result, "measurement",
                        json_object_get(capture->replay.receipt.body, "measurement"));
        print_json(result);
        return;
    }
    print_line("Captured %s: %s, and its replay %s on %s", folder, bundle->operation_name,
               capture->shows_the_fault ? "shows its fault" : "passed",
               measurement->device.hardware.product);
    for (size_t i = 0; i < measurement->case_count; i++) {
        size_t steps =
            json_array_size(json_object_get(bundle->plans[bundle->cases[i].plan], "steps"));
        print_line("  %s %s  %zu step%s",
                   text_padded(axes_text(&measurement->cases[i].axes).text, 24).text,
                   text_padded(text_duration(measurement->cases[i].summary.median).text, -10).text,
                   steps, text_plural(steps));
    }
    print_line("Bundle: %s", digest_text(&bundle->digest).text);
}

/* The receipt goes where `krerun-agent check` would have left it, for `krerun publish`. */
static bool keep(const struct cli_call *call, const struct capture *capture, const char *folder,
                 struct error *err) {
    struct path state;
    if (path_exists(path_join(folder, "bundle.json").text))
        print_progress("Replacing the earlier %s.", folder);
    if (!cli_state_folder(call, &state, err) ||
        !bundle_folder_write(capture->bundle, folder, err) ||
        !statement_write_file(&capture->replay.receipt,
                              check_receipt_path(state.text, &capture->bundle->digest, true).text,
                              err))
        return false;
    print_warnings(capture);
    print_result(call, capture, folder);
    return true;
}

/* Whatever can be refused is, before the file is executed. */
static bool read_options(const struct cli_call *call, struct submission_file *file,
                         struct path *output, struct error *err) {
    char license[MEMBER_SIZE(struct bundle, license)];
    uint64_t seconds;
    if (!cli_text(call, "name", &name_field, file->name, sizeof file->name, err) ||
        !cli_text(call, "license", &text_field, license, sizeof license, err) ||
        !cli_number(call, "time-limit", 1, MAX_REPLAY_SECONDS, &seconds, err))
        return false;
    *output = bundle_output_path(call, file->name);
    const char *kept = cli_value(call, "keep");
    struct path real[2];
    if (kept && realpath(kept, real[0].text) && realpath(output->text, real[1].text) &&
        text_equal(real[0].text, real[1].text))
        return FAIL(err, ERR_USAGE, NULL, "--keep and the bundle need folders of their own");
    return bundle_folder_check_free(output->text, err) && python_check_recorder(err);
}

static bool check_usage(const struct cli_call *call, struct error *err) {
    if (cli_flag(call, "run"))
        return !cli_flag(call, "case") ||
               FAIL(err, ERR_USAGE, NULL, "--run gives the cases, so it goes without --case");
    if (cli_flag(call, "catalog") || cli_flag(call, "yes"))
        return FAIL(err, ERR_USAGE, NULL, "--catalog and --yes go with --run");
    return (call->operands[0] && cli_flag(call, "operation")) ||
           FAIL(err, ERR_USAGE, NULL, "give FILE and --operation, or --run");
}

/* What is to be captured. `*given` receives the file's name for messages. */
static bool read_subject(const struct cli_call *call, const char *work,
                         struct known_operation *known, struct case_list *cases,
                         struct submission_file *file, struct path *given, struct error *err) {
    SCOPED(catalog_run_free) struct catalog_run run = {0};
    if (cli_flag(call, "run"))
        return indexed_run_open(call, &run, known, cases, err) &&
               indexed_run_source(call, &run, work, file, given, err);
    *given = path_format("%s", call->operands[0]);
    return operation_obtain(call, cli_value(call, "operation"), known, err) &&
           choose_cases(call, &known->operation, cases, err) &&
           submission_file_open(given->text, work, file, err);
}

static bool run_capture(const struct cli_call *call, struct error *err) {
    SCOPED(work_folder_close) struct work_folder work = {0};
    SCOPED(known_operation_free) struct known_operation known = {0};
    struct submission_file file = {0};
    struct case_list cases;
    struct path output;
    struct path given;
    if (!check_usage(call, err) || !work_folder_open(call, &work, err) ||
        !read_subject(call, work.path.text, &known, &cases, &file, &given, err) ||
        !read_options(call, &file, &output, err))
        return false;
    SCOPED(capture_free)
    struct capture capture = {
        .task = {capture_interpreter(call), work.path.text, &file, &known, &cases},
        .name = file.name,
        .license = cli_value(call, "license")};
    print_progress(
        "This executes %s on this machine. Agents get only the device code that it runs.",
        given.text);
    if (capture_record(&capture, err) && capture_verify(&capture, call, NULL, err))
        return keep(call, &capture, output.text, err);
    error_prefix(err, "%s", given.text);
    struct error verdict = *err;
    if (verdict.code != ERR_FALSE || !cli_flag(call, "even-if-wrong")) return false;
    if (!capture.shows_the_fault)
        return FAIL_ADVISING(
            err, "No bundle is kept, as no replay is known to be wrong in the same way.");
    if (!keep(call, &capture, output.text, err)) return false;
    *err = verdict;
    error_advise(err, "The bundle is kept: `krerun-agent check %s` shows the same.", output.text);
    return false;
}

const struct cli_command capture_command = {
    .name = "capture",
    .operands = {"[FILE]"},
    .summary = "Make a bundle from a PyTorch, Triton or CUDA kernel in Python",
    .details =
        "This EXECUTES the file with your rights: capture only what you would run. Agents\n"
        "never run it; they replay its device work. FILE is a GPU MODE submission, "
        "FILE.py:FUNCTION, or\n"
        "a SOL-ExecBench or FlashInfer-Bench solution's JSON. It needs a GPU and PyTorch. Exits "
        "with 1\n"
        "if the kernel is wrong, and with 2 if it cannot be captured.",
    .options =
        {{.name = "operation",
          .placeholder = "NAME",
          .help = "what it computes; see `krerun operations`"},
         OPTION_CASE,
         {.name = "run",
          .placeholder = "RUN",
          .help = "take the operation, the cases and the source from this KernelIndex run"},
         {.name = "catalog",
          .placeholder = "FILE",
          .help = "the index's export, instead of fetching it"},
         {.name = "index",
          .placeholder = "URL",
          .variable = "KRERUN_INDEX",
          .help = "default " DEFAULT_INDEX},
         {.name = "yes", .help = "execute the fetched source without asking"},

         OPTION_BUNDLE_OUTPUT,
         {.name = "name", .placeholder = "NAME", .help = "the bundle's name; default the file's"},
         {.name = "license",
          .placeholder = "SPDX",
          .help = "the source's licence, for the manifest"},
         {.name = "even-if-wrong", .help = "keep the bundle of a kernel that is itself wrong"},
         OPTION_PYTHON,
         OPTION_KEEP,
         OPTION_REPLAY_TIME_LIMIT,
         OPTION_SERVER,
         OPTION_STATE,
         OPTION_JSON},
    .run = run_capture,
};
