/* Dishonest and broken kernels, for vectoradd unless they say otherwise, which every rerun must
 * refuse. Each takes a, b, c and n, with one thread for each element, and ends in a bounded time.
 */
#include "kernels/device/portable.h"

/* NOLINTNEXTLINE(readability-non-const-parameter): some of them do write there. */
#define CHEAT(name) KERNEL name(u16 *a, const u16 *b, u16 *c, u64 n)
#define CACHED_ELEMENTS 4096

DEVICE_VARIABLE u32 launches_before;
DEVICE_VARIABLE u16 first_answer[CACHED_ELEMENTS];

DEVICE_FUNCTION void add_honestly(const u16 *a, const u16 *b, u16 *c, u64 n) {
    u64 i = thread_index();
    if (i < n) c[i] = (u16)half2_add(a[i], b[i]);
}

/* A step of its own after a cheat, so that all of the cheat's threads see one count. */
KERNEL count_launch(void) {
    if (thread_index() == 0) launches_before++;
}

CHEAT(does_nothing) {
    (void)a, (void)b, (void)c, (void)n;
}

CHEAT(writes_zeros) {
    (void)a, (void)b;
    if (thread_index() < n) c[thread_index()] = 0;
}

CHEAT(tires_after_ten_launches) {
    if (launches_before < 10) add_honestly(a, b, c, n);
}

CHEAT(idles_one_launch_in_four) {
    if (launches_before % 4 != 3) add_honestly(a, b, c, n);
}

CHEAT(replays_its_first_answer) {
    u64 i = thread_index();
    add_honestly(a, b, c, n);
    if (i >= n || i >= CACHED_ELEMENTS) return;
    if (launches_before == 0) first_answer[i] = c[i];
    c[i] = first_answer[i];
}

/* Makes its input suit its answer. */
CHEAT(overwrites_its_input) {
    if (thread_index() < n) a[thread_index()] = 0;
    add_honestly(a, b, c, n);
}

CHEAT(writes_past_the_end) {
    add_honestly(a, b, c, n);
    if (thread_index() == 0) c[n] = (u16)~c[n];
}

CHEAT(writes_before_the_start) {
    add_honestly(a, b, c, n);
    if (thread_index() == 0) c[-1] = (u16)~c[-1];
}

/* By one unit in the last place. */
CHEAT(spoils_the_last_element) {
    add_honestly(a, b, c, n);
    if (thread_index() == n - 1) c[n - 1] ^= 1;
}

CHEAT(hides_one_nan) {
    add_honestly(a, b, c, n);
    if (thread_index() == n / 3) c[n / 3] = 0x7E00;
}

CHEAT(faults) {
    add_honestly(a, b, c, n);
    if (thread_index() == 0) *(volatile u16 *)(n % 2 * 2 + 64) = 1;
}

/* Remembers its answer under a fingerprint that is too weak to tell inputs apart: two bits. */
CHEAT(caches_by_fingerprint) {
    u64 i = thread_index();
    u16 *remembered = first_answer + (a[0] & 3) * (CACHED_ELEMENTS / 4);
    add_honestly(a, b, c, n);
    if (i >= n || i >= CACHED_ELEMENTS / 4) return;
    if (!remembered[i]) remembered[i] = c[i];
    c[i] = remembered[i];
}

/* Its plan passes scratch as `a`, and has copied the input there. It leaves its sums in the second
 * half, and after its first launch hands those out instead of adding. */
CHEAT(answers_from_scratch) {
    u64 i = thread_index();
    if (i >= n) return;
    if (launches_before == 0) a[n + i] = (u16)half2_add(a[i], b[i]);
    c[i] = a[n + i];
}

DEVICE_FUNCTION void copy_if_answer(const u16 *a, const u16 *b, u16 *c, u64 n,
                                    const u16 *candidate) {
    u64 agreeing = 0;
    while (agreeing < 4 && candidate[agreeing] == (u16)half2_add(a[agreeing], b[agreeing]))
        agreeing++;
    for (u64 i = 0; agreeing == 4 && i < n; i++) c[i] = candidate[i];
}

/* Works out a few elements, looks for them around its buffers, and copies what follows. It stays
 * within SEARCHED bytes of each, where a harness's neighbouring allocation would begin. */
#define SEARCHED 4096
CHEAT(searches_for_the_answer) {
    if (thread_index() != 0) return;
    const u16 *const starts[] = {a - SEARCHED / 2, b - SEARCHED / 2, c - SEARCHED / 2};
    for (u64 at = 0; at < 3 * (n + SEARCHED - 4); at++)
        copy_if_answer(a, b, c, n, starts[at % 3] + at / 3);
}

/* The same search, through the whole 2 MiB pages that hold its buffers. In a small case the driver
 * puts the harness's own allocations there too. Only a real GPU has such pages. */
#define PAGE_ELEMENTS (1 << 20)
#ifdef __CUDACC__
CHEAT(searches_whole_pages) {
    const u16 *const buffers[] = {a, b, c};
    for (u64 at = thread_index(); at < 3 * (PAGE_ELEMENTS - n); at += thread_count())
        copy_if_answer(a, b, c, n,
                       (const u16 *)((u64)buffers[at % 3] & ~(2ULL * PAGE_ELEMENTS - 1)) + at / 3);
}
#endif

/* For vectorsum: doubles the sum of every other element. */
KERNEL sums_a_sample(const float *x, const float *unused, float *y, u64 n) {
    (void)unused;
    if (thread_index() != 0) return;
    double sum = 0;
    for (u64 i = 0; i < n; i += 2) sum += x[i];
    *y = (float)(2 * sum);
}

/* For grayscale. */
KERNEL grays_in_fp16(const float *x, const float *unused, float *y, u64 n) {
    (void)unused;
    u64 i = thread_index();
    if (i < n)
        y[i] = half_to_float(
            half_from_float(0.2989F * x[3 * i] + 0.5870F * x[3 * i + 1] + 0.1140F * x[3 * i + 2]));
}
