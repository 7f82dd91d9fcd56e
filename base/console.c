#include "base/console.h"

#include <inttypes.h>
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

static int bar_columns; /* on the screen now */

void progress_bar_draw(const char *unit, uint64_t done, uint64_t total) {
    static const char full[] = "##############################";
    const int width = sizeof full - 1;
    if (!isatty(STDERR_FILENO)) return;
    int filled = (int)(width * ((double)done / (double)max_u64(total, 1)));
    bar_columns = fprintf(stderr, "\r[%-*.*s] %" PRIu64 " of %" PRIu64 " %s", width, filled, full,
                          done, total, unit);
}

void progress_bar_clear(void) {
    if (bar_columns > 0) fprintf(stderr, "\r%*s\r", bar_columns, "");
    bar_columns = 0;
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

void print_json_line(const json_t *value) {
    buffer_scoped text = {0};
    json_append_compact(&text, value);
    puts(buffer_text(&text));
    fflush(stdout);
}

void print_failure(const char *program, const struct error *err) {
    print_progress("%s: %s", program, err->message);
    if (err->remedy[0]) print_progress("  %s", err->remedy);
}
