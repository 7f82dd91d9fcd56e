/* krerun-agent check: runs a bundle here and signs a receipt, with no server. */
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/commands.h"
#include "agent/membership.h"
#include "agent/supervisor.h"
#include "base/clock.h"
#include "base/console.h"
#include "base/encoding.h"
#include "kernels/builtin.h"
#include "protocol/bundle_folder.h"
#include "protocol/facts.h"
#include "protocol/plan.h"

static const struct {
    enum error_code code;
    const char *remedy;
} outcomes[] = {
    [FAILURE_UNSUPPORTED_CODE] = {ERR_ENVIRONMENT,
                                  "Pack code that is built for this GPU, use another GPU, or for "
                                  "newer PTX update the driver."},
    [FAILURE_BAD_PLAN] = {ERR_MALFORMED, "Correct plan.json and pack the bundle again."},
    [FAILURE_BUNDLE_UNAVAILABLE] = {ERR_MALFORMED, "Pack the bundle again."},
    [FAILURE_OUT_OF_MEMORY] =
        {ERR_ENVIRONMENT,
         "Stop other work on the GPU, use a larger one, or pack smaller cases with --case."},
    [FAILURE_TIME_LIMIT] =
        {ERR_ENVIRONMENT,
         "If the kernel does end, raise --time-limit or pack smaller cases with --case."},
    [FAILURE_CONTROL_MISSED] = {ERR_ENVIRONMENT,
                                "This GPU or its driver may be faulty; try another."},
    [FAILURE_CHECKERS_DISAGREE] = {ERR_ENVIRONMENT,
                                   "This GPU or its driver may be faulty; try another."},
    [FAILURE_DRIVER] = {ERR_ENVIRONMENT,
                        "Check the GPU with `nvidia-smi` and the kernel's log, then try again."},
    [FAILURE_EXECUTOR] = {ERR_ENVIRONMENT,
                          "The driver may have crashed on this code; try a newer driver."},
};

static void show_progress(void *context, const char *text) {
    (void)context;
    print_progress("%s", text);
}

static void print_cases(const struct operation *operation, const struct measurement *measurement) {
    if (measurement->case_count)
        print_line("  %-24s %12s %12s %8s %9s", "case", "median", "± MAD", "samples", "GB/s");
    for (size_t i = 0; i < measurement->case_count; i++) {
        const struct case_result *result = &measurement->cases[i];
        struct work work = {0};
        struct error ignored;
        operation_work(operation, &result->axes, &work, &ignored);
        print_line("  %-24s %s %s %8zu %9.0f", axes_text(&result->axes).text,
                   text_padded(text_duration(result->summary.median).text, -12).text,
                   text_padded(text_duration(result->summary.mad).text, -11).text,
                   result->samples.count,
                   (double)(work.bytes_read + work.bytes_written) /
                       (double)max_u64(result->summary.median, 1));
    }
}

static void print_result(const struct bundle *bundle, const struct operation *operation,
                         const struct measurement *measurement, const char *receipt) {
    print_line("%s: %s on %s%s", bundle->name, correctness_names[measurement->correctness],
               measurement->device.hardware.product,
               measurement->device.simulated ? " (simulated: the times are not measured)" : "");
    print_cases(operation, measurement);
    if (measurement->correctness == CORRECTNESS_PASSED)
        print_line("  Geometric mean %s. Every element of every launch matched, and the negative "
                   "control was caught.",
                   text_duration(measurement_aggregate(measurement).ns).text);
    print_line("Receipt: %s", receipt);
}

static bool conclude(const struct cli_call *call, const struct measurement *measurement,
                     struct error *err) {
    const struct failure *failure = &measurement->failure;
    if (measurement->correctness == CORRECTNESS_PASSED) return true;
    if (measurement->correctness == CORRECTNESS_NOT_RUN)
        return FAIL(err, outcomes[failure->reason].code, outcomes[failure->reason].remedy, "%s",
                    failure->message);
    error_set(err, ERR_FALSE, NULL, "%s", failure->message);
    return FAIL_ADVISING(err, "Replay it with: krerun-agent check %s --seed %s", call->operands[0],
                         digest_hex(&measurement->seed).text);
}

/* Before the measurement, which may be long. Only a receipt is ever replaced, and so never a key.
 */
static bool check_output(const char *path, struct error *err) {
    struct stat status;
    if (stat(path, &status) != 0)
        return (path_is_folder(path_parent(path).text) &&
                access(path_parent(path).text, W_OK) == 0) ||
               FAIL(err, ERR_USAGE, "Name a file in a folder that exists and is writable.",
                    "--output: cannot write %s", path);
    SCOPED(statement_free) struct statement earlier = {0};
    bool holds_something = S_ISDIR(status.st_mode) || status.st_size > 0;
    return !holds_something ||
           (statement_open_file(path, &earlier, err) && earlier.kind == STATEMENT_CHECK) ||
           FAIL(err, ERR_USAGE, "Name a new file, or an earlier receipt.",
                "--output: %s exists and is not a receipt", path);
}

static bool read_options(const struct cli_call *call, struct supervision *supervision,
                         struct digest *seed, struct error *err) {
    const char *given = cli_value(call, "seed");
    *seed = digest_random();
    if (cli_value(call, "output") && !check_output(cli_value(call, "output"), err)) return false;
    if (given && !hex_decode(given, strlen(given), seed->bytes, DIGEST_SIZE))
        return FAIL(err, ERR_USAGE,
                    "Copy it from the failure's message or from `krerun status --json`.",
                    "--seed takes 64 lower-case hex digits");
    return cli_number(call, "device", 0, MAX_DEVICE_ORDINAL, &supervision->device_ordinal, err) &&
           cli_number(call, "time-limit", 1, MAX_SECONDS, &supervision->time_limit_seconds, err);
}

static bool run_check(const struct cli_call *call, struct error *err) {
    struct supervision supervision = {.time_limit_seconds = DEFAULT_TIME_LIMIT_SECONDS,
                                      .progress = show_progress};
    struct path state;
    struct digest seed;
    uint64_t buffer_bytes;
    if (!read_options(call, &supervision, &seed, err) || !cli_state_folder(call, &state, err))
        return false;
    SCOPED(bundle_free) struct bundle *bundle = bundle_folder_read(call->operands[0], err);
    SCOPED(known_operation_free) struct known_operation known = {0};
    if (!bundle) return false;
    if (!operation_by_name(bundle->operation_name, &known, err) ||
        !bundle_check_plans(bundle, &known.operation, &buffer_bytes, err))
        return FAIL_WITHIN(err, "%s", call->operands[0]);
    SCOPED(key_free) struct secret_key *key = agent_key_read_or_create(state.text, err);
    if (!key) return false;

    struct check check;
    supervision.scope = fact_key_of(key_public(key));
    if (!supervisor_run(&supervision, bundle, &seed, &check.measurement, err)) return false;
    struct draft draft = {STATEMENT_CHECK,      bundle->digest, {{0}},
                          clock_unix_seconds(), check_fields,   &check};
    SCOPED(statement_free) struct statement receipt = {0};
    /* A host's trouble says nothing about the bundle, so it must not replace an earlier verdict. */
    struct path path = check_receipt_path(state.text, &bundle->digest,
                                          check.measurement.correctness != CORRECTNESS_NOT_RUN);
    if (cli_value(call, "output")) path = path_format("%s", cli_value(call, "output"));
    if (!statement_sign(&draft, key, &receipt, err) ||
        !statement_write_file(&receipt, path.text, err))
        return false;

    if (cli_flag(call, "json")) {
        json_auto_t *result = json_pack(
            "{s:s, s:o, s:O}", "bundle", digest_text(&bundle->digest).text, "receipt",
            json_printable(path.text), "measurement", json_object_get(receipt.body, "measurement"));
        print_json(result);
    } else {
        print_result(bundle, &known.operation, &check.measurement, path.text);
    }
    return conclude(call, &check.measurement, err);
}

const struct cli_command check_command = {
    .name = "check",
    .operands = {"BUNDLE"},
    .summary = "Run a bundle on this GPU and write a signed receipt",
    .details =
        "Needs no server. `krerun publish` turns the receipt into a claim. Exits with 1 if the\n"
        "kernel is wrong or faults, and with 3 if this machine could not run it.",
    .options = {{.name = "output",
                 .placeholder = "FILE",
                 .help = "where to write the receipt; default in the state folder"},
                {.name = "seed",
                 .placeholder = "HEX",
                 .help = "replay the inputs of an earlier rerun"},
                OPTION_DEVICE,
                OPTION_TIME_LIMIT,
                OPTION_STATE,
                OPTION_JSON},
    .run = run_check,
};
