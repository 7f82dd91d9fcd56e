#include "agent/supplies.h"

#include <string.h>

#include "base/clock.h"
#include "kernels/fetching.h"
#include "protocol/plan.h"

struct download {
    const struct supply_line *line;
    uint64_t deadline_ms, bytes_left;
};

static bool may_go_on(void *context) {
    const struct download *download = context;
    const struct supervision *supervision = download->line->supervision;
    return clock_monotonic_ms() < download->deadline_ms &&
           supervision->keep_going(supervision->context);
}

static bool get_through_cache(struct download *download, const char *path, size_t limit,
                              struct buffer *answer, struct error *err) {
    const struct supply_line *line = download->line;
    struct http_request request = {.path = path, .limit = limit};
    struct digest blob;
    bool is_blob = digest_parse(strrchr(path, '/') + 1, &blob);
    if (is_blob && cache_get(line->cache, &blob, limit, answer)) return true;
    http_mind(line->http, may_go_on, download);
    bool has_come = http_send(line->http, &request, answer, err);
    http_mind(line->http, NULL, NULL);
    if (has_come && is_blob) cache_put(line->cache, &blob, answer);
    return has_come;
}

static bool get_within_limit(void *context, const char *path, size_t limit, struct buffer *answer,
                             struct error *err) {
    struct download *download = context;
    if (get_through_cache(download, path, min_u64(limit, download->bytes_left), answer, err)) {
        download->bytes_left -= answer->size;
        return true;
    }
    return err->code == ERR_TOO_LARGE && download->bytes_left < limit &&
           FAIL(err, ERR_ENVIRONMENT, NULL, "it is larger than --max-download allows");
}

/* A built-in operation of a newer krerun is left zeroed, and the executor says that it lacks it. */
static bool obtain_operation(const struct getter *getter, const struct supply_line *line,
                             struct supplies *supplies, struct error *err) {
    const struct bundle *bundle = supplies->bundle;
    struct known_operation *operation = &supplies->operation;
    return operation_by_digest(&bundle->operation, operation) ||
           fetch_operation(getter, line->network, bundle->operation_name,
                           line->offer->device.compute_capability, operation, err) ||
           (err->code == ERR_NOT_FOUND && !operation->definition);
}

/* 0 for a plan that does not resolve, which the executor refuses before it allocates anything. */
static uint64_t buffer_bytes_of(const struct bundle *bundle, const struct known_operation *known) {
    uint64_t bytes = 0;
    struct error ignored;
    return bundle && known->definition &&
                   bundle_check_plans(bundle, &known->operation, &bytes, &ignored)
               ? bytes
               : 0;
}

static bool check_memory(const struct offer *offer, const struct supplies *supplies,
                         struct error *err) {
    if (!offer->memory_limit) return true;
    uint64_t needed = device_memory_for(&offer->device,
                                        buffer_bytes_of(supplies->bundle, &supplies->operation) +
                                            buffer_bytes_of(supplies->rival, &supplies->operation));
    return needed <= offer->memory_limit ||
           FAIL(err, ERR_ENVIRONMENT, NULL,
                "it needs %s, which is more than --max-gpu-memory allows", text_bytes(needed).text);
}

bool supplies_fetch(const struct supply_line *line, const struct lease *lease,
                    struct supplies *supplies, struct error *err) {
    uint64_t limit = line->offer->download_limit;
    struct download download = {line,
                                clock_monotonic_ms() + 1000 * line->supervision->time_limit_seconds,
                                limit ? limit : UINT64_MAX};
    struct getter getter = {get_within_limit, &download};
    supplies->bundle = fetch_bundle(&getter, &lease->bundle, err);
    if (!supplies->bundle) return false;
    if (!digest_is_zero(&lease->against.bundle)) {
        supplies->rival = fetch_bundle(&getter, &lease->against.bundle, err);
        if (!supplies->rival) return false;
    }
    /* An operation's reference is the operator's, and the coordinator does not count it either. */
    download.bytes_left = UINT64_MAX;
    return obtain_operation(&getter, line, supplies, err) &&
           check_memory(line->offer, supplies, err);
}

void supplies_free(struct supplies *supplies) {
    bundle_free(&supplies->bundle);
    bundle_free(&supplies->rival);
    known_operation_free(&supplies->operation);
}
