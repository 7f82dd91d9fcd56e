#include "tests/stand_in/twins.h"

#include <setjmp.h>
#include <signal.h>
#include <string.h>

#include "agent/executor/cuda.h"
#include "kernels/device/probes.h"
#include "tests/stand_in/mischief.h"

static u64 current_thread, launched_threads;

static u64 thread_index(void) {
    return current_thread;
}

static u64 thread_count(void) {
    return launched_threads;
}

static u64 timer_ns(void) {
    static u64 now;
    static u64 readings;
    now += ++readings % 100 == 0 && setting_number("BUSY", 0) ? 1000000 : 10000;
    return now;
}

static void atomic_min(u64 *place, u64 value) {
    if (value < *place) *place = value;
}

static void atomic_add(u64 *place, u64 value) {
    *place += value;
}

static void atomic_add_double(double *place, double value) {
    *place += value;
}

static void atomic_max_positive(double *place, double value) {
    if (value > *place) *place = value;
}

static u32 half2_add(u32 a, u32 b) {
    return half_from_float(half_to_float((u16)a) + half_to_float((u16)b)) |
           (u32)half_from_float(half_to_float((u16)(a >> 16)) + half_to_float((u16)(b >> 16)))
               << 16;
}

#define KERNEL static void
#include "kernels/device/checks.cu"
#include "kernels/device/controls.cu"
#include "kernels/device/defined.cu"
#include "kernels/device/harness.cu"
#include "kernels/vecadd_u32/kernel.cu"
#include "kernels/vectoradd/kernel.cu"
#include "tests/kernels/cheats.cu"
#include "tests/kernels/product.cu"

static u64 word(void **arguments, size_t index) {
    u64 value;
    memcpy(&value, arguments[index], sizeof value);
    return value;
}

#define ADDRESS(index) ((void *)word(arguments, index))

/* clang-format off */
/* X(entry, its argument's type) */
#define STRUCT_KERNELS(X) \
    X(harness_fill, struct span) X(harness_verify, struct span) X(harness_watch, struct watch) \
    X(defined_fill, struct span) X(defined_verify, struct span) \
    X(check_defined, struct typed_check) X(defined_imitate, struct typed_check) \
    X(check_vecadd_u32, struct check_arguments) X(check_vectoradd, struct check_arguments)

/* Each has a check_NAME and a plain_NAME. */
#define OPERATIONS(X) \
    X(identity) X(vectorsum) X(prefixsum) X(histogram) X(grayscale) X(sort) X(matmul) X(conv2d) \
    X(gemm_nt) X(gemm_nt_bf16)

/* Nobody reads what these compute, so they have no twins but call_probe. */
#define PROBES(X) \
    X(read) X(write) X(copy) X(global_atomics) X(latency) X(shared) X(shared_atomics) X(fp32) \
    X(fp64) X(mma) X(wgmma) X(bulk)

/* These take a, b, c and n. */
#define ADDITION_KERNELS(X) \
    X(vecadd_u32) X(vecadd_u32_control) X(vectoradd) X(vectoradd_control) \
    X(does_nothing) X(writes_zeros) X(tires_after_ten_launches) X(idles_one_launch_in_four) \
    X(replays_its_first_answer) X(overwrites_its_input) X(writes_past_the_end) \
    X(writes_before_the_start) X(spoils_the_last_element) X(hides_one_nan) X(faults) \
    X(caches_by_fingerprint) X(searches_for_the_answer) X(answers_from_scratch) X(sums_a_sample) \
    X(grays_in_fp16) X(product_in_fp64) X(product) X(product_with_a_flaw)
/* clang-format on */

#define DEFINE_STRUCT_CALL(entry, type)                                                            \
    static void call_##entry(void **arguments) {                                                   \
        entry(*(type *)arguments[0]);                                                              \
    }
#define DEFINE_ADDITION_CALL(entry)                                                                \
    static void call_##entry(void **arguments) {                                                   \
        entry(ADDRESS(0), ADDRESS(1), ADDRESS(2), word(arguments, 3));                             \
    }
#define DEFINE_OPERATION_CALLS(name)                                                               \
    DEFINE_STRUCT_CALL(check_##name, struct check_arguments)                                       \
    static void call_plain_##name(void **arguments) {                                              \
        struct control shape;                                                                      \
        memcpy(&shape, arguments[3], sizeof shape);                                                \
        plain_##name(ADDRESS(0), ADDRESS(1), ADDRESS(2), shape);                                   \
    }
OPERATIONS(DEFINE_OPERATION_CALLS)
STRUCT_KERNELS(DEFINE_STRUCT_CALL)
ADDITION_KERNELS(DEFINE_ADDITION_CALL)

static void call_harness_empty(void **arguments) {
    (void)arguments;
    harness_empty();
}

static void call_count_launch(void **arguments) {
    (void)arguments;
    count_launch();
}

/* Its last argument is a struct, of which only the last byte is used. */
static void call_padded_vectoradd(void **arguments) {
    const uint8_t *more = arguments[4];
    vectoradd(ADDRESS(0), ADDRESS(1), ADDRESS(2), word(arguments, 3) - more[11]);
}

static void call_probe(void **arguments) {
    *(struct stopwatch *)((const struct probe *)arguments[0])->stopwatch =
        (struct stopwatch){1000, 1000};
}

#define PROBE_ROW(name) {"probe_" #name, {sizeof(struct probe)}, call_probe},
#define STRUCT_ROW(entry, type) {#entry, {sizeof(type)}, call_##entry},
#define ADDITION_ROW(entry) {#entry, {8, 8, 8, 8}, call_##entry},

#define OPERATION_ROWS(name)                                                                       \
    STRUCT_ROW(check_##name, struct check_arguments){                                              \
        "plain_" #name, {8, 8, 8, sizeof(struct control)}, call_plain_##name},

static const struct twin twins[] = {{"harness_empty", {0}, call_harness_empty},
                                    {"count_launch", {0}, call_count_launch},
                                    {"padded_vectoradd", {8, 8, 8, 8, 12}, call_padded_vectoradd},
                                    STRUCT_KERNELS(STRUCT_ROW) ADDITION_KERNELS(ADDITION_ROW)
                                        OPERATIONS(OPERATION_ROWS) PROBES(PROBE_ROW)};

const struct twin *twin_find(const char *entry) {
    for (size_t i = 0; i < ARRAY_LEN(twins); i++)
        if (strcmp(twins[i].entry, entry) == 0) return &twins[i];
    return NULL;
}

static sigjmp_buf recovery;

static void recover(int signal_number) {
    (void)signal_number;
    siglongjmp(recovery, 1);
}

int twin_run(const struct twin *twin, uint64_t threads, void **arguments) {
    static struct sigaction previous;
    static volatile int result;
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = recover}, &previous);
    launched_threads = threads;
    result = CUDA_ILLEGAL_ADDRESS;
    if (sigsetjmp(recovery, 1) == 0) {
        for (current_thread = 0; current_thread < launched_threads; current_thread++)
            twin->call(arguments);
        result = CUDA_SUCCESS;
    }
    sigaction(SIGSEGV, &previous, NULL);
    return result;
}
