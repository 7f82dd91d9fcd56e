#include "kernels/fetching.h"

#include <inttypes.h>

#include "kernels/defined.h"
#include "protocol/facts.h"

static bool fetch_blob(const struct getter *getter, const struct digest *digest, size_t limit,
                       struct buffer *data, struct error *err) {
    return getter->get(getter->context, network_blob_path(digest).text, limit, data, err);
}

struct bundle *fetch_bundle(const struct getter *getter, const struct digest *digest,
                            struct error *err) {
    buffer_scoped manifest = {0};
    if (!fetch_blob(getter, digest, BUNDLE_MANIFEST_LIMIT, &manifest, err)) return NULL;
    struct bundle *bundle = bundle_from_blob(&manifest, digest, err);
    if (!bundle) return NULL;
    FOR_EACH_ITEM (struct bundle_blob, held, &bundle->blobs) {
        if (fetch_blob(getter, &held->blob.digest, held->blob.bytes, &held->data, err) &&
            blob_check(&held->blob, &held->data, err))
            continue;
        bundle_free(&bundle);
        break;
    }
    return bundle;
}

static json_t *fetch_json(const struct getter *getter, const char *path, struct error *err) {
    buffer_scoped text = {0};
    return getter->get(getter->context, path, API_ANSWER_LIMIT, &text, err)
               ? json_parse(text.data, text.size, err)
               : NULL;
}

bool fetch_acceptances(const struct getter *getter, struct buffer *acceptances, struct error *err) {
    json_auto_t *answer = fetch_json(getter, API_PREFIX "/operations", err);
    size_t i;
    json_t *item;
    json_array_foreach (json_object_get(answer, "operations"), i, item) {
        /* A newer coordinator may say more about each. */
        struct acceptance_fact acceptance = {0};
        if (!record_read(item, acceptance_table.fields, &acceptance, err))
            return FAIL_WITHIN(err, "the coordinator's list of operations");
        buffer_append(acceptances, &acceptance, sizeof acceptance);
    }
    return answer != NULL;
}

/* Machine code runs on its own major architecture, from its minor version up. */
static uint64_t likeness(uint64_t proved_on, uint64_t capability) {
    return proved_on / 10 == capability / 10 && proved_on <= capability ? 2 + proved_on : 1;
}

static bool choose_entry(const struct getter *getter, const char *name, uint64_t capability,
                         uint64_t *entry, struct error *err) {
    buffer_scoped acceptances = {0};
    if (!fetch_acceptances(getter, &acceptances, err)) return false;
    uint64_t best = 0;
    FOR_EACH_ITEM (struct acceptance_fact, acceptance, &acceptances) {
        uint64_t score = likeness(acceptance->capability, capability);
        if (!text_equal(acceptance->name, name) || !acceptance->capability || score <= best)
            continue;
        best = score;
        *entry = acceptance->entry;
    }
    return best || FAIL(err, ERR_NOT_FOUND, "`krerun operations` lists those that it has.",
                        "this network has no defined operation '%.64s'", name);
}

bool fetch_operation(const struct getter *getter, const struct network *network, const char *name,
                     uint64_t capability, struct known_operation *known, struct error *err) {
    uint64_t entry = 0;
    if (!choose_entry(getter, name, capability, &entry, err)) return false;
    char path[64];
    TEXT_FORMAT(path, API_PREFIX "/entries/%" PRIu64, entry);
    json_auto_t *answer = fetch_json(getter, path, err);
    SCOPED(statement_free) struct statement statement = {0};
    if (!answer || !statement_open(json_object_get(answer, "envelope"), &statement, err))
        return false;
    if (statement.kind != STATEMENT_OPERATION ||
        !public_key_equal(&statement.signer, &network->operator_key) ||
        !digest_equal(&statement.network, &network->id) ||
        !text_equal(json_text_at(statement.body, "name"), name))
        return FAIL(err, ERR_FALSE, "Tell the network's operator.",
                    "the definition of '%.64s' is not signed by this network's operator", name);
    known->accepted_by = statement.signer;
    return defined_read(statement.body, known, err) &&
           defined_attach(known, fetch_bundle(getter, &known->operation.reference.bundle, err),
                          err);
}
