#include "client/capture/capturing.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/console.h"
#include "kernels/element.h"
#include "kernels/packing.h"

const char *capture_interpreter(const struct cli_call *call) {
    return cli_value(call, "python") ? cli_value(call, "python") : "python3";
}

bool work_folder_open(const struct cli_call *call, struct work_folder *work, struct error *err) {
    const char *kept = cli_value(call, "keep");
    const char *temporary = getenv("TMPDIR");
    struct path made = kept ? path_format("%s", kept)
                            : path_format("%s/krerun-capture-XXXXXX",
                                          temporary && temporary[0] ? temporary : "/tmp");
    if (kept && (!folder_check_free(kept, err) || !folder_make(kept, 0700, err)))
        return FAIL_WITHIN(err, "--keep");
    if ((!kept && !mkdtemp(made.text)) || !realpath(made.text, work->path.text))
        return FAIL(err, ERR_ENVIRONMENT, "Set TMPDIR to a folder with room.", "cannot make %s: %s",
                    made.text, strerror(errno));
    work->is_temporary = !kept;
    return true;
}

void work_folder_close(struct work_folder *work) {
    if (work->is_temporary) folder_remove(work->path.text);
}

void capture_free(struct capture *capture) {
    json_decref(capture->tools);
    build_free(&capture->build);
    bundle_free(&capture->bundle);
    replay_result_free(&capture->replay);
}

static bool read_blob(const void *folder, const char *name, struct buffer *data,
                      struct error *err) {
    return file_read(path_join(folder, name).text, BLOB_LIMIT, data, err);
}

static json_t *plan_source(const struct capture *capture) {
    const struct submission_file *file = capture->task.file;
    const struct build *build = &capture->build;
    json_t *provenance = json_pack(
        "{s:s, s:s, s:O, s:o*}", "source", digest_text(&file->digest).text, "entry", file->function,
        "tools", capture->tools, "readsOnHost", build->reads_on_host ? json_true() : NULL);
    return json_pack("{s:i, s:s, s:s, s:s, s:s*, s:o, s:O, s:O, s:O, s:O}", "version", 1, "name",
                     capture->name, "operation", capture->task.operation->operation.name,
                     "language", "python", "license", capture->license, "capture", provenance,
                     "modules", build->modules, "constants", build->constants, "plans",
                     build->plans, "cases", build->cases);
}

/* From the traces of the first process and of a later one. */
static bool build_plans(const struct python_task *task, unsigned later, bool keeps_leftovers,
                        struct build *build, struct error *err) {
    struct operation operation = task->operation->operation;
    if (task->is_reference) definition_widen(&operation);
    build_free(build);
    *build = build_begin(&operation, keeps_leftovers);
    bool built = true;
    for (size_t i = 0; built && i < task->cases->count; i++) {
        json_auto_t *first = python_read_trace(task, 0, i, err);
        json_auto_t *second = first ? python_read_trace(task, later, i, err) : NULL;
        built = second && (build_add_case(build, first, second, err) ||
                           FAIL_WITHIN(err, "%s", axes_text(&task->cases->items[i]).text));
    }
    build->operation = NULL;
    return built;
}

static bool make_bundle(struct capture *capture, struct error *err) {
    const struct python_task *task = &capture->task;
    struct operation operation = task->operation->operation;
    if (task->is_reference) definition_widen(&operation);
    json_auto_t *source = plan_source(capture);
    struct path blobs = python_blob_folder(task);
    bundle_free(&capture->bundle);
    capture->bundle =
        pack_bundle(source, &operation, &(struct file_source){read_blob, blobs.text}, err);
    if (!capture->bundle && err->code != ERR_ENVIRONMENT)
        error_advise(err, "docs/plans.md has a bundle's limits; fewer cases or kernels may fit.");
    return capture->bundle || FAIL_WITHIN(err, "what it does is not a valid plan");
}

static bool look_for_hidden_leftovers(struct capture *capture, struct error *err) {
    if (capture->build.keeps_leftovers || !capture->build.may_hide_leftovers) return true;
    for (unsigned process = 2; process < MOST_PROCESSES; process++) {
        SCOPED(build_free) struct build other = {0};
        print_progress("Recording %s again, since its arguments may hold leftovers.",
                       capture->name);
        json_auto_t *tools = python_record(&capture->task, process, err);
        if (!tools || !build_plans(&capture->task, process, false, &other, err)) return false;
        build_take_in(&capture->build, &other);
    }
    return submission_file_check_unchanged(capture->task.file, err);
}

bool capture_record(struct capture *capture, struct error *err) {
    capture->task.seed = digest_random();
    for (unsigned side = 0; side < 2; side++) {
        print_progress("Recording %s, %s.", capture->name,
                       side ? "again with other inputs and addresses" : "after its warm-up");
        json_decref(capture->tools);
        capture->tools = python_record(&capture->task, side, err);
        if (!capture->tools) return false;
    }
    if (!submission_file_check_unchanged(capture->task.file, err)) return false;
    /* A reference has no check that would show a byte wrongly cleared, and needs no stable digest.
     */
    return build_plans(&capture->task, 1, capture->task.is_reference, &capture->build, err) &&
           look_for_hidden_leftovers(capture, err) && make_bundle(capture, err);
}

/* Whether the replay's wrong value is the original's, as nearly as two runs of one kernel are. */
static bool errs_alike(const struct operation *operation, const struct wrong_element *element,
                       double original) {
    for (size_t i = 0; i < operation->tensor_count; i++) {
        const struct tensor *tensor = &operation->tensors[i];
        uint64_t bits = 0;
        if (!text_equal(tensor->name, element->tensor) ||
            !element_from_hex(tensor->dtype, element->actual, &bits))
            continue;
        double replayed = element_value(tensor->dtype, &bits);
        return (isnan(replayed) && isnan(original)) || replayed == original ||
               fabs(replayed - original) <= element->tolerance;
    }
    return false;
}

/* Asks the submission for the element that the replay got wrong, from the same inputs. */
static bool consult_original(struct capture *capture, struct error *err) {
    const struct measurement *measurement = &capture->replay.check.measurement;
    const struct wrong_element *element = &measurement->failure.element;
    double value;
    if (!element->tensor[0] || element->case_number >= capture->task.cases->count) return true;
    print_progress("The replay is wrong. Asking the original for the same element.");
    if (!python_probe(&capture->task, &measurement->seed, element, &value, err)) return false;
    if (fabs(value - element->expected) <= element->tolerance) return true;
    capture->shows_the_fault = errs_alike(&capture->task.operation->operation, element, value);
    return FAIL(err, ERR_FALSE, "Correct it.", "it is wrong: %s; the original gives %.10g there",
                measurement->failure.message, value);
}

static bool refuse_replay(struct capture *capture, struct error *err) {
    const struct failure *failure = &capture->replay.check.measurement.failure;
    const char *suspect = capture->build.suspect;
    /* PyTorch has no guards, so the original does not show a stray write or read. */
    capture->shows_the_fault = !failure->element.tensor[0] && !suspect[0];
    if (capture->shows_the_fault)
        return FAIL(err, ERR_FALSE, "Check its bounds, with compute-sanitizer for one.",
                    "it is wrong when replayed: %s", failure->message);
    error_set(err, ERR_MALFORMED, NULL, "the replay does not do what the original does: %s",
              failure->message);
    if (suspect[0]) return FAIL_ADVISING(err, "The likely cause: %s.", suspect);
    return FAIL_ADVISING(err, "It may read memory that it has not written, or a module's variable "
                              "that an earlier call filled.");
}

static bool replay_passes(const struct capture *capture) {
    return capture->replay.check.measurement.correctness == CORRECTNESS_PASSED;
}

static bool replay(struct capture *capture, const struct cli_call *call, const char *definition,
                   struct error *err) {
    return replay_bundle(call, capture->task.work, capture->bundle, definition, &capture->replay,
                         err);
}

static bool replay_verbatim(struct capture *capture, const struct cli_call *call,
                            const char *definition, struct error *err) {
    print_progress("Replaying it with every byte of its arguments as they were.");
    return build_plans(&capture->task, 1, true, &capture->build, err) &&
           make_bundle(capture, err) && replay(capture, call, definition, err);
}

/* Zeroing a byte that was no leftover can mend a wrong kernel, as it would one that adds a random
 * number. If so, `capture` becomes the one that has all its bytes, and fails. */
static bool passes_verbatim_too(struct capture *capture, const struct cli_call *call,
                                const char *definition, struct error *err) {
    if (!capture->build.leftover_bytes) return true;
    SCOPED(capture_free)
    struct capture verbatim = {capture->task, capture->name, capture->license,
                               json_incref(capture->tools)};
    if (!replay_verbatim(&verbatim, call, definition, err)) return false;
    if (replay_passes(&verbatim)) return true;
    struct capture cleared = *capture;
    *capture = verbatim;
    verbatim = cleared;
    if (!consult_original(capture, err)) return false;
    error_set(err, ERR_MALFORMED, NULL,
              "its result depends on bytes of its arguments that vary: %s",
              capture->replay.check.measurement.failure.message);
    return FAIL_ADVISING(err, "The likely cause: %s.",
                         cleared.build.suspect[0] ? cleared.build.suspect
                                                  : "a number that looks like an address");
}

bool capture_verify(struct capture *capture, const struct cli_call *call, const char *definition,
                    struct error *err) {
    print_progress("Replaying it with libcuda alone, and checking every launch.");
    if (!replay(capture, call, definition, err)) return false;
    if (replay_passes(capture)) return passes_verbatim_too(capture, call, definition, err);
    if (!consult_original(capture, err)) return false;
    /* What looked like leftovers may have mattered, unless it may have come from the inputs. */
    if (!capture->build.leftover_bytes || capture->build.differs_after_reading)
        return refuse_replay(capture, err);
    return replay_verbatim(capture, call, definition, err) &&
           (replay_passes(capture) || refuse_replay(capture, err));
}
