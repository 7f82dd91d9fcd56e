#include "base/cli.h"

#include <inttypes.h>
#include <signal.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/console.h"
#include "base/text.h"

static size_t option_count(const struct cli_command *command) {
    size_t count = 0;
    while (count < CLI_MAX_OPTIONS && command->options[count].name) count++;
    return count;
}

static struct label synopsis(const struct cli_command *command) {
    struct label label;
    const char *const *operands = command->operands;
    TEXT_COPY(label.text, command->name);
    for (size_t i = 0; i < CLI_MAX_OPERANDS && operands[i]; i++) {
        struct label start = label;
        TEXT_FORMAT(label.text, "%s %s", start.text, operands[i]);
    }
    return label;
}

static void print_program_help(FILE *stream, const struct cli_program *program) {
    fprintf(stream, "%s\n\nUsage: %s COMMAND [OPTIONS]\n\n", program->summary, program->name);
    for (const struct cli_command *const *row = program->commands; *row; row++)
        if ((*row)->summary) fprintf(stream, "  %-20s %s\n", synopsis(*row).text, (*row)->summary);
    fprintf(stream,
            "\n`%s COMMAND --help` says more. Exit codes: 0 success, 1 the thing checked is\n"
            "false, 2 wrong usage or unreadable input, 3 the environment failed.\n",
            program->name);
}

static void print_command_help(const char *program, const struct cli_command *command) {
    printf("Usage: %s %s [OPTIONS]\n\n", program, synopsis(command).text);
    if (command->summary) printf("%s.\n", command->summary);
    if (command->details) printf("\n%s\n", command->details);
    printf("\n");
    for (size_t i = 0; i < option_count(command); i++) {
        const struct cli_option *option = &command->options[i];
        char spelling[48];
        TEXT_FORMAT(spelling, "--%s %s", option->name,
                    option->placeholder ? option->placeholder : "");
        printf("  %-24s %s%s%s", spelling, option->help, option->required ? " (required)" : "",
               option->repeatable ? " (repeatable)" : "");
        if (option->variable) printf(" [$%s]", option->variable);
        printf("\n");
    }
    printf("  %-24s print this text\n", "--help");
}

static bool add_value(struct cli_call *call, const struct cli_option *option, const char *text,
                      struct error *err) {
    if (!option->repeatable && cli_value(call, option->name))
        return FAIL(err, ERR_USAGE, NULL, "--%s is given twice", option->name);
    if (call->value_count == CLI_MAX_VALUES)
        return FAIL(err, ERR_USAGE, NULL, "more than %d options are given", CLI_MAX_VALUES);
    call->values[call->value_count].name = option->name;
    call->values[call->value_count++].text = text;
    return true;
}

/* Reads the option at `**cursor`, and moves the cursor on if the next word is its value. */
static bool parse_option(struct cli_call *call, char ***cursor, struct error *err) {
    const char *word = **cursor;
    size_t length = strcspn(word, "=");
    for (size_t i = 0; i < option_count(call->command); i++) {
        const struct cli_option *option = &call->command->options[i];
        if (word[1] != '-' || length != strlen(option->name) + 2 ||
            !text_starts_with(word + 2, option->name))
            continue;
        const char *text = word[length] ? word + length + 1 : NULL;
        if (!option->placeholder)
            return text ? FAIL(err, ERR_USAGE, NULL, "--%s takes no value", option->name)
                        : add_value(call, option, "", err);
        if (!text && (*cursor)[1] && !text_starts_with((*cursor)[1], "--")) text = *++*cursor;
        if (!text || !text[0])
            return FAIL(err, ERR_USAGE, NULL, "--%s needs a value: %s", option->name,
                        option->placeholder);
        return add_value(call, option, text, err);
    }
    return FAIL(err, ERR_USAGE, NULL, "unknown option %.*s", (int)length, word);
}

static bool complete_call(struct cli_call *call, struct error *err) {
    const struct cli_command *command = call->command;
    for (size_t i = 0; i < CLI_MAX_OPERANDS; i++)
        if (command->operands[i] && command->operands[i][0] != '[' && !call->operands[i])
            return FAIL(err, ERR_USAGE, NULL, "%s is missing", command->operands[i]);
    for (size_t i = 0; i < option_count(command); i++) {
        const struct cli_option *option = &command->options[i];
        if (cli_value(call, option->name)) continue;
        const char *inherited = option->variable ? getenv(option->variable) : NULL;
        if (inherited && inherited[0]) {
            if (!add_value(call, option, inherited, err)) return false;
        } else if (option->required) {
            return FAIL(err, ERR_USAGE, NULL, "--%s %s%s%s is required", option->name,
                        option->placeholder, option->variable ? " or $" : "",
                        option->variable ? option->variable : "");
        }
    }
    return true;
}

static bool parse_call(struct cli_call *call, char **words, struct error *err) {
    size_t operands = 0;
    bool options_ended = false;
    for (; *words; words++) {
        if (!options_ended && text_equal(*words, "--")) {
            options_ended = true;
        } else if (!options_ended && (*words)[0] == '-' && (*words)[1]) {
            if (!parse_option(call, &words, err)) return false;
        } else if (operands < CLI_MAX_OPERANDS && call->command->operands[operands] && **words) {
            call->operands[operands++] = *words;
        } else {
            return FAIL(err, ERR_USAGE, NULL, "unexpected argument '%s'", *words);
        }
    }
    return complete_call(call, err);
}

static bool asks_for_help(const char *word) {
    return text_equal(word, "--help") || text_equal(word, "-h");
}

static bool run_command(const struct cli_program *program, char **words, struct error *err) {
    const struct cli_command *const *row = program->commands;
    while (*row && !text_equal((*row)->name, words[0])) row++;
    if (!*row) {
        error_set(err, ERR_USAGE, NULL, "unknown command '%s'", words[0]);
        return FAIL_ADVISING(err, "`%s --help` lists the commands; options follow the command.",
                             program->name);
    }
    for (char **word = words + 1; *word && !text_equal(*word, "--"); word++) {
        if (!asks_for_help(*word)) continue;
        print_command_help(program->name, *row);
        return true;
    }
    struct cli_call call = {.command = *row};
    if (parse_call(&call, words + 1, err) && (*row)->run(&call, err)) return true;
    if (!err->remedy[0] && err->code == ERR_USAGE)
        error_advise(err, "See `%s %s --help`.", program->name, (*row)->name);
    return false;
}

int cli_main(const struct cli_program *program, int argc, char **argv) {
    /* A closed pipe or a file size limit should fail the write, which then cleans up. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    if (argc < 2) {
        print_program_help(stderr, program);
        return 2;
    }
    struct error err = {0};
    bool ok = true;
    if (asks_for_help(argv[1]) || text_equal(argv[1], "help"))
        print_program_help(stdout, program);
    else if (text_equal(argv[1], "--version"))
        printf("%s %s\n", program->name, KRERUN_VERSION);
    else if (sodium_init() < 0)
        ok = FAIL(&err, ERR_ENVIRONMENT, "Check that /dev/urandom is readable.",
                  "libsodium cannot start");
    else
        ok = run_command(program, argv + 1, &err);
    if (ok && (fflush(stdout) != 0 || ferror(stdout)))
        ok = FAIL(&err, ERR_ENVIRONMENT, "Check the disk or the pipe that receives it.",
                  "cannot write the result to standard output");
    if (!ok) print_failure(program->name, &err);
    return ok ? 0 : error_exit_code(&err);
}

const char *cli_nth_value(const struct cli_call *call, const char *name, size_t position) {
    for (size_t i = 0; i < call->value_count; i++)
        if (text_equal(call->values[i].name, name) && position-- == 0) return call->values[i].text;
    return NULL;
}

const char *cli_value(const struct cli_call *call, const char *name) {
    return cli_nth_value(call, name, 0);
}

bool cli_flag(const struct cli_call *call, const char *name) {
    return cli_value(call, name) != NULL;
}

bool cli_number(const struct cli_call *call, const char *name, uint64_t min, uint64_t max,
                uint64_t *value, struct error *err) {
    const char *text = cli_value(call, name);
    if (!text || (text_to_u64(text, strlen(text), value) && *value >= min && *value <= max))
        return true;
    return FAIL(err, ERR_USAGE, NULL,
                "--%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'", name, min,
                max, text);
}

bool cli_text(const struct cli_call *call, const char *name, const struct field_type *type,
              char *out, size_t size, struct error *err) {
    json_auto_t *value = json_string(cli_value(call, name));
    return !cli_value(call, name) || type->read(&(struct field){.size = size}, value, out, err) ||
           FAIL_WITHIN(err, "--%s", name);
}

bool cli_state_folder(const struct cli_call *call, struct path *folder, struct error *err) {
    const char *xdg = getenv("XDG_STATE_HOME");
    const char *home = getenv("HOME");
    if (cli_value(call, "state"))
        *folder = path_format("%s", cli_value(call, "state"));
    else if (xdg && xdg[0] == '/')
        *folder = path_join(xdg, "krerun");
    else if (home && home[0])
        *folder = path_join(home, ".local/state/krerun");
    else
        return FAIL(err, ERR_USAGE, "Pass --state DIR or set KRERUN_STATE.",
                    "HOME is not set, so there is no default folder for keys");
    return true;
}
