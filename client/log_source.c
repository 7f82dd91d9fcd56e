#include "client/log_source.h"

#include "base/files.h"
#include "protocol/checkpoint.h"
#include "protocol/log_layout.h"

bool log_source_read(const struct log_source *source, const char *path, size_t limit,
                     struct buffer *out, struct error *err) {
    if (!source->http) return file_read(path_join(source->location, path).text, limit, out, err);
    return http_send(source->http,
                     &(struct http_request){.path = path_format("%s%s", source->prefix, path).text,
                                            .limit = limit},
                     out, err);
}

bool log_source_need(const struct log_source *source, const char *path, size_t limit,
                     struct buffer *out, struct error *err) {
    if (log_source_read(source, path, limit, out, err)) return true;
    if (err->code != ERR_NOT_FOUND && err->code != ERR_TOO_LARGE) return false;
    return FAIL(err, ERR_FALSE, "Fetch or export the log again; if it stays so, do not trust it.",
                "%s %s", path,
                err->code == ERR_NOT_FOUND ? "is missing" : "is longer than it can be");
}

bool log_source_open(struct log_source *source, const char *location, struct error *err) {
    static const char *const prefixes[] = {LOG_URL_PREFIX, "/"};
    source->location = location;
    if (!http_is_url(location))
        return path_exists(path_join(location, LOG_CHECKPOINT_PATH).text) ||
               FAIL(err, ERR_NOT_FOUND,
                    "Name a folder from `krerun-coordinator export-log`, or a URL that starts with "
                    "http.",
                    "%s is not a log: it has no checkpoint", location);
    source->http = http_open(location, err);
    for (size_t i = 0; source->http && i < ARRAY_LEN(prefixes); i++) {
        buffer_scoped checkpoint = {0};
        source->prefix = prefixes[i];
        if (log_source_read(source, LOG_CHECKPOINT_PATH, CHECKPOINT_LIMIT, &checkpoint, err))
            return true;
        if (err->code != ERR_NOT_FOUND) return false;
        error_set(err, ERR_NOT_FOUND, "Name a coordinator, or the URL of an exported log's folder.",
                  "%s serves no checkpoint", location);
    }
    return false;
}

void log_source_close(struct log_source *source) {
    http_close(&source->http);
}

bool log_source_is_coordinator(const struct log_source *source) {
    return source->http && text_equal(source->prefix, LOG_URL_PREFIX);
}
