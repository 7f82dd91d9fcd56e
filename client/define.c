/* krerun define: makes an operation from a definition, a reference and an honest kernel. */
#include "base/console.h"
#include "client/bundle_options.h"
#include "client/capture/capturing.h"
#include "client/commands.h"
#include "kernels/defined.h"
#include "protocol/plan.h"

/* A tolerance that lets most of a negative control through deserves a second look. */
#define DOUBTFUL_SHARE 0.5

/* One of the two programs in the folder: NAME.py with a function NAME, or else NAME/plan.json. */
struct part {
    const char *name;
    struct path work;
    struct submission_file file;
    struct capture capture;
    bool is_captured;
};

static void part_free(struct part *part) {
    capture_free(&part->capture);
}

static bool find_part(const char *folder, const char *work, struct part *part, struct error *err) {
    part->work = path_join(work, part->name);
    part->is_captured = path_exists(path_format("%s/%s.py", folder, part->name).text);
    if (part->is_captured)
        return submission_file_open(path_format("%s/%s.py:%s", folder, part->name, part->name).text,
                                    part->work.text, &part->file, err) &&
               python_check_recorder(err);
    return path_exists(path_format("%s/%s/plan.json", folder, part->name).text) ||
           FAIL(err, ERR_NOT_FOUND, "docs/operations.md shows what the folder holds.",
                "%s has neither %s.py nor %s/plan.json", folder, part->name, part->name);
}

static bool make_part(const struct cli_call *call, const struct known_operation *known,
                      bool is_reference, struct part *part, struct error *err) {
    struct capture *capture = &part->capture;
    capture->task =
        (struct python_task){capture_interpreter(call), part->work.text, &part->file, known,
                             &known->operation.cases,   is_reference};
    capture->name = part->name;
    if (!folder_make(part->work.text, 0700, err)) return false;
    if (part->is_captured)
        return capture_record(capture, err) || FAIL_WITHIN(err, "%s.py", part->name);
    struct operation operation = known->operation;
    if (is_reference) definition_widen(&operation);
    struct path folder = path_join(call->operands[0], part->name);
    struct path plan = path_join(folder.text, "plan.json");
    json_auto_t *source = json_read_file(plan.text, 2 * BUNDLE_MANIFEST_LIMIT, err);
    if (!source) return false;
    capture->bundle = pack_from_folder(source, &operation, folder.text, err);
    return capture->bundle || FAIL_WITHIN(err, "%s", plan.text);
}

/* `known` becomes the operation with the reference, which the part gives up. */
static bool attach_reference(struct known_operation *known, struct part *part, struct error *err) {
    struct bundle *bundle = part->capture.bundle;
    struct operation widened = known->operation;
    struct reference_bundle reference = {bundle->digest, .captured = part->is_captured};
    definition_widen(&widened);
    if (!bundle_check_plans(bundle, &widened, &reference.buffer_bytes, err)) return false;
    if (part->capture.build.reads_on_host)
        return FAIL(
            err, ERR_MALFORMED, "Write it without .item(), .cpu() or shapes that depend on values.",
            "the reference reads from the GPU in mid-call, so its work may depend on its inputs");
    json_auto_t *definition = json_copy(known->definition);
    json_object_set_new(definition, "reference", record_write(reference_bundle_fields, &reference));
    known_operation_free(known);
    if (!defined_read(definition, known, err)) return false;
    part->capture.bundle = NULL;
    return defined_attach(known, bundle, err);
}

static bool prove(const struct cli_call *call, const struct known_operation *known,
                  struct part *kernel, struct error *err) {
    struct capture *capture = &kernel->capture;
    const struct measurement *measurement = &capture->replay.check.measurement;
    struct path draft = path_join(kernel->work.text, "draft.operation");
    if (!defined_folder_write(known, draft.text, err)) return false;
    bool passed = kernel->is_captured
                      ? capture_verify(capture, call, draft.text, err)
                      : replay_bundle(call, kernel->work.text, capture->bundle, draft.text,
                                      &capture->replay, err) &&
                            (measurement->correctness == CORRECTNESS_PASSED ||
                             FAIL(err, ERR_FALSE, NULL, "%s", measurement->failure.message));
    if (measurement->failure.reason == FAILURE_CONTROL_MISSED)
        return FAIL(err, ERR_FALSE, "Tighten it, or draw inputs whose results vary more.", "%s",
                    measurement->failure.message);
    if (!passed && err->code == ERR_FALSE && measurement->failure.reason == FAILURE_WRONG_OUTPUT)
        return FAIL(err, ERR_FALSE,
                    "One of the two is wrong, or the tolerance is too tight for an honest kernel.",
                    "the kernel and the reference disagree: %s", measurement->failure.message);
    if (!passed) return FAIL_WITHIN(err, "the kernel");
    return measurement_check_cases(measurement, &known->operation.cases, err) ||
           FAIL(err, ERR_MALFORMED, "Leave \"cases\" out of its plan.",
                "the kernel does not cover the operation's cases");
}

static void print_result(const struct cli_call *call, const struct known_operation *known,
                         const struct replay_result *proof, const char *folder) {
    const struct measurement *measurement = &proof->check.measurement;
    json_auto_t *result =
        json_pack("{s:s, s:s, s:o, s:O}", "name", known->operation.name, "operation",
                  digest_text(&known->operation.digest).text, "folder", json_printable(folder),
                  "measurement", json_object_get(proof->receipt.body, "measurement"));
    bool as_text = !cli_flag(call, "json");
    if (as_text) {
        print_line("Defined %s in %s, and proved it on %s", known->operation.name, folder,
                   measurement->device.hardware.product);
        print_line("  %-36s %9s   refused of: %5s %9s %13s", "case", "max error", "zeros",
                   "constant", "other inputs");
    } else {
        print_json(result);
    }
    for (size_t i = 0; i < measurement->case_count; i++) {
        const struct case_result *item = &measurement->cases[i];
        const struct refusals *refused = &item->refusals;
        if (as_text)
            print_line("  %-36s %9.2g %18.1f%% %8.1f%% %12.1f%%", axes_text(&item->axes).text,
                       item->max_error, 100 * refused->zeros, 100 * refused->constant,
                       100 * refused->other_inputs);
    }
    if (measurement_least_refusal(measurement) < DOUBTFUL_SHARE)
        print_progress(
            "The tolerance lets most elements of a negative control through. Is it too loose?");
}

static bool read_definition(const char *folder, struct known_operation *known, struct error *err) {
    struct path path = path_join(folder, DEFINITION_NAME);
    json_auto_t *definition = json_read_file(path.text, DEFINITION_LIMIT, err);
    if (!definition) return false;
    if (json_object_get(definition, "reference") || json_object_get(definition, "admission"))
        return FAIL(err, ERR_MALFORMED, "Name the folder that you wrote, or remove those members.",
                    "%s has a \"reference\" or an \"admission\", which this command adds",
                    path.text);
    return defined_read(definition, known, err) || FAIL_WITHIN(err, "%s", path.text);
}

static bool run_define(const struct cli_call *call, struct error *err) {
    const char *folder = call->operands[0];
    SCOPED(work_folder_close) struct work_folder work = {0};
    SCOPED(known_operation_free) struct known_operation known = {0};
    SCOPED(part_free) struct part reference = {"reference"};
    SCOPED(part_free) struct part kernel = {"kernel"};
    struct path state;
    uint64_t seconds;
    if (!cli_state_folder(call, &state, err) ||
        !cli_number(call, "time-limit", 1, MAX_REPLAY_SECONDS, &seconds, err) ||
        !read_definition(folder, &known, err) || !work_folder_open(call, &work, err) ||
        !find_part(folder, work.path.text, &reference, err) ||
        !find_part(folder, work.path.text, &kernel, err))
        return false;
    struct path output = cli_value(call, "output")
                             ? path_format("%s", cli_value(call, "output"))
                             : path_format("%s.operation", known.operation.name);
    if (!defined_folder_check_free(output.text, known.operation.name, err) ||
        !make_part(call, &known, true, &reference, err) ||
        !attach_reference(&known, &reference, err) ||
        !make_part(call, &known, false, &kernel, err) || !prove(call, &known, &kernel, err))
        return false;
    json_object_set_new(known.definition, "admission",
                        statement_envelope(&kernel.capture.replay.receipt));
    if (!defined_folder_write(&known, output.text, err) ||
        !defined_keep_in_state(&known, state.text, err))
        return false;
    print_result(call, &known, &kernel.capture.replay, output.text);
    return true;
}

const struct cli_command define_command = {
    .name = "define",
    .operands = {"DIR"},
    .summary = "Make an operation from a definition and a reference in PyTorch",
    .details =
        "DIR holds operation.json, reference.py and an honest kernel.py; both files are EXECUTED. "
        "This\n"
        "proves on the GPU that the tolerance passes the kernel, and refuses zeros, a constant and "
        "the\n"
        "answer to other inputs. `krerun-coordinator accept` then adds the result to a network.",
    .options = {{.name = "output",
                 .placeholder = "DIR",
                 .help = "where to put it; default NAME.operation"},
                OPTION_PYTHON,
                OPTION_KEEP,
                OPTION_REPLAY_TIME_LIMIT,
                OPTION_STATE,
                OPTION_JSON},
    .run = run_define,
};
