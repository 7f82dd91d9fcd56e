/* The file that is to be captured, and how to call it. */
#ifndef KRERUN_CLIENT_CAPTURE_SUBMISSION_H
#define KRERUN_CLIENT_CAPTURE_SUBMISSION_H

#include "base/files.h"
#include "protocol/axes.h"

#define SOURCE_LIMIT MIB(16)

struct submission_file {
    struct path path, folder; /* the Python file, and where its imports begin */
    char function[96];
    /* "tuple" takes one tuple of the inputs and outputs, "destination" the inputs and then the
     * outputs, "returning" the inputs alone; "either" is one of the last two, by its signature. */
    const char *convention;
    bool is_package;
    char name[NAME_SIZE];
    /* Of the text with plain line ends and no byte order mark, and of the bytes as they are. */
    struct digest digest, raw_digest;
    struct digest executed; /* of the bytes at `path` */
};

/* `given` is FILE.py, FILE.py:FUNCTION or a solution's JSON, whose files are written under `work`.
 * Nothing is executed. */
bool submission_file_open(const char *given, const char *work, struct submission_file *file,
                          struct error *err);
/* Executes a copy under `work` instead, so that nothing beside the file can be imported. */
bool submission_file_isolate(struct submission_file *file, const char *work, struct error *err);
bool submission_file_check_unchanged(const struct submission_file *file, struct error *err);

#endif
