#include "base/console.h"

#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "base/text.h"

PRINTF_LIKE(3, 0)
static void emit(FILE *stream, const char *prefix, const char *format, va_list arguments) {
    char line[KIB(8)];
    text_vformat(line, sizeof line, format, arguments);
    text_make_printable(line);
    fprintf(stream, "%s%s\n", prefix, line);
    fflush(stream);
}

void print_line(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    emit(stdout, "", format, arguments);
    va_end(arguments);
}

void print_progress(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    emit(stderr, "", format, arguments);
    va_end(arguments);
}

void print_event(const char *format, ...) {
    char stamp[32] = "";
    struct tm parts;
    time_t now = time(NULL);
    if (gmtime_r(&now, &parts)) strftime(stamp, sizeof stamp, "%Y-%m-%dT%H:%M:%SZ ", &parts);
    va_list arguments;
    va_start(arguments, format);
    emit(stderr, stamp, format, arguments);
    va_end(arguments);
}

bool ask_yes_or_no(const char *question) {
    char answer[8];
    if (!isatty(STDIN_FILENO)) return false;
    print_progress("%s [y/N]", question);
    return fgets(answer, sizeof answer, stdin) &&
           (text_equal(answer, "y\n") || text_equal(answer, "yes\n"));
}

void print_json(const json_t *value) {
    buffer_scoped text = {0};
    json_append_indented(&text, value);
    fputs(buffer_text(&text), stdout);
    fflush(stdout);
}

void print_failure(const char *program, const struct error *err) {
    print_progress("%s: %s", program, err->message);
    if (err->remedy[0]) print_progress("  %s", err->remedy);
}
