#include "protocol/comparison.h"

#include "protocol/axes.h"

/* CUDA's events tick this often, so equal samples show no more than that two times are this near.
 */
#define TICK_NS 32

const struct field ratio_fields[] = {
    FIELD(struct ratio, ppm, "ppm", &integer_field, .min = 1),
    FIELD(struct ratio, low_ppm, "lowPpm", &integer_field, .min = 1),
    FIELD(struct ratio, high_ppm, "highPpm", &integer_field, .min = 1),
    FIELDS_END,
};

static uint64_t parts_per_million(uint64_t part, uint64_t whole) {
    return max_u64((part * RATIO_ONE + whole / 2) / max_u64(whole, 1), 1);
}

struct ratio ratio_of_samples(const struct samples *mine, const struct samples *rivals) {
    struct samples rounds = {.count = mine->count};
    for (size_t i = 0; i < rounds.count; i++)
        rounds.ns[i] = (uint32_t)min_u64(parts_per_million(mine->ns[i], rivals->ns[i]), UINT32_MAX);
    struct summary summary = statistics_summarize(&rounds);
    uint64_t tick = parts_per_million(TICK_NS, statistics_summarize(rivals).median);
    return (struct ratio){summary.median, summary.low - min_u64(tick, summary.low - 1),
                          summary.high + tick};
}

struct ratio ratio_over_cases(const struct ratio *ratios, size_t count) {
    uint64_t middles[MAX_CASES] = {0};
    uint64_t lows[MAX_CASES] = {0};
    uint64_t highs[MAX_CASES] = {0};
    for (size_t i = 0; i < count; i++) {
        middles[i] = ratios[i].ppm;
        lows[i] = ratios[i].low_ppm;
        highs[i] = ratios[i].high_ppm;
    }
    return (struct ratio){statistics_geomean(middles, count), statistics_geomean(lows, count),
                          statistics_geomean(highs, count)};
}

struct ratio ratio_inverted(struct ratio ratio) {
    return (struct ratio){parts_per_million(RATIO_ONE, ratio.ppm),
                          parts_per_million(RATIO_ONE, ratio.high_ppm),
                          parts_per_million(RATIO_ONE, ratio.low_ppm)};
}

const char *ratio_verdict(struct ratio ratio) {
    if (ratio.high_ppm < RATIO_ONE) return "faster";
    return ratio.low_ppm > RATIO_ONE ? "slower" : "tie";
}

struct label ratio_text(struct ratio ratio) {
    struct label label;
    TEXT_FORMAT(label.text, "%.4f (%.4f to %.4f)", (double)ratio.ppm / RATIO_ONE,
                (double)ratio.low_ppm / RATIO_ONE, (double)ratio.high_ppm / RATIO_ONE);
    return label;
}
