/* Where the files of a log lie, in an exported folder and under a coordinator's /log/. */
#ifndef KRERUN_PROTOCOL_LOG_LAYOUT_H
#define KRERUN_PROTOCOL_LOG_LAYOUT_H

#include "base/digest.h"
#include "protocol/tile.h"

#define LOG_URL_PREFIX "/log/"
#define LOG_CHECKPOINT_PATH "checkpoint"
/* The levels that the coordinator shows. They are not evidence: an audit checks them. */
#define LOG_LEVELS_PATH "levels.json"

/* "bundles/DIGEST.json": the manifest of an admitted bundle. */
struct label log_bundle_path(const struct digest *bundle);
bool log_parse_bundle_path(const char *path, struct digest *bundle);

#endif
