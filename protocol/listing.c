#include "protocol/listing.h"

#include <string.h>

#include "protocol/manifest.h"
#include "protocol/run_name.h"

#define FETCH_AGAIN "Fetch it again; if it stays so, do not trust it."
#define UNNAMED_SOURCE "KernelIndex"

static void add(struct buffer *listings, enum listing_kind kind, struct digest digest,
                json_t *value) {
    buffer_append(listings, &(struct listing){kind, digest, value}, sizeof(struct listing));
}

void listings_free(struct buffer *listings) {
    FOR_EACH_ITEM (struct listing, listing, listings) json_decref(listing->value);
    buffer_free(listings);
}

static struct digest source_key(const char *slug) {
    return digest_derive("krerun source v1", slug, strlen(slug));
}

static json_t *credit_json(const char *slug, const char *name, const json_t *policy) {
    struct credit credit;
    TEXT_COPY_PRINTABLE(credit.name, name[0] ? name : slug);
    TEXT_COPY_PRINTABLE(credit.attribution, json_text_at(policy, "attribution"));
    TEXT_COPY_PRINTABLE(credit.license, json_text_at(policy, "license"));
    TEXT_COPY_PRINTABLE(credit.terms, json_text_at(policy, "terms"));
    TEXT_COPY_PRINTABLE(credit.url, json_text_at(policy, "url"));
    return record_write(credit_fields, &credit);
}

static bool check_named(const char *what, const char *named, const struct digest *actual,
                        struct error *err) {
    return text_equal(named, digest_text(actual).text) ||
           FAIL(err, ERR_FALSE, FETCH_AGAIN, "the %.40s is named %.19s, and hashes to sha256:%s",
                what, named[0] ? named : "nothing", digest_short(actual).text);
}

/* `named` is NULL where the document gives no digest. Takes over `extras`. */
static bool add_run(struct buffer *listings, json_t *manifests, const char *named, json_t *extras,
                    struct error *err) {
    json_auto_t *value = extras;
    struct imported imported = {.claim = {json_object_get(manifests, "run"),
                                          json_object_get(manifests, "protocol"),
                                          json_object_get(manifests, "environment")},
                                .origin.source.name = UNNAMED_SOURCE};
    struct claim_facts claim = {0};
    if (!imported.claim.run || !imported.claim.protocol || !imported.claim.environment)
        return FAIL(err, ERR_MALFORMED, FETCH_AGAIN,
                    "it lacks one of the manifests \"run\", \"protocol\" and \"environment\"");
    if (!imported_read(&imported, &claim, &(struct import_facts){0}, err) ||
        (named && !check_named("run", named, &claim.run, err)))
        return false;
    if (!run_name_is_index_id(json_text_at(value, "id"))) json_object_del(value, "id");
    /* So that an older export does not take a retraction back. */
    if (json_is_false(json_at(value, "retracted"))) json_object_del(value, "retracted");
    json_object_set(value, "run", imported.claim.run);
    json_object_set(value, "protocol", imported.claim.protocol);
    json_object_set(value, "environment", imported.claim.environment);
    add(listings, LISTING_RUN, claim.run, json_incref(value));
    return true;
}

/* The export has no level, but the facts from which the index derives it. */
static const char *index_level(const json_t *row) {
    if (json_count_at(row, "independentReplicationCount") >= 2) return "replicated";
    if (json_is_true(json_at(row, "reproducedByKernelindex"))) return "verified";
    return json_is_true(json_at(row, "sourceAvailable")) &&
                   json_is_true(json_at(row, "hasRawEvidence"))
               ? "reproducible"
               : "reported";
}

bool listings_add_row(struct buffer *listings, json_t *line, json_t *source_names,
                      struct error *err) {
    static const char *const digest_keys[][2] = {{"operations", "semanticDigest"},
                                                 {"workloads", "workloadDigest"},
                                                 {"implementations", "implementationDigest"}};
    const char *table = json_text_at(line, "table");
    json_t *row = json_object_get(line, "row");
    json_t *manifest = json_object_get(row, "manifest");
    if (!table[0] || !json_is_object(row))
        return FAIL(err, ERR_MALFORMED, FETCH_AGAIN,
                    "it is not an object of \"table\" and \"row\"");
    if (text_equal(table, "sources")) {
        json_object_set(source_names, json_text_at(row, "id"), json_object_get(row, "slug"));
        const char *slug = json_text_at(row, "slug");
        add(listings, LISTING_SOURCE, source_key(slug),
            credit_json(slug, json_text_at(row, "name"), json_object_get(row, "policy")));
    }
    if (text_equal(table, "benchmark_runs"))
        return add_run(listings, manifest, json_text_at(row, "runDigest"),
                       json_pack("{s:s, s:s, s:b, s:O*}", "id", json_text_at(row, "id"), "level",
                                 index_level(row), "retracted",
                                 json_text_at(row, "retractedAt")[0] != 0, "source",
                                 json_object_get(source_names, json_text_at(row, "sourceId"))),
                       err);
    for (size_t i = 0; i < ARRAY_LEN(digest_keys); i++) {
        struct digest digest;
        if (!text_equal(table, digest_keys[i][0])) continue;
        if (!manifest_digest(manifest, NULL, &digest, err) ||
            !check_named(json_text_at(manifest, "kind"), json_text_at(row, digest_keys[i][1]),
                         &digest, err))
            return false;
        add(listings, LISTING_MANIFEST, digest,
            json_pack("{s:O, s:s}", "manifest", manifest, "slug", json_text_at(row, "slug")));
    }
    return true;
}

bool listings_add_run_document(struct buffer *listings, json_t *document, struct error *err) {
    if (json_at(document, "run.spec")) return add_run(listings, document, NULL, json_object(), err);
    if (!json_at(document, "run.digest"))
        return FAIL(err, ERR_MALFORMED,
                    "Give KernelIndex's catalog export, a run page's manifest, or a run's dossier.",
                    json_is_array(document) ? "it is a list, and a catalog has one row on each line"
                                            : "it holds no run");
    if (json_is_true(json_at(document, "illustrative")))
        return FAIL(err, ERR_MALFORMED, "Import a run that was measured.",
                    "KernelIndex marks this run as illustrative");
    const json_t *source = json_at(document, "provenance.source");
    return add_run(listings, json_object_get(document, "manifest"),
                   json_text_at(document, "run.digest"),
                   json_pack("{s:s, s:s, s:b, s:o}", "id", json_text_at(document, "run.id"),
                             "level", json_text_at(document, "evidence"), "retracted",
                             json_is_object(json_at(document, "lifecycle.retracted")), "credit",
                             credit_json(UNNAMED_SOURCE, json_text_at(source, "name"), source)),
                   err);
}

static json_t *follow(const json_t *manifest, const char *path,
                      json_t *(*find)(void *context, const struct digest *digest), void *context) {
    struct digest digest;
    return digest_parse(json_text_at(manifest, path), &digest) ? find(context, &digest) : NULL;
}

/* A run may name any digest, such as that of a manifest of another kind. */
static json_t *manifest_of(const json_t *listing, const char *kind) {
    json_t *manifest = json_object_get(listing, "manifest");
    return text_starts_with(json_text_at(manifest, "kind"), kind) ? manifest : NULL;
}

json_t *listing_assemble(json_t *run, json_t *(*find)(void *context, const struct digest *digest),
                         void *context) {
    json_auto_t *implementation = follow(run, "run.spec.implementationDigest", find, context);
    json_auto_t *workload = follow(run, "run.spec.workloadDigest", find, context);
    struct imported imported = {.claim = {json_object_get(run, "run"),
                                          json_object_get(run, "protocol"),
                                          json_object_get(run, "environment"),
                                          manifest_of(implementation, "ImplementationRevision"),
                                          manifest_of(workload, "Workload")},
                                .origin.retracted = json_is_true(json_at(run, "retracted"))};
    json_auto_t *operation =
        follow(imported.claim.workload, "spec.operationSpecDigest", find, context);
    imported.operation = manifest_of(operation, "OperationSpec");

    struct origin *origin = &imported.origin;
    const char *slug = json_text_at(run, "source");
    if (!slug[0]) slug = json_text_at(run, "run.spec.sourceNative.source");
    struct digest key = source_key(slug);
    json_auto_t *source = find(context, &key);
    struct error ignored;
    /* A dossier speaks for its own run, and says less than the catalog. */
    if (!record_read(source ? source : json_object_get(run, "credit"), credit_fields,
                     &origin->source, &ignored))
        TEXT_COPY_PRINTABLE(origin->source.name, slug[0] ? slug : UNNAMED_SOURCE);
    TEXT_COPY_PRINTABLE(origin->id, json_text_at(run, "id"));
    TEXT_COPY_PRINTABLE(origin->level, json_text_at(run, "level"));
    TEXT_COPY_PRINTABLE(origin->implementation, json_text_at(implementation, "slug"));
    return record_write(imported_fields, &imported);
}
