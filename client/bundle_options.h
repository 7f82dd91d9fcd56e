/* What the commands that make a bundle share. */
#ifndef KRERUN_CLIENT_BUNDLE_OPTIONS_H
#define KRERUN_CLIENT_BUNDLE_OPTIONS_H

#include "base/cli.h"
#include "protocol/bundle.h"

#define OPTION_CASE                                                                                \
    {                                                                                              \
        .name = "case", .placeholder = "AXIS=N,...", .help = "use these cases instead",            \
        .repeatable = true                                                                         \
    }
#define OPTION_BUNDLE_OUTPUT                                                                       \
    {                                                                                              \
        .name = "output", .placeholder = "DIR",                                                    \
        .help = "where to put the bundle; default NAME.bundle"                                     \
    }

bool cases_from_options(const struct cli_call *call, struct case_list *cases, struct error *err);
struct path bundle_output_path(const struct cli_call *call, const char *name);
/* For --json. */
json_t *bundle_summary(const struct bundle *bundle, const char *folder);
/* Packs plan.json's `source`, with the files that it names from `folder`. */
struct bundle *pack_from_folder(json_t *source, const struct operation *operation,
                                const char *folder, struct error *err);

#endif
