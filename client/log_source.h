/* A log's files, from an exported folder or over HTTP. Nothing that is read here is trusted. */
#ifndef KRERUN_CLIENT_LOG_SOURCE_H
#define KRERUN_CLIENT_LOG_SOURCE_H

#include "base/http.h"

/* A zeroed value can be closed. */
struct log_source {
    const char *location;
    struct http_client *http; /* NULL for a folder */
    const char *prefix;       /* of the paths under the URL */
};

/* A URL may be a coordinator's, or that of the folder that holds the checkpoint. */
bool log_source_open(struct log_source *source, const char *location, struct error *err);
void log_source_close(struct log_source *source);
bool log_source_is_coordinator(const struct log_source *source);

/* ERR_NOT_FOUND if there is no such file. */
bool log_source_read(const struct log_source *source, const char *path, size_t limit,
                     struct buffer *out, struct error *err);
/* For a file that the log's own checkpoint calls for: one that is missing or too long is ERR_FALSE.
 */
bool log_source_need(const struct log_source *source, const char *path, size_t limit,
                     struct buffer *out, struct error *err);

#endif
