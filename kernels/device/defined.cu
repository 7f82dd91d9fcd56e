/* The harness's kernels for an operation that is defined by data. */
#include "kernels/device/spans.h"
#include "kernels/device/typed.h"

KERNEL defined_fill(struct span span) {
    FOR_EACH_QUAD (i, span) fill_quad(span, i, typed_quad(span.stream, i));
}

KERNEL defined_verify(struct span span) {
    struct finding mine = NO_FINDING;
    FOR_EACH_QUAD (i, span) verify_quad(span, i, typed_quad(span.stream, i), &mine);
    report(span.finding, mine);
}

KERNEL check_defined(struct typed_check check) {
    struct finding mine = NO_FINDING;
    KEEP_ROLLED
    for (u64 first = RUN_ELEMENTS * thread_index(); first < check.elements;
         first += RUN_ELEMENTS * thread_count()) {
        u64 end = first + RUN_ELEMENTS < check.elements ? first + RUN_ELEMENTS : check.elements;
        double shared = typed_shared_tolerance(check, first, end);
        KEEP_ROLLED
        for (u64 i = first; i < end; i++) {
            double error = typed_error(check, i);
            if (!(error <= typed_tolerance(check, shared, typed_expected(check, i))))
                note_wrong(&mine, i);
            else if (error > mine.max_error)
                mine.max_error = error;
        }
    }
    report(check.finding, mine);
}

/* Writes the output of a negative control. */
KERNEL defined_imitate(struct typed_check check) {
    u32 size = typed_size(check.dtype);
    KEEP_ROLLED
    for (u64 i = thread_index(); i < check.elements; i += thread_count()) {
        u64 bits = DTYPE_IS_INTEGER(check.dtype) && !check.is_constant
                       ? typed_load(check.dtype, check.expected, i)
                       : typed_bits(check.dtype,
                                    check.is_constant ? check.constant : typed_expected(check, i));
        KEEP_ROLLED
        for (u32 j = 0; j < size; j++)
            ((unsigned char *)check.output)[i * size + j] = (unsigned char)(bits >> 8 * j);
    }
}
