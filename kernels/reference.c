#include "kernels/reference.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>

#include "base/parallel.h"
#include "kernels/device/tolerance.h"
#include "kernels/element.h"

/* Reads a tensor's elements in any order, and quickly in sequence. */
struct reader {
    struct stream stream;
    enum dtype dtype;
    size_t size;
    uint64_t held; /* which quad */
    struct quad values;
};

static struct reader reader_of(const struct problem *problem, size_t input) {
    return (struct reader){problem->inputs[input], problem->dtype, dtype_size(problem->dtype),
                           UINT64_MAX};
}

static inline double read_at(struct reader *reader, uint64_t index) {
    uint64_t byte = index * reader->size;
    if (byte / sizeof(struct quad) != reader->held) {
        reader->held = byte / sizeof(struct quad);
        reader->values = generate_quad(reader->stream, reader->held);
    }
    if (reader->dtype == DTYPE_FP32) return float_from_bits(reader->values.word[index % 4]);
    return element_value(reader->dtype,
                         (const uint8_t *)&reader->values + byte % sizeof(struct quad));
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `item` makes a declaration. */
#define FOR_EACH_EXPECTED(item)                                                                    \
    for (struct expectation *item = expected; (item) < expected + count; (item)++)
/* NOLINTEND(bugprone-macro-parentheses) */

static struct reference_cost cost_of_a_few(const struct problem *problem) {
    (void)problem;
    return (struct reference_cost){.per_element = 2};
}

static void compute_identity(const struct problem *problem, struct expectation *expected,
                             size_t count) {
    struct reader x = reader_of(problem, 0);
    FOR_EACH_EXPECTED (item) item->value = read_at(&x, item->index);
}

/* Either sum is exact in a double, so it is rounded, or wrapped, once. */
static void compute_addition(const struct problem *problem, struct expectation *expected,
                             size_t count) {
    struct reader a = reader_of(problem, 0);
    struct reader b = reader_of(problem, 1);
    FOR_EACH_EXPECTED (item) {
        double sum = read_at(&a, item->index) + read_at(&b, item->index);
        item->value =
            problem->dtype == DTYPE_FP16 ? half_to_float(half_from_double(sum)) : fmod(sum, 0x1p32);
    }
}

static void compute_grayscale(const struct problem *problem, struct expectation *expected,
                              size_t count) {
    static const double weights[] = {0.2989, 0.5870, 0.1140};
    struct reader x = reader_of(problem, 0);
    FOR_EACH_EXPECTED (item) {
        item->value = 0;
        for (size_t colour = 0; colour < 3; colour++)
            item->value += weights[colour] * read_at(&x, 3 * item->index + colour);
        item->tolerance = tolerance_of_gray(item->value);
    }
}

static struct reference_cost cost_of_one_pass(const struct problem *problem) {
    return (struct reference_cost){.per_call = problem->axes[0]};
}

/* The blocks are fixed, so a sum does not depend on how many cores made it. */
#define SUM_BLOCK (UINT64_C(1) << 16)

struct sums {
    double values, squares;
};

struct summing {
    const struct problem *problem;
    uint64_t terms;
    struct sums *blocks;
};

static void sum_block(void *context, size_t block) {
    const struct summing *summing = context;
    struct reader x = reader_of(summing->problem, 0);
    struct sums sums = {0};
    uint64_t end = min_u64((block + 1) * SUM_BLOCK, summing->terms);
    for (uint64_t i = block * SUM_BLOCK; i < end; i++) {
        double value = read_at(&x, i);
        sums.values += value;
        sums.squares += value * value;
    }
    summing->blocks[block + 1] = sums;
}

static size_t blocks_of(uint64_t terms) {
    return (terms + SUM_BLOCK - 1) / SUM_BLOCK;
}

/* Item `b` is of all the terms before block `b`, and the last of all `terms`. The caller frees. */
static struct sums *running_sums(const struct problem *problem, uint64_t terms) {
    struct sums *sums = allocate(blocks_of(terms) + 1, sizeof *sums);
    parallel_for(blocks_of(terms), sum_block, &(struct summing){problem, terms, sums});
    for (size_t block = 0; block < blocks_of(terms); block++) {
        sums[block + 1].values += sums[block].values;
        sums[block + 1].squares += sums[block].squares;
    }
    return sums;
}

static void compute_vectorsum(const struct problem *problem, struct expectation *expected,
                              size_t count) {
    uint64_t terms = problem->axes[0];
    SCOPED(free_indirect) struct sums *sums = running_sums(problem, terms);
    struct sums all = sums[blocks_of(terms)];
    FOR_EACH_EXPECTED (item)
        *item = (struct expectation){0, all.values,
                                     tolerance_of_sum(all.values, all.squares, (double)terms)};
}

static void compute_prefixsum(const struct problem *problem, struct expectation *expected,
                              size_t count) {
    uint64_t last = count ? expected[count - 1].index : 0;
    SCOPED(free_indirect) struct sums *sums = running_sums(problem, last - last % SUM_BLOCK);
    struct reader x = reader_of(problem, 0);
    double sum = 0;
    uint64_t next = 0;
    FOR_EACH_EXPECTED (item) {
        uint64_t block = item->index / SUM_BLOCK;
        if (next <= block * SUM_BLOCK) {
            next = block * SUM_BLOCK;
            sum = sums[block].values;
        }
        for (; next <= item->index; next++) sum += read_at(&x, next);
        item->value = sum;
        item->tolerance = tolerance_of_prefix(sum, (double)next);
    }
}

static struct reference_cost cost_of_histogram(const struct problem *problem) {
    return (struct reference_cost){.per_call = problem->axes[1]};
}

static void compute_histogram(const struct problem *problem, struct expectation *expected,
                              size_t count) {
    struct reader x = reader_of(problem, 0);
    uint64_t counts[256] = {0};
    for (uint64_t i = 0; i < problem->axes[1]; i++) counts[(size_t)read_at(&x, i)]++;
    FOR_EACH_EXPECTED (item) item->value = (double)counts[item->index];
}

#define SORT_BUCKETS (UINT32_C(1) << 20)

static size_t bucket_of(float value) {
    uint32_t bits = float_bits(value + 0.0F);
    return (bits >> 31 ? ~bits : bits | 0x80000000U) >> 12;
}

static int compare_floats(const void *a, const void *b) {
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

static struct reference_cost cost_of_sort(const struct problem *problem) {
    return (struct reference_cost){.per_call = 2 * problem->axes[0] + SORT_BUCKETS / 16,
                                   .per_element = 8};
}

/* One pass counts the values in ordered buckets. A second keeps only those in the buckets that hold
 * a wanted rank, and they alone are sorted. */
static void compute_sort(const struct problem *problem, struct expectation *expected,
                         size_t count) {
    struct reader x = reader_of(problem, 0);
    SCOPED(free_indirect) uint64_t *sizes = allocate(SORT_BUCKETS, sizeof *sizes);
    SCOPED(free_indirect) bool *wanted = allocate(SORT_BUCKETS, sizeof *wanted);
    SCOPED(free_indirect) uint64_t *places = allocate(count, sizeof *places);
    for (uint64_t i = 0; i < problem->axes[0]; i++) sizes[bucket_of((float)read_at(&x, i))]++;
    uint64_t below = 0;
    uint64_t kept_count = 0;
    for (size_t bucket = 0, next = 0; next < count; below += sizes[bucket++]) {
        for (; next < count && expected[next].index < below + sizes[bucket]; next++) {
            wanted[bucket] = true;
            places[next] = kept_count + expected[next].index - below;
        }
        if (wanted[bucket]) kept_count += sizes[bucket];
    }
    SCOPED(free_indirect) float *kept = allocate(kept_count, sizeof *kept);
    for (uint64_t i = 0, at = 0; at < kept_count; i++) {
        float value = (float)read_at(&x, i);
        if (wanted[bucket_of(value)]) kept[at++] = value;
    }
    qsort(kept, kept_count, sizeof *kept, compare_floats);
    for (size_t i = 0; i < count; i++) expected[i].value = kept[places[i]];
}

/* The axes are k, m and n. Going down a column makes a whole quad for each value. */
static struct reference_cost cost_of_product(const struct problem *problem) {
    return (struct reference_cost){.per_element = 4 * problem->axes[0]};
}

static void compute_product(const struct problem *problem, struct expectation *expected,
                            size_t count, bool b_by_n) {
    uint64_t k = problem->axes[0];
    uint64_t n = problem->axes[2];
    struct reader a = reader_of(problem, 0);
    struct reader b = reader_of(problem, 1);
    FOR_EACH_EXPECTED (item) {
        uint64_t row = item->index / n;
        uint64_t column = item->index % n;
        item->value = 0;
        for (uint64_t i = 0; i < k; i++)
            item->value +=
                read_at(&a, row * k + i) * read_at(&b, b_by_n ? column * k + i : i * n + column);
        item->tolerance =
            tolerance_of_product(item->value, (double)k, b_by_n ? 1 : UNIFORM_PRODUCT,
                                 problem->dtype == DTYPE_BF16 ? BF16_ROUNDING : FP16_ROUNDING);
    }
}

static void compute_matmul(const struct problem *problem, struct expectation *expected,
                           size_t count) {
    compute_product(problem, expected, count, false);
}

static void compute_gemm_nt(const struct problem *problem, struct expectation *expected,
                            size_t count) {
    compute_product(problem, expected, count, true);
}

/* The axes are batch, channels, kernelsize and size. */
static struct reference_cost cost_of_convolution(const struct problem *problem) {
    return (struct reference_cost){.per_element =
                                       2 * problem->axes[1] * problem->axes[2] * problem->axes[2]};
}

static void compute_conv2d(const struct problem *problem, struct expectation *expected,
                           size_t count) {
    uint64_t channels = problem->axes[1];
    uint64_t width = problem->axes[2];
    uint64_t size = problem->axes[3];
    uint64_t side = size - width + 1;
    assert(channels > 0 && width > 0 && side > 0);
    struct reader x = reader_of(problem, 0);
    struct reader w = reader_of(problem, 1);
    FOR_EACH_EXPECTED (item) {
        uint64_t image = item->index / (channels * side * side);
        uint64_t weight = item->index / (side * side) % channels * channels * width * width;
        item->value = 0;
        for (uint64_t line = 0; line < channels * width; line++) {
            uint64_t row =
                (image * channels + line / width) * size + item->index / side % side + line % width;
            for (uint64_t j = 0; j < width; j++)
                item->value +=
                    read_at(&x, row * size + item->index % side + j) * read_at(&w, weight++);
        }
        item->tolerance = tolerance_of_convolution(item->value, (double)(channels * width * width));
    }
}

/* In input elements generated: enough to be worth a thread. */
#define SHARE_EFFORT (UINT64_C(1) << 16)

struct sharing {
    const struct reference *reference;
    const struct problem *problem;
    struct expectation *expected;
    size_t count, share;
};

static void compute_share(void *context, size_t piece) {
    const struct sharing *sharing = context;
    size_t first = piece * sharing->share;
    sharing->reference->compute(sharing->problem, sharing->expected + first,
                                min_u64(sharing->share, sharing->count - first));
}

void reference_compute(const struct reference *reference, const struct problem *problem,
                       struct expectation *expected, size_t count) {
    struct reference_cost cost = reference->cost(problem);
    /* Each share would repeat a pass over the input. */
    size_t share = max_u64(cost.per_call ? count : SHARE_EFFORT / max_u64(cost.per_element, 1), 1);
    parallel_for((count + share - 1) / share, compute_share,
                 &(struct sharing){reference, problem, expected, count, share});
}

const struct reference identity_reference = {compute_identity, cost_of_a_few};
const struct reference addition_reference = {compute_addition, cost_of_a_few};
const struct reference grayscale_reference = {compute_grayscale, cost_of_a_few};
const struct reference vectorsum_reference = {compute_vectorsum, cost_of_one_pass};
const struct reference prefixsum_reference = {compute_prefixsum, cost_of_one_pass};
const struct reference histogram_reference = {compute_histogram, cost_of_histogram};
const struct reference sort_reference = {compute_sort, cost_of_sort};
const struct reference matmul_reference = {compute_matmul, cost_of_product};
const struct reference gemm_nt_reference = {compute_gemm_nt, cost_of_product};
const struct reference conv2d_reference = {compute_conv2d, cost_of_convolution};
