/* A bundle on disk is a folder: bundle.json, and blobs/ with a file for each digest. */
#ifndef KRERUN_PROTOCOL_BUNDLE_FOLDER_H
#define KRERUN_PROTOCOL_BUNDLE_FOLDER_H

#include "base/files.h"
#include "protocol/bundle.h"

/* Loads every blob and checks its digest. */
struct bundle *bundle_folder_read(const char *folder, struct error *err);
/* Needs the blobs loaded. Replaces an earlier bundle, but no folder that holds anything else. */
bool bundle_folder_write(const struct bundle *bundle, const char *folder, struct error *err);
/* Whether that would be allowed, for a command to ask before long work. */
bool bundle_folder_check_free(const char *folder, struct error *err);

/* Where `krerun-agent check` leaves a bundle's receipt, and `krerun publish` looks for it. One
 * without a verdict on the kernel has a name of its own. */
struct path check_receipt_path(const char *state, const struct digest *bundle, bool has_verdict);

#endif
