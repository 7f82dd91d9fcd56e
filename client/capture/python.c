#include "client/capture/python.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/encoding.h"
#include "base/process.h"
#include "client/capture/trace.h"
#include "kernels/device/harness.h"
#include "protocol/expression.h"

#define RECORDER_NAME "libkrerun-recorder.so"
#define INPUT_SETS 3
/* Enough for torch.compile to reach its CUDA graph. */
#define WARM_UPS 3

/* The build embeds the files of krerun_capture/. */
#define DRIVER_FILES(X)                                                                            \
    X(__init__)                                                                                    \
    X(__main__)                                                                                    \
    X(addresses)                                                                                   \
    X(allocations) X(common) X(contents) X(recording) X(submission) X(tensors) X(tuning)
#define DECLARE_FILE(name) extern const char python_##name[];
DRIVER_FILES(DECLARE_FILE)

static struct path recorder_path(void) {
    return path_join(process_folder().text, "../lib/krerun/" RECORDER_NAME);
}

bool python_check_recorder(struct error *err) {
    return path_exists(recorder_path().text) ||
           FAIL(err, ERR_ENVIRONMENT,
                "Use the package, or build with -DCUPTI_INCLUDE_DIR set to a folder with cupti.h "
                "of CUDA 12.5 or newer.",
                "this krerun was built without CUPTI's headers, so it has no " RECORDER_NAME);
}

struct path python_blob_folder(const struct python_task *task) {
    return path_join(task->work, "blobs");
}

static bool write_driver(const char *work, struct error *err) {
#define FILE_ROW(name) {"krerun_capture/" #name ".py", python_##name},
    const char *const files[][2] = {DRIVER_FILES(FILE_ROW){"harness_fill.ptx", harness_ptx},
                                    {"defined_fill.ptx", defined_ptx}};
    for (size_t i = 0; i < ARRAY_LEN(files); i++)
        if (!file_write(path_join(work, files[i][0]).text, files[i][1], strlen(files[i][1]), err))
            return false;
    return true;
}

/* The cases have been checked, so every extent can be evaluated. */
static json_t *describe_tensor(const struct tensor *tensor, const struct axes *axes) {
    json_t *shape = json_array();
    for (size_t i = 0; i < tensor->rank; i++) {
        uint64_t extent = 0;
        struct error unused;
        expression_read_size(tensor->shape[i], axes, 1, INT64_MAX, &extent, &unused);
        json_array_append_new(shape, json_integer((json_int_t)extent));
    }
    return json_pack("{s:s, s:s, s:o}", "name", tensor->name, "dtype", dtype_name(tensor->dtype),
                     "shape", shape);
}

/* The harness's own kernel makes the inputs, so they are those of a rerun's launches. */
static json_t *describe_input(const struct known_operation *known, size_t index,
                              const struct axes *axes, const struct launch_id ids[INPUT_SETS]) {
    const struct tensor *tensor = &known->operation.tensors[index];
    json_t *input = describe_tensor(tensor, axes);
    json_t *sets = json_array();
    uint64_t elements = 0;
    struct error unused;
    tensor_elements(tensor, axes, &elements, &unused);
    for (size_t i = 0; i < INPUT_SETS; i++) {
        struct span span = {.to = elements * dtype_size(tensor->dtype),
                            .stream = operation_input(known, axes, &ids[i], index)};
        char hex[2 * sizeof span + 1];
        hex_encode(hex, &span, sizeof span);
        json_array_append_new(
            sets, json_pack("{s:s, s:s}", "entry",
                            inputs_are_typed(span.stream) ? "defined_fill" : "harness_fill", "span",
                            hex));
    }
    json_object_set_new(input, "sets", sets);
    return input;
}

static json_t *describe_scalar(const struct operation *operation, const json_t *declared) {
    const char *name = json_text_at(declared, "name");
    json_t *value = json_object_get(json_object_get(operation->drawings, name), "value");
    /* Python tells 2 from 2.0, and the JSON that we write does not. */
    return json_pack("{s:s, s:O, s:b}", "name", name, "value", value, "isReal",
                     strstr(json_text_at(declared, "scalar.dtype"), "f") != NULL);
}

static json_t *describe_case(const struct python_task *task, size_t index,
                             const struct launch_id ids[INPUT_SETS]) {
    const struct axes *axes = &task->cases->items[index];
    struct operation operation = task->operation->operation;
    if (task->is_reference) definition_widen(&operation);
    json_t *inputs = json_array();
    json_t *outputs = json_array();
    size_t next = 0;
    size_t i;
    json_t *declared;
    json_array_foreach (json_at(operation.manifest, "spec.inputs"), i, declared)
        json_array_append_new(inputs, json_object_get(declared, "scalar")
                                          ? describe_scalar(&operation, declared)
                                          : describe_input(task->operation, next++, axes, ids));
    for (; next < operation.tensor_count; next++)
        json_array_append_new(outputs, describe_tensor(&operation.tensors[next], axes));
    return json_pack("{s:o, s:o, s:o}", "axes", axes_field.write(NULL, axes), "inputs", inputs,
                     "outputs", outputs);
}

/* The second process warms up once more, which shows a function that counts its calls. */
static json_t *begin_job(const struct python_task *task, unsigned side) {
    const struct submission_file *file = task->file;
    const char *precision = task->operation->operation.reference_precision;
    if (!precision[0]) precision = "fp64";
    return json_pack("{s:s, s:{s:s, s:s, s:s, s:s, s:b}, s:i, s:i, s:s*, s:[]}", "recorder",
                     recorder_path().text, "source", "path", file->path.text, "folder",
                     file->folder.text, "function", file->function, "convention", file->convention,
                     "package", file->is_package, "warmUps", WARM_UPS + (int)side, "padding",
                     (int)side, "widen", task->is_reference ? precision : NULL, "cases");
}

static bool report_failure(const struct python_task *task, const json_t *failure, size_t first_case,
                           struct error *err) {
    const char *kind = json_text_at(failure, "kind");
    enum error_code code = text_equal(kind, "wrong") ? ERR_FALSE : ERR_MALFORMED;
    error_set(err, text_equal(kind, "environment") ? ERR_ENVIRONMENT : code,
              json_text_at(failure, "remedy"), "%s", json_text_at(failure, "message"));
    size_t index = first_case + json_count_at(failure, "case");
    if (json_object_get(failure, "case") && index < task->cases->count)
        error_prefix(err, "%s", axes_text(&task->cases->items[index]).text);
    return false;
}

static json_t *run_driver(const struct python_task *task, const char *name, const json_t *job,
                          size_t first_case, struct error *err) {
    static const char start[] = "import runpy, sys; sys.path[0] = sys.argv[1]; "
                                "runpy.run_module('krerun_capture', run_name='__main__')";
    struct path prefix = path_join(task->work, name);
    struct path result_path = path_format("%s-result.json", prefix.text);
    const char *const arguments[] = {task->interpreter, "-c", start, task->work, prefix.text, NULL};
    int status;
    if (!job) {
        error_set(err, ERR_USAGE, "Rename it.", "the path of the file is not UTF-8");
        return NULL;
    }
    unlink(result_path.text);
    if (!write_driver(task->work, err) ||
        !json_write_file(path_format("%s-job.json", prefix.text).text, job, err))
        return NULL;
    if (!process_run(arguments, NULL, NULL, &status, err)) {
        error_advise(err, "Name a Python that has PyTorch, with --python.");
        return NULL;
    }
    if (!path_exists(result_path.text)) {
        error_set(err, ERR_ENVIRONMENT,
                  "See above for what it printed. Capture needs Python 3.10 or newer.",
                  "%s %s before it had finished", task->interpreter, process_ending(status).text);
        return NULL;
    }
    json_auto_t *result = json_read_file(result_path.text, MIB(1), err);
    json_t *failure = json_object_get(result, "failure");
    return !failure || report_failure(task, failure, first_case, err) ? json_incref(result) : NULL;
}

static const char *const process_names[MOST_PROCESSES] = {"first", "second", "third", "fourth"};

json_t *python_record(const struct python_task *task, unsigned process, struct error *err) {
    unsigned side = process > 0;
    json_auto_t *job = begin_job(task, side);
    for (uint32_t i = 0; i < task->cases->count; i++) {
        struct launch_id ids[INPUT_SETS];
        for (uint32_t set = 0; set < INPUT_SETS; set++)
            ids[set] = (struct launch_id){task->seed, i, side * INPUT_SETS + set};
        json_array_append_new(json_object_get(job, "cases"), describe_case(task, i, ids));
    }
    json_auto_t *result = run_driver(task, process_names[process], job, 0, err);
    if (result && !json_object_get(result, "tools"))
        error_set(err, ERR_ENVIRONMENT, "Capture it again.", "the driver gave no result");
    return json_incref(json_object_get(result, "tools"));
}

json_t *python_read_trace(const struct python_task *task, unsigned process, size_t case_index,
                          struct error *err) {
    return json_read_file(
        path_format("%s/%s-%zu.json", task->work, process_names[process], case_index).text,
        TRACE_LIMIT, err);
}

bool python_probe(const struct python_task *task, const struct digest *seed,
                  const struct wrong_element *element, double *value, struct error *err) {
    struct launch_id ids[INPUT_SETS];
    for (uint32_t set = 0; set < INPUT_SETS; set++)
        ids[set] = (struct launch_id){set == 1 ? *seed : task->seed, (uint32_t)element->case_number,
                                      (uint32_t)element->launch};
    json_auto_t *job = begin_job(task, 0);
    json_array_append_new(json_object_get(job, "cases"),
                          describe_case(task, element->case_number, ids));
    json_object_set_new(
        job, "probe",
        json_pack("{s:s, s:I}", "output", element->tensor, "index", (json_int_t)element->index));
    json_auto_t *result = run_driver(task, "probe", job, element->case_number, err);
    *value = strtod(json_text_at(result, "value"), NULL);
    return result != NULL;
}
