#include "protocol/claim.h"

#include <inttypes.h>
#include <string.h>
#include <time.h>

#include "base/encoding.h"
#include "protocol/manifest.h"

#define COMPARATOR "krerun_reference"
#define CLAIM_ADVICE "`krerun publish BUNDLE --dry-run` prints a well-formed claim to compare with."
#define BAD_CLAIM(err, ...) FAIL(err, ERR_MALFORMED, CLAIM_ADVICE, __VA_ARGS__)

const struct field claim_fields[] = {
    FIELD(struct claim, run, "run", &json_field),
    FIELD(struct claim, protocol, "protocol", &json_field),
    FIELD(struct claim, environment, "environment", &json_field),
    FIELD(struct claim, implementation, "implementation", &json_field),
    FIELD(struct claim, workload, "workload", &json_field),
    FIELDS_END,
};

static const struct field claimed_hardware_fields[] = {
    FIELD(struct hardware, product, "product", &text_field),
    FIELD(struct hardware, sm_count, "smCount", &integer_field, .optional = true),
    FIELD(struct hardware, memory_bytes, "memoryBytes", &integer_field, .optional = true),
    FIELD(struct hardware, mig, "mig", &boolean_field),
    FIELDS_END,
};

const struct field claim_facts_fields[] = {
    FIELD(struct claim_facts, run, "run", &digest_field),
    FIELD(struct claim_facts, title, "title", &text_field),
    FIELD(struct claim_facts, publisher, "publisher", &hex_field, .optional = true),
    FIELD(struct claim_facts, bundle, "bundle", &digest_field, .optional = true),
    FIELD(struct claim_facts, operation, "operationDigest", &digest_field, .optional = true),
    FIELD_LIST(struct claim_facts, cases.items, cases.count, "cases", &axes_field,
               .optional = true),
    FIELD(struct claim_facts, ns, "latencyNs", &integer_field, .optional = true),
    FIELD(struct claim_facts, hardware, "hardware", &record_field,
          .detail = claimed_hardware_fields),
    FIELD(struct claim_facts, comparable, "comparable", &boolean_field),
    FIELDS_END,
};

/* The manifests that a run's spec names by digest. */
static const struct part {
    const char *member, *kind, *digest_key;
    size_t offset;
} parts[] = {
    {"protocol", "BenchmarkProtocol", "protocolDigest", offsetof(struct claim, protocol)},
    {"environment", "ExecutionEnvironment", "environmentDigest",
     offsetof(struct claim, environment)},
    {"implementation", "ImplementationRevision", "implementationDigest",
     offsetof(struct claim, implementation)},
    {"workload", "WorkloadSuite", "workloadDigest", offsetof(struct claim, workload)},
};

static json_t *part_of(const struct claim *claim, const struct part *part) {
    return *(json_t *const *)(const void *)((const char *)claim + part->offset);
}

static bool part_digest(const struct claim *claim, const struct part *part, struct digest *digest,
                        struct error *err) {
    json_t *manifest = part_of(claim, part);
    bool is_one_case =
        manifest == claim->workload && text_equal(json_text_at(manifest, "kind"), "WorkloadCase");
    return manifest_digest(manifest, is_one_case ? NULL : part->kind, digest, err) ||
           FAIL_AT_KEY(err, part->member);
}

bool claim_check_digests(const struct claim *claim, struct digest *run, struct error *err) {
    if (!manifest_digest(claim->run, "BenchmarkRun", run, err)) return FAIL_AT_KEY(err, "run");
    for (size_t i = 0; i < ARRAY_LEN(parts); i++) {
        struct digest digest;
        if (!part_of(claim, &parts[i])) continue;
        if (!part_digest(claim, &parts[i], &digest, err)) return false;
        if (!text_equal(json_text_at(json_at(claim->run, "spec"), parts[i].digest_key),
                        digest_text(&digest).text))
            return BAD_CLAIM(err, "the run's %s is not the digest of its %s", parts[i].digest_key,
                             parts[i].member);
    }
    return true;
}

/* A native run's externalId is "PUBLISHER/BUNDLE", both in hex. */
static bool read_identity(const struct claim *claim, struct claim_facts *facts, struct error *err) {
    const size_t hex = 2 * (size_t)KEY_SIZE;
    const char *id = json_text_at(claim->run, "spec.sourceNative.externalId");
    if (!text_equal(json_text_at(claim->run, "spec.sourceNative.source"), NATIVE_SOURCE) ||
        strlen(id) != 2 * hex + 1 || id[hex] != '/' ||
        !hex_decode(id, hex, facts->publisher.bytes, KEY_SIZE) ||
        !hex_decode(id + hex + 1, hex, facts->bundle.bytes, DIGEST_SIZE))
        return BAD_CLAIM(err, "run.spec.sourceNative does not name a publisher and a bundle");
    const char *operation = json_text_at(claim->workload, "spec.operationSpecDigest");
    if (!digest_parse(operation, &facts->operation) ||
        !text_equal(operation, json_text_at(claim->implementation, "spec.operation.specDigest")))
        return BAD_CLAIM(err, "the workload and the implementation do not name one operation");
    return true;
}

static bool read_cases(const struct claim *claim, struct case_list *cases, struct error *err) {
    json_t *list = json_at(claim->workload, "spec.cases");
    cases->count = json_array_size(list);
    if (cases->count < 1 || cases->count > MAX_CASES ||
        !text_equal(json_text_at(claim->workload, "kind"), "WorkloadSuite"))
        return BAD_CLAIM(err, "a workload is a WorkloadSuite that has 1 to %d cases", MAX_CASES);
    for (size_t i = 0; i < cases->count; i++)
        if (!axes_field.read(NULL, json_at(json_array_get(list, i), "axes"), &cases->items[i], err))
            return FAIL_WITHIN(err, "the workload's case %zu", i);
    return true;
}

static bool read_time(const struct claim *claim, struct claim_facts *facts, struct error *err) {
    if (!text_equal(json_text_at(claim->run, "spec.status"), "passed"))
        return BAD_CLAIM(err, "run.spec.status must be \"passed\": only a result can be rerun");
    const char *observed = json_text_at(claim->run, "spec.observedAt");
    if (!strptime(observed, "%Y-%m-%dT%H:%M", &(struct tm){0}) || !text_ends_with(observed, "Z"))
        return BAD_CLAIM(
            err, "run.spec.observedAt must be a time in UTC, such as 2026-04-25T06:25:43.170Z");
    const char *statistic = json_text_at(claim->run, "spec.timing.primaryStatistic");
    facts->ns = json_count_at(json_at(claim->run, "spec.timing.latencyNs"), statistic);
    if (!facts->ns)
        return BAD_CLAIM(
            err, "run.spec.timing.latencyNs has no positive whole time for its primaryStatistic");
    facts->comparable =
        text_equal(json_text_at(claim->protocol, "spec.comparability.family"), PROTOCOL_FAMILY) &&
        text_equal(statistic, "median") &&
        text_equal(json_text_at(claim->workload, "spec.aggregation.statistic"), "geomean");
    return true;
}

/* KernelIndex's environment has no place for the SM count or MIG, so they are metrics of the run.
 */
static bool read_hardware(const struct claim *claim, struct hardware *hardware, struct error *err) {
    TEXT_COPY(hardware->product, json_text_at(claim->environment, "spec.hardware.product"));
    hardware->memory_bytes = json_count_at(claim->environment, "spec.hardware.memoryBytes");
    hardware->sm_count = json_count_at(claim->run, "spec.sourceNative.metrics.sm_count");
    hardware->mig = json_count_at(claim->run, "spec.sourceNative.metrics.mig") != 0;
    return (text_equal(hardware->product,
                       json_text_at(claim->environment, "spec.hardware.product")) &&
            text_is_printable(hardware->product) &&
            record_validate(hardware_fields, hardware, err)) ||
           BAD_CLAIM(err, "a claim names its hardware by a short, printable "
                          "environment.spec.hardware.product, its memoryBytes, "
                          "and run.spec.sourceNative.metrics.sm_count");
}

bool claim_read(const struct claim *claim, struct claim_facts *facts, struct error *err) {
    if (!claim_check_digests(claim, &facts->run, err) || !read_identity(claim, facts, err) ||
        !read_cases(claim, &facts->cases, err) || !read_time(claim, facts, err) ||
        !read_hardware(claim, &facts->hardware, err))
        return false;
    const char *title = json_text_at(claim->run, "metadata.title");
    TEXT_COPY(facts->title, title[0] ? title : json_text_at(claim->run, "metadata.name"));
    return (facts->title[0] && text_is_printable(facts->title)) ||
           BAD_CLAIM(err, "run.metadata needs a name or a title, with no control characters");
}

bool claims_have_same_work(const struct claim_facts *a, const struct claim_facts *b) {
    const struct digest cases[] = {case_list_digest(&a->cases), case_list_digest(&b->cases)};
    return digest_equal(&a->operation, &b->operation) && digest_equal(&cases[0], &cases[1]);
}

static json_t *protocol_manifest(const struct measurement *measurement) {
    json_t *spec = json_pack(
        "{s:{s:s, s:s}, s:{s:s, s:s, s:b, s:b, s:i, s:s, s:s, s:s}, s:{s:s, s:s}, s:{s:s, s:s}}",
        "harness", "name", "krerun", "version", measurement->harness, "measurement", "timer",
        "cuda_events", "synchronization", "stream_gate", "compileIncluded", false, "setupIncluded",
        false, "warmupIterations", WARMUP_LAUNCHES, "inputRegeneration", "per_launch",
        "outlierPolicy", "none", "primaryStatistic", "median", "correctness", "reference",
        digest_is_zero(&measurement->reference.definition)
            ? "the operation's built-in reference"
            : "the reference that defines the operation",
        "comparator", COMPARATOR, "comparability", "family", PROTOCOL_FAMILY, "notes",
        "Geometric mean over the cases of each case's median, with a cold L2 and fresh inputs.");
    return manifest_new("BenchmarkProtocol", "krerun-v1", "krerun's rerun protocol, version 1",
                        spec);
}

static json_t *environment_manifest(const struct device *device) {
    char architecture[16];
    TEXT_FORMAT(architecture, "sm_%" PRIu64, device->compute_capability);
    json_t *spec = json_pack("{s:{s:s, s:s, s:s, s:I, s:i}, s:{s:s}}", "hardware", "vendor",
                             "nvidia", "product", device->hardware.product, "architecture",
                             architecture, "memoryBytes", (json_int_t)device->hardware.memory_bytes,
                             "count", 1, "software", "driver", device->driver_version);
    return manifest_new("ExecutionEnvironment", architecture, device->hardware.product, spec);
}

static struct label utc_text(uint64_t unix_seconds) {
    struct label label = {""};
    struct tm fields;
    time_t when = (time_t)unix_seconds;
    if (gmtime_r(&when, &fields))
        strftime(label.text, sizeof label.text, "%Y-%m-%dT%H:%M:%S.000Z", &fields);
    return label;
}

json_t *claim_from_measurement(const struct measurement *measurement, const char *name,
                               const struct digest *receipt, uint64_t observed_at) {
    const struct hardware *hardware = &measurement->device.hardware;
    struct aggregate time = measurement_aggregate(measurement);
    double max_error = 0;
    for (size_t i = 0; i < measurement->case_count; i++)
        if (measurement->cases[i].max_error > max_error)
            max_error = measurement->cases[i].max_error;
    char title[160];
    char uri[112];
    TEXT_FORMAT(title, "%s on %s", name, hardware->product);
    TEXT_FORMAT(uri, "urn:krerun:statement:%s", digest_text(receipt).text);
    json_t *spec = json_pack(
        "{s:s, s:s, s:{s:s, s:f}, s:{s:s, s:{s:I, s:[I, I]}}, s:{s:{s:I, s:i}}, s:{s:{s:s, s:s}}}",
        "status", "passed", "observedAt", utc_text(observed_at).text, "correctness", "comparator",
        COMPARATOR, "maximumAbsoluteError", max_error, "timing", "primaryStatistic", "median",
        "latencyNs", "median", (json_int_t)time.ns, "confidence95", (json_int_t)time.low_ns,
        (json_int_t)time.high_ns, "sourceNative", "metrics", "sm_count",
        (json_int_t)hardware->sm_count, "mig", hardware->mig, "evidence", "rawSamples", "uri", uri,
        "digest", digest_text(receipt).text);
    return json_pack("{s:o, s:o, s:o}", "run", manifest_new("BenchmarkRun", name, title, spec),
                     "protocol", protocol_manifest(measurement), "environment",
                     environment_manifest(&measurement->device));
}

json_t *claim_from_rerun(const struct measurement *measurement, const json_t *claimed_run,
                         const struct digest *attestation, uint64_t observed_at,
                         struct error *err) {
    char name[32];
    TEXT_FORMAT(name, "krerun-%s", digest_short(attestation).text);
    json_auto_t *manifests = claim_from_measurement(measurement, name, attestation, observed_at);
    json_t *spec = json_at(manifests, "run.spec");
    if (measurement->correctness != CORRECTNESS_PASSED) {
        static const char *const statuses[] = {[FAILURE_WRONG_OUTPUT] = "incorrect_numerical",
                                               [FAILURE_INPUT_CHANGED] = "policy_violation",
                                               [FAILURE_GUARD_HIT] = "runtime_error",
                                               [FAILURE_DEVICE_FAULT] = "runtime_error"};
        json_object_set_new(spec, "status", json_string(statuses[measurement->failure.reason]));
        json_object_del(spec, "timing");
        json_object_del(spec, "correctness");
        json_object_set_new(json_at(manifests, "run.metadata"), "description",
                            json_string(measurement->failure.message));
    }
    if (measurement->device.simulated)
        json_object_set_new(json_at(manifests, "run.metadata"), "labels",
                            json_pack("{s:s}", "device", "simulated"));
    struct claim ours = {.protocol = json_at(manifests, "protocol"),
                         .environment = json_at(manifests, "environment")};
    for (const struct part *part = parts; part < parts + ARRAY_LEN(parts); part++) {
        struct digest digest;
        if (part_of(&ours, part) && !part_digest(&ours, part, &digest, err)) return NULL;
        json_object_set_new(
            spec, part->digest_key,
            json_string(part_of(&ours, part)
                            ? digest_text(&digest).text
                            : json_text_at(json_at(claimed_run, "spec"), part->digest_key)));
    }
    json_object_update_new(json_at(spec, "sourceNative"),
                           json_pack("{s:s, s:s}", "source", "krerun-rerun", "externalId",
                                     digest_text(attestation).text));
    return json_incref(manifests);
}

static json_t *implementation_manifest(const struct bundle *bundle,
                                       const struct operation *operation) {
    json_t *targets = json_array();
    for (size_t i = 0; i < bundle->module_count; i++)
        for (size_t j = 0; j < bundle->modules[i].image_count; j++)
            if (bundle->modules[i].images[j].target[0])
                json_array_append_new(targets, json_string(bundle->modules[i].images[j].target));
    json_t *dtypes = json_array();
    for (size_t i = 0; i < operation->tensor_count; i++)
        json_array_append_new(dtypes, json_string(dtype_name(operation->tensors[i].dtype)));
    json_t *spec =
        json_pack("{s:{s:s}, s:{s:s}, s:{s:s, s:s}, s:{s:o, s:o}, s:{s:s*}}", "projectRevision",
                  "treeDigest", digest_text(&bundle->digest).text, "operation", "specDigest",
                  digest_text(&operation->digest).text, "callable", "language",
                  bundle->language[0] ? bundle->language : "unspecified", "interface",
                  "krerun_bundle", "support", "hardwareArchitectures", targets, "dtypes", dtypes,
                  "licensing", "declared", bundle->license[0] ? bundle->license : NULL);
    return manifest_new("ImplementationRevision", bundle->name, bundle->name, spec);
}

static json_t *workload_manifest(const struct bundle *bundle, const struct operation *operation) {
    json_t *cases = json_array();
    for (size_t i = 0; i < bundle->case_count; i++) {
        const struct axes *axes = &bundle->cases[i].axes;
        json_array_append_new(cases, json_pack("{s:s, s:o}", "externalId", axes_text(axes).text,
                                               "axes", axes_field.write(NULL, axes)));
    }
    json_t *spec =
        json_pack("{s:s, s:o, s:{s:s}, s:{s:s, s:s}}", "operationSpecDigest",
                  digest_text(&operation->digest).text, "cases", cases, "correctness", "comparator",
                  COMPARATOR, "aggregation", "metric", "latency", "statistic", "geomean");
    return manifest_new("WorkloadSuite", operation->name, operation->name, spec);
}

bool claim_bind(json_t *manifests, const struct bundle *bundle, const struct operation *operation,
                const struct public_key *publisher, struct error *err) {
    json_object_set_new(manifests, "implementation", implementation_manifest(bundle, operation));
    json_object_set_new(manifests, "workload", workload_manifest(bundle, operation));
    struct claim claim;
    struct digest digest;
    if (!record_read(manifests, claim_fields, &claim, err)) return FAIL_ADVISING(err, CLAIM_ADVICE);
    if (!manifest_digest(claim.run, "BenchmarkRun", &digest, err)) return FAIL_AT_KEY(err, "run");
    json_t *spec = json_object_get(claim.run, "spec");
    for (size_t i = 0; i < ARRAY_LEN(parts); i++) {
        if (!part_digest(&claim, &parts[i], &digest, err)) return false;
        json_object_set_new(spec, parts[i].digest_key, json_string(digest_text(&digest).text));
    }
    char id[160];
    TEXT_FORMAT(id, "%s/%s", public_key_text(publisher).text, digest_hex(&bundle->digest).text);
    json_object_set_new(spec, "sourceNative",
                        json_pack("{s:s, s:s, s:s, s:O*}", "source", NATIVE_SOURCE, "benchmark",
                                  operation->name, "externalId", id, "metrics",
                                  json_at(spec, "sourceNative.metrics")));
    return true;
}
