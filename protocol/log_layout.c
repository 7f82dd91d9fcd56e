#include "protocol/log_layout.h"

#include <string.h>

#include "base/encoding.h"

#define BUNDLES "bundles/"

struct label log_bundle_path(const struct digest *bundle) {
    struct label path;
    TEXT_FORMAT(path.text, BUNDLES "%s.json", digest_hex(bundle).text);
    return path;
}

bool log_parse_bundle_path(const char *path, struct digest *bundle) {
    if (!text_starts_with(path, BUNDLES)) return false;
    const char *hex = path + strlen(BUNDLES);
    return hex_decode(hex, strcspn(hex, "."), bundle->bytes, DIGEST_SIZE) &&
           text_equal(path, log_bundle_path(bundle).text);
}
