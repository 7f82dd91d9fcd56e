/* The ratio of two bundles' times, from samples that one GPU took in turns. Whole parts per
 * million, so that every machine derives the same figures. */
#ifndef KRERUN_PROTOCOL_COMPARISON_H
#define KRERUN_PROTOCOL_COMPARISON_H

#include "base/record.h"
#include "base/text.h"
#include "protocol/statistics.h"

#define RATIO_ONE 1000000

/* With its 95% interval. */
struct ratio {
    uint64_t ppm, low_ppm, high_ppm;
};
extern const struct field ratio_fields[];

/* The median of the rounds' own ratios, so that what drifts for both cancels. The two have equally
 * many samples. */
struct ratio ratio_of_samples(const struct samples *mine, const struct samples *rivals);
/* The geometric mean of some cases' ratios, and of the ends of their intervals. */
struct ratio ratio_over_cases(const struct ratio *ratios, size_t count);
struct ratio ratio_inverted(struct ratio ratio);

/* "faster" or "slower" if the whole interval says so, and otherwise "tie". */
const char *ratio_verdict(struct ratio ratio);
struct label ratio_text(struct ratio ratio); /* "0.9712 (0.9690 to 0.9735)" */

#endif
