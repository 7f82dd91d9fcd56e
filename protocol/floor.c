#include "protocol/floor.h"

#include "base/json.h"
#include "protocol/statistics.h"

#define MILLION 1000000

/* The other cases of an imported run are rerun too, but its source does not rank by them. */
static size_t timed_count(const struct run_fact *run) {
    return run->picks.count ? run->picks.count : run->work_count;
}

static const struct work *timed_work(const struct run_fact *run, size_t i) {
    return &run->work[run->picks.count ? run->picks.items[i] : i];
}

static uint64_t beyond_l2(const struct hardware_class *class, uint64_t bytes) {
    return bytes - min_u64(bytes, class->l2_bytes);
}

/* Inputs must all be read, but the last writes may still be in L2 at the end. */
uint64_t floor_of_case(const struct hardware_class *class, const struct work *work) {
    return (work->bytes_read + beyond_l2(class, work->bytes_written)) / class->memory_gb_per_s;
}

uint64_t floor_of_rerun(const struct hardware_class *class, const struct run_fact *run) {
    uint64_t floors[MAX_CASES] = {0};
    size_t count = timed_count(run);
    for (size_t i = 0; i < count; i++) floors[i] = floor_of_case(class, timed_work(run, i));
    return count ? statistics_geomean(floors, count) : 0;
}

/* Another protocol may have left the inputs in L2, and may report any one case. */
uint64_t floor_of_claim(const struct hardware_class *class, const struct run_fact *run) {
    if (run->claim.comparable) return floor_of_rerun(class, run);
    uint64_t least = timed_count(run) ? UINT64_MAX : 0;
    for (size_t i = 0; i < timed_count(run); i++) {
        struct work warm = *timed_work(run, i);
        warm.bytes_read = beyond_l2(class, warm.bytes_read);
        least = min_u64(least, floor_of_case(class, &warm));
    }
    return least;
}

double floor_gb_per_second(const struct run_fact *run, uint64_t ns) {
    uint64_t bytes[MAX_CASES] = {0};
    size_t count = timed_count(run);
    for (size_t i = 0; i < count; i++)
        bytes[i] = timed_work(run, i)->bytes_read + timed_work(run, i)->bytes_written;
    return count ? (double)statistics_geomean(bytes, count) / (double)ns : 0;
}

static uint64_t in_millionths(uint64_t part, uint64_t whole) {
    double value = MILLION * (double)part / (double)whole;
    return value < (double)JSON_SAFE_INTEGER ? (uint64_t)value : JSON_SAFE_INTEGER;
}

uint64_t floor_share_ppm(uint64_t floor_ns, uint64_t ns) {
    return in_millionths(floor_ns, ns);
}

bool floor_score_ppm(uint64_t floor_ns, uint64_t baseline_ns, uint64_t ns, uint64_t *score) {
    if (ns < floor_ns || baseline_ns <= floor_ns) return false;
    uint64_t gap = baseline_ns - floor_ns;
    *score = in_millionths(gap, gap + ns - floor_ns);
    return true;
}
