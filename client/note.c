/* krerun note: a signed remark on a run. */
#include <inttypes.h>

#include "base/console.h"
#include "client/commands.h"
#include "client/remote.h"

#define NOTE_FILE_LIMIT KIB(64)

static bool read_type(const struct cli_call *call, enum note_type *type, struct error *err) {
    const char *name = cli_value(call, "type");
    unsigned place = NOTE_ENVIRONMENT;
    if (!name || text_find_name(note_type_names, name, &place)) {
        *type = (enum note_type)place;
        return true;
    }
    return FAIL(err, ERR_USAGE,
                "Use environment_note, reproduced, could_not_reproduce or regression_observed.",
                "'%.40s' is not a type of note", name);
}

/* An editor's line ends, and blank lines around the text, are no part of it. */
static void tidy(const char *text, struct buffer *out) {
    for (; *text; text++)
        if (*text != '\r' && (*text != '\n' || out->size)) buffer_append(out, text, 1);
    while (out->size && (out->data[out->size - 1] == '\n' || out->data[out->size - 1] == ' '))
        buffer_truncate(out, out->size - 1);
}

static bool read_text(const struct cli_call *call, struct note_text *note, struct error *err) {
    const char *path = cli_value(call, "file");
    buffer_scoped file = {0};
    buffer_scoped text = {0};
    if (!path == !call->operands[1])
        return FAIL(err, ERR_USAGE, NULL, "give either TEXT or --file");
    if (path && !file_read_text(path, NOTE_FILE_LIMIT, &file, err)) return false;
    tidy(path ? buffer_text(&file) : call->operands[1], &text);
    note->salt = digest_random();
    return note_text_set(note, buffer_text(&text), err);
}

static bool run_note(const struct cli_call *call, struct error *err) {
    SCOPED(remote_close) struct remote remote = {0};
    SCOPED(statement_free) struct statement statement = {0};
    struct note note;
    struct note_text text;
    struct draft draft = {.kind = STATEMENT_NOTE, .fields = note_fields, .body = &note};
    struct submission submission;
    if (!read_type(call, &note.type, err) || !read_text(call, &text, err)) return false;
    note.text = note_text_digest(&text);
    if (!remote_open(call, &remote, err) ||
        !remote_find_run(remote.http, call->operands[0], &draft.subject, err) ||
        !remote_introduce(call, &remote, err) || !remote_sign(&remote, draft, &statement, err) ||
        !remote_submit_note(&remote, &statement, &text, &submission, err))
        return false;
    json_auto_t *result = json_pack("{s:s, s:I}", "run", digest_text(&draft.subject).text, "entry",
                                    (json_int_t)submission.entry);
    if (cli_flag(call, "json"))
        print_json(result);
    else
        print_line("Your note on run %s is entry %" PRIu64 ".", digest_short(&draft.subject).text,
                   submission.entry);
    return true;
}

const struct cli_command note_command = {
    .name = "note",
    .operands = {"RUN", "[TEXT]"},
    .summary = "Add a public, signed remark to a run",
    .details = "It has at most 2,000 characters, and never changes a level. You cannot edit or "
               "remove it; the\noperator can take its text down.",
    .options =
        {{.name = "type",
          .placeholder = "TYPE",
          .help =
              "reproduced, could_not_reproduce or regression_observed; default environment_note"},
         {.name = "file", .placeholder = "FILE", .help = "read the text from this file"},
         OPTION_SERVER,
         OPTION_STATE,
         OPTION_JSON},
    .run = run_note,
};
