#include "client/capture/replay.h"

#include <string.h>
#include <unistd.h>

#include "base/process.h"
#include "protocol/bundle_folder.h"

#define AGENT_NAME "krerun-agent"

void replay_result_free(struct replay_result *result) {
    statement_free(&result->receipt);
    *result = (struct replay_result){0};
}

/* The agent's last two lines are its error's message and remedy. */
static bool adopt_error(const char *log, int status, struct error *err) {
    buffer_scoped text = {0};
    const char *message =
        file_read(log, MIB(1), &text, err) ? strstr(buffer_text(&text), AGENT_NAME ": ") : NULL;
    if (!message)
        return FAIL(err, ERR_ENVIRONMENT, "Try `krerun-agent check --small`.",
                    "the replay gave no result: " AGENT_NAME " %s", process_ending(status).text);
    message += strlen(AGENT_NAME ": ");
    size_t length = strcspn(message, "\n");
    const char *remedy = message + length + strspn(message + length, "\n ");
    error_set(err, ERR_ENVIRONMENT, NULL, "the replay: %.*s", (int)length, message);
    return FAIL_ADVISING(err, "%.*s", (int)strcspn(remedy, "\n"), remedy);
}

bool replay_bundle(const struct cli_call *call, const char *work, const struct bundle *bundle,
                   const char *definition, struct replay_result *result, struct error *err) {
    struct path state;
    struct path beside = path_join(process_folder().text, AGENT_NAME);
    struct path folder = path_join(work, "replayed.bundle");
    struct path receipt = path_join(work, "receipt.json");
    struct path log = path_join(work, "replay.log");
    const char *limit = cli_value(call, "time-limit");
    const char *const arguments[] = {path_exists(beside.text) ? beside.text : AGENT_NAME,
                                     "check",
                                     folder.text,
                                     "--output",
                                     receipt.text,
                                     "--state",
                                     state.text,
                                     "--time-limit",
                                     limit ? limit : "600",
                                     definition ? "--definition" : NULL,
                                     definition,
                                     NULL};
    int status;
    unlink(receipt.text);
    replay_result_free(result);
    if (!cli_state_folder(call, &state, err) || !bundle_folder_write(bundle, folder.text, err) ||
        !process_run(arguments, path_join(work, "replay.txt").text, log.text, &status, err))
        return false;
    if (!path_exists(receipt.text)) return adopt_error(log.text, status, err);
    if (!statement_open_file(receipt.text, &result->receipt, err) ||
        !statement_read(&result->receipt, STATEMENT_CHECK, check_fields, &result->check, err))
        return false;
    const struct measurement *measurement = &result->check.measurement;
    if (measurement->correctness != CORRECTNESS_NOT_RUN) return true;
    if (measurement->failure.reason == FAILURE_BAD_PLAN && !digest_is_zero(&bundle->capture.source))
        return FAIL(
            err, ERR_MALFORMED,
            "It launches in a way that a plan cannot hold; docs/capture.md lists what one can.",
            "the replay: %s", measurement->failure.message);
    return adopt_error(log.text, status, err);
}
