/* The checks on the device of the operations that are not plain additions. A check that needs
 * several passes is launched once for each, with zeroed scratch. All that it leaves there is about
 * inputs that no kernel will see again. */
#include "kernels/device/findings.h"
#include "kernels/device/tolerance.h"

#define TENSOR(type, index) ((const type *)check.tensors[index])
#define FOR_MY(index, count)                                                                       \
    KEEP_ROLLED                                                                                    \
    for (u64 index = thread_index(); (index) < (count); (index) += thread_count())

/* The margin leaves an element on the very edge to the CPU, which must confirm every accusation. */
DEVICE_FUNCTION void judge(struct finding *mine, u64 index, double actual, double expected,
                           double tolerance) {
    double error = fabs(actual - expected);
    if (!(error <= 1.001 * tolerance))
        note_wrong(mine, index);
    else if (error > mine->max_error)
        mine->max_error = error;
}

/* A costly check looks at every element only in secret launches, and else at secret positions. */
DEVICE_FUNCTION u64 checked_count(struct check_arguments check) {
    return check.samples ? check.samples : check.elements;
}

DEVICE_FUNCTION u64 secret_bits(struct check_arguments check, u64 value) {
    struct quad bits = random_quad(check.secret, value);
    return (u64)bits.word[0] << 32 | bits.word[1];
}

DEVICE_FUNCTION u64 checked_position(struct check_arguments check, u64 number) {
    return check.samples ? secret_bits(check, number) % check.elements : number;
}

KERNEL check_identity(struct check_arguments check) {
    struct finding mine = NO_FINDING;
    FOR_MY (i, check.elements)
        if (TENSOR(float, 1)[i] != TENSOR(float, 0)[i]) note_wrong(&mine, i);
    report(check.finding, mine);
}

KERNEL check_grayscale(struct check_arguments check) {
    struct finding mine = NO_FINDING;
    FOR_MY (i, check.elements) {
        const float *pixel = TENSOR(float, 0) + 3 * i;
        double gray = 0.2989 * pixel[0] + 0.5870 * pixel[1] + 0.1140 * pixel[2];
        judge(&mine, i, TENSOR(float, 1)[i], gray, tolerance_of_gray(gray));
    }
    report(check.finding, mine);
}

/* Scratch: the sum, and the sum of squares. */
KERNEL check_vectorsum(struct check_arguments check) {
    double *totals = (double *)check.scratch;
    struct finding mine = NO_FINDING;
    u64 size = check.axes[0];
    if (check.pass == 1) {
        if (thread_index() == 0)
            judge(&mine, 0, *TENSOR(float, 1), totals[0],
                  tolerance_of_sum(totals[0], totals[1], (double)size));
        report(check.finding, mine);
        return;
    }
    double sum = 0;
    double squares = 0;
    FOR_MY (i, size) {
        double value = TENSOR(float, 0)[i];
        sum += value;
        squares += value * value;
    }
    if (thread_index() >= size) return;
    atomic_add_double(&totals[0], sum);
    atomic_add_double(&totals[1], squares);
}

#define CHUNK 256
#define GROUP 1024

DEVICE_FUNCTION u64 end_of(u64 part, u64 length, u64 total) {
    return (part + 1) * length < total ? (part + 1) * length : total;
}

DEVICE_FUNCTION void offset_group(double *chunks, const double *groups, u64 group,
                                  u64 chunk_count) {
    double before = 0;
    for (u64 i = 0; i < group; i++) before += groups[i];
    for (u64 i = group * GROUP; i < end_of(group, GROUP, chunk_count); i++) {
        double own = chunks[i];
        chunks[i] = before;
        before += own;
    }
}

/* Scratch: a sum for each chunk of elements, then one for each group of chunks. */
KERNEL check_prefixsum(struct check_arguments check) {
    u64 chunk_count = (check.elements + CHUNK - 1) / CHUNK;
    double *chunks = (double *)check.scratch;
    double *groups = chunks + chunk_count;
    struct finding mine = NO_FINDING;
    if (check.pass == 1) {
        FOR_MY (group, (chunk_count + GROUP - 1) / GROUP)
            offset_group(chunks, groups, group, chunk_count);
        return;
    }
    FOR_MY (chunk, chunk_count) {
        double sum = chunks[chunk];
        for (u64 i = chunk * CHUNK; i < end_of(chunk, CHUNK, check.elements); i += 4) {
            struct quad in = TENSOR(struct quad, 0)[i / 4];
            struct quad out = check.pass ? TENSOR(struct quad, 1)[i / 4] : in;
            for (u32 j = 0; j < 4; j++) {
                if (i + j >= check.elements) continue;
                sum += float_from_bits(in.word[j]);
                if (check.pass)
                    judge(&mine, i + j, float_from_bits(out.word[j]), sum,
                          tolerance_of_prefix(sum, (double)(i + j + 1)));
            }
        }
        if (check.pass) continue;
        chunks[chunk] = sum;
        atomic_add_double(&groups[chunk / GROUP], sum);
    }
    report(check.finding, mine);
}

#define BINS 256
#define COPIES 64 /* of the counts in scratch, so that few threads meet on one */

KERNEL check_histogram(struct check_arguments check) {
    u64 *counts = (u64 *)check.scratch;
    struct finding mine = NO_FINDING;
    if (check.pass == 0) {
        FOR_MY (i, check.axes[1])
            atomic_add(&counts[i % COPIES * BINS + TENSOR(unsigned char, 0)[i]], 1);
        return;
    }
    FOR_MY (bin, BINS) {
        u64 count = 0;
        for (u64 copy = 0; copy < COPIES; copy++) count += counts[copy * BINS + bin];
        if (TENSOR(u64, 1)[bin] != count) note_wrong(&mine, bin);
    }
    report(check.finding, mine);
}

/* In order, and the same values: the sums of a secretly keyed hash of each agree. This does not
 * show which element is wrong, so the CPU then looks for it. Scratch: the sums' difference. */
KERNEL check_sort(struct check_arguments check) {
    const float *sorted = TENSOR(float, 1);
    struct finding mine = NO_FINDING;
    u64 difference = 0;
    if (check.pass == 1 && thread_index() == 0 && *(u64 *)check.scratch) note_wrong(&mine, 0);
    FOR_MY (i, check.pass == 0 ? check.elements : 0) {
        if (i > 0 && !(sorted[i - 1] <= sorted[i])) note_wrong(&mine, i);
        /* Adding 0 makes the two zeros one. */
        difference += secret_bits(check, float_bits(sorted[i] + 0.0F)) -
                      secret_bits(check, float_bits(TENSOR(float, 0)[i] + 0.0F));
    }
    if (difference) atomic_add((u64 *)check.scratch, difference);
    report(check.finding, mine);
}

#define SHORT_SUM 32 /* terms that are added in fp32, with an error far below any tolerance */

DEVICE_FUNCTION float narrow_value(u16 bits, int is_bfloat) {
    return is_bfloat ? bfloat_to_float(bits) : half_to_float(bits);
}

/* The axes are k, m and n. */
DEVICE_FUNCTION void check_product(struct check_arguments check, int b_by_n, int is_bfloat) {
    u64 k = check.axes[0];
    u64 n = check.axes[2];
    struct finding mine = NO_FINDING;
    FOR_MY (number, checked_count(check)) {
        u64 index = checked_position(check, number);
        const u16 *row = TENSOR(u16, 0) + index / n * k;
        const u16 *column = TENSOR(u16, 1) + index % n * (b_by_n ? k : 1);
        double sum = 0;
        for (u64 part = 0; part * SHORT_SUM < k; part++) {
            float partial = 0;
            for (u64 i = part * SHORT_SUM; i < end_of(part, SHORT_SUM, k); i++)
                partial += narrow_value(row[i], is_bfloat) *
                           narrow_value(column[b_by_n ? i : i * n], is_bfloat);
            sum += partial;
        }
        judge(&mine, index, narrow_value(TENSOR(u16, 2)[index], is_bfloat), sum,
              tolerance_of_product(sum, (double)k, b_by_n ? 1 : UNIFORM_PRODUCT,
                                   is_bfloat ? BF16_ROUNDING : FP16_ROUNDING));
    }
    report(check.finding, mine);
}

KERNEL check_matmul(struct check_arguments check) {
    check_product(check, 0, 0);
}

KERNEL check_gemm_nt(struct check_arguments check) {
    check_product(check, 1, 0);
}

KERNEL check_gemm_nt_bf16(struct check_arguments check) {
    check_product(check, 1, 1);
}

/* The axes are batch, channels, kernelsize and size. */
KERNEL check_conv2d(struct check_arguments check) {
    u64 channels = check.axes[1];
    u32 width = (u32)check.axes[2];
    u64 size = check.axes[3];
    u64 out_size = size - width + 1;
    struct finding mine = NO_FINDING;
    FOR_MY (number, checked_count(check)) {
        u64 index = checked_position(check, number);
        u64 plane = index / (out_size * out_size);
        const float *in =
            TENSOR(float, 0) +
            (plane / channels * channels * size + index / out_size % out_size) * size +
            index % out_size;
        const float *weights = TENSOR(float, 1) + plane % channels * channels * width * width;
        double sum = 0;
        for (u64 channel = 0; channel < channels; channel++, in += (size - width) * size) {
            for (u32 line = 0; line < width; line++, in += size, weights += width) {
                float partial = 0;
                for (u32 j = 0; j < width; j++) partial += in[j] * weights[j];
                sum += partial;
            }
        }
        judge(&mine, index, TENSOR(float, 2)[index], sum,
              tolerance_of_convolution(sum, (double)(channels * width * width)));
    }
    report(check.finding, mine);
}
