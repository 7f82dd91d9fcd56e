/* krerun canonical and krerun digest: the forms and names of JSON documents. */
#include <stdio.h>

#include "base/console.h"
#include "client/commands.h"
#include "protocol/canonical.h"
#include "protocol/manifest.h"

static bool run_canonical(const struct cli_call *call, struct error *err) {
    json_auto_t *document = json_read_file(call->operands[0], MANIFEST_FILE_LIMIT, err);
    if (!document) return false;
    buffer_scoped text = {0};
    canonical_append(&text, document);
    fwrite(text.data, 1, text.size, stdout);
    return true;
}

static bool run_digest(const struct cli_call *call, struct error *err) {
    const char *path = call->operands[0];
    json_auto_t *document = json_read_file(path, MANIFEST_FILE_LIMIT, err);
    if (!document) return false;
    json_auto_t *manifests = json_array();
    json_auto_t *digests = json_array();
    manifest_find_all(document, manifests);
    if (json_array_size(manifests) == 0)
        return FAIL(err, ERR_MALFORMED, "A manifest is an object with apiVersion, kind and spec.",
                    "%s holds no KernelIndex manifest", path);
    size_t i;
    json_t *item;
    json_array_foreach (manifests, i, item) {
        struct digest digest;
        if (!manifest_digest(item, NULL, &digest, err))
            return FAIL_WITHIN(err, "%s, manifest %zu", path, i + 1);
        json_array_append_new(digests,
                              json_pack("{s:O, s:s}", "kind", json_object_get(item, "kind"),
                                        "digest", digest_text(&digest).text));
    }
    if (cli_flag(call, "json")) {
        json_auto_t *result = json_pack("{s:O}", "manifests", digests);
        print_json(result);
    } else {
        json_array_foreach (digests, i, item)
            print_line("%s %s", json_text_at(item, "kind"), json_text_at(item, "digest"));
    }
    return true;
}

const struct cli_command canonical_command = {
    .name = "canonical",
    .operands = {"FILE"},
    .summary = "Print a JSON file's RFC 8785 form",
    .details = "No newline follows it, so it can be piped to sha256sum.",
    .options = {{.name = "json", .help = "changes nothing: the result is JSON already"}},
    .run = run_canonical,
};

const struct cli_command digest_command = {
    .name = "digest",
    .operands = {"FILE"},
    .summary = "Print the kind and digest of each KernelIndex manifest in a file",
    .options = {OPTION_JSON},
    .run = run_digest,
};
