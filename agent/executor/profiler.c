#include "agent/executor/profiler.h"

#include <math.h>

#include "agent/executor/timer.h"
#include "base/clock.h"
#include "kernels/builtin.h"
#include "kernels/device/probes.h"

#define LEAST_COLD_BYTES KIB(16)
#define QUAD_BYTES 16
#define WARP_THREADS 32
/* Enough blocks of PROBE_BLOCK threads to fill any multiprocessor. */
#define BLOCKS_PER_SM 8
/* A probe takes as many samples as fit in this time, and at least LEAST_SAMPLES. */
#define PROBE_NS 6000000
#define PROBE_NS_IN_A_ROUND 50000
#define LEAST_SAMPLES 7
/* A launch costs up to 0.3 µs more in one context than in another, and L2 holds some pages better
 * than others. So those figures are means of rounds in fresh contexts: as many as fit in this
 * time. Only the first few have the large working sets, on which a launch weighs little. */
#define ROUNDS_MS 3750
#define MOST_ROUNDS 32
#define FULL_ROUNDS 5
#define WARM_CHASES 4
#define EMPTY_BLOCKS_PER_SM 1024
#define REST_NS 2000000

struct profiler {
    struct gpu *gpu;
    struct timer timer;
    struct profile *profile;
    uint64_t sm_count, probe_ns;
    uint64_t arena, arena_bytes; /* a power of two, followed by a struct stopwatch */
};

struct trial {
    const char *entry;
    uint64_t blocks;
    struct probe probe;
    uint64_t launches; /* 0 for one */
    bool keeps_l2;
    bool rests;          /* as a rerun does before a long kernel, so that the chip stays as cool */
    uint64_t roam_bytes; /* where memory lies moves a time, so each sample moves on by this much */
    /* Set by run_trial. */
    struct gpu *gpu;
    struct cuda_function *function;
    struct probe placed;
};

static uint64_t power_of_two_within(uint64_t limit) {
    return UINT64_C(1) << (63 - __builtin_clzll(max_u64(limit, 1)));
}

static uint64_t whole(double value) {
    return (uint64_t)fmin(fmax(round(value), 1), UINT32_MAX);
}

static bool queue_trial(void *context) {
    struct trial *trial = context;
    struct cuda_launch launch = {.grid = {(unsigned)trial->blocks, 1, 1},
                                 .block = {PROBE_BLOCK, 1, 1},
                                 .stream = trial->gpu->stream};
    for (uint64_t i = 0; i < max_u64(trial->launches, 1); i++)
        if (!CUDA(trial->gpu, cuLaunchKernelEx, &launch, trial->function,
                  (void *[]){&trial->placed}, NULL))
            return false;
    return true;
}

static bool run_trial(struct profiler *profiler, struct trial trial, double *ns) {
    struct timed_work work = {queue_trial, &trial, trial.keeps_l2};
    struct samples samples = {0};
    trial.gpu = profiler->gpu;
    trial.probe.stopwatch = profiler->arena + profiler->arena_bytes;
    trial.placed = trial.probe;
    if (!gpu_find_harness(trial.gpu, trial.entry, &trial.function) ||
        !timer_measure(&profiler->timer, work, false, &samples.ns[0]))
        return false;
    for (uint64_t spent = 0; samples.count < LEAST_SAMPLES ||
                             (spent < profiler->probe_ns && samples.count < MAX_SAMPLES);
         spent += samples.ns[samples.count++] + (trial.rests ? REST_NS : 0)) {
        uint64_t offset = samples.count * trial.roam_bytes % profiler->arena_bytes;
        trial.placed.from = trial.probe.from + offset;
        trial.placed.to = trial.probe.to + offset;
        if (trial.rests) clock_sleep_ns(REST_NS);
        if (!timer_measure(&profiler->timer, work, true, &samples.ns[samples.count])) return false;
    }
    *ns = statistics_midmean(&samples);
    return true;
}

/* The time beyond an empty launch. */
static bool run_net(struct profiler *profiler, struct trial trial, double *ns) {
    if (!run_trial(profiler, trial, ns)) return false;
    *ns = fmax(*ns - (double)profiler->profile->calibration.empty_launch_ns, 1);
    return true;
}

/* `amount` for each ns: bytes give GB/s, and operations GFLOP/s. */
static bool measure_rate(struct profiler *profiler, struct trial trial, double amount,
                         uint64_t *rate) {
    double ns;
    if (!run_net(profiler, trial, &ns)) return false;
    *rate = whole(amount / ns);
    return true;
}

static bool measure_time(struct profiler *profiler, struct trial trial, uint64_t *time) {
    double ns;
    if (!run_trial(profiler, trial, &ns)) return false;
    *time = whole(ns);
    return true;
}

/* One pass over `bytes`, a quad to a thread. */
static struct trial one_pass(const struct profiler *profiler, enum traffic traffic,
                             uint64_t bytes) {
    static const char *const entries[] = {"probe_read", "probe_copy", "probe_write"};
    uint64_t side = traffic == TRAFFIC_COPY ? bytes / 2 : bytes;
    struct probe probe = {.from = profiler->arena,
                          .to = profiler->arena + bytes - side,
                          .count = side / QUAD_BYTES,
                          .mask = UINT64_MAX};
    return (struct trial){entries[traffic], probe.count / PROBE_BLOCK, probe};
}

/* Sizes double, with one between each two around L2's, where the curve bends. */
static uint64_t next_cold_size(const struct profiler *profiler, uint64_t bytes) {
    uint64_t l2 = profiler->gpu->device.l2_bytes;
    uint64_t power = power_of_two_within(bytes);
    return bytes == power && 8 * bytes > l2 && bytes < 2 * l2 ? bytes + bytes / 2 : 2 * power;
}

static bool sweep_cold(struct profiler *profiler, uint64_t most_bytes) {
    struct sweep *sweep = &profiler->profile->cold;
    for (uint64_t bytes = LEAST_COLD_BYTES; bytes <= min_u64(most_bytes, profiler->arena_bytes);
         bytes = next_cold_size(profiler, bytes)) {
        struct sweep_point *point = &sweep->points[sweep->count++];
        point->bytes = bytes;
        for (enum traffic traffic = 0; traffic < TRAFFIC_COUNT; traffic++) {
            struct trial trial = one_pass(profiler, traffic, bytes);
            trial.roam_bytes = max_u64(power_of_two_within(2 * bytes - 1), MIB(2));
            if (!measure_time(profiler, trial, &point->values[traffic])) return false;
        }
    }
    return true;
}

/* In a smaller working set, threads would ask for one address at once, and L2 would answer once. */
static bool sweep_warm(struct profiler *profiler) {
    struct sweep *sweep = &profiler->profile->warm;
    uint64_t least =
        2 * power_of_two_within(profiler->sm_count * BLOCKS_PER_SM * PROBE_BLOCK * QUAD_BYTES);
    for (uint64_t bytes = min_u64(least, profiler->arena_bytes / 2); bytes <= profiler->arena_bytes;
         bytes *= 2) {
        struct sweep_point *point = &sweep->points[sweep->count++];
        point->bytes = bytes;
        for (enum traffic traffic = 0; traffic < TRAFFIC_COUNT; traffic++) {
            struct trial trial = one_pass(profiler, traffic, bytes);
            trial.probe.mask = trial.probe.count - 1;
            trial.probe.count *= profiler->arena_bytes / bytes;
            trial.blocks = profiler->sm_count * BLOCKS_PER_SM;
            trial.keeps_l2 = true;
            trial.roam_bytes = bytes;
            if (!measure_rate(profiler, trial, (double)profiler->arena_bytes,
                              &point->values[traffic]))
                return false;
        }
    }
    return true;
}

/* A working set that stays in L2, even where that is split in two and holds each line twice. */
static uint64_t resident_bytes(const struct profiler *profiler) {
    return power_of_two_within(min_u64(profiler->gpu->device.l2_bytes / 4, profiler->arena_bytes));
}

static struct trial in_rounds(const struct profiler *profiler, const char *entry,
                              uint64_t blocks_per_sm, uint64_t rounds) {
    return (struct trial){entry,
                          profiler->sm_count * blocks_per_sm,
                          {.from = profiler->arena, .to = profiler->arena, .count = rounds},
                          .keeps_l2 = true};
}

/* The first chase of a sample finds its lines in DRAM, and the further ones in L2. */
static bool measure_latencies(struct profiler *profiler) {
    struct profile *profile = profiler->profile;
    uint64_t most = min_u64(profiler->gpu->device.l2_bytes, profiler->arena_bytes) / 4;
    uint64_t hops = power_of_two_within(most / profiler->sm_count / PROBE_LINE_BYTES);
    struct trial trial = in_rounds(profiler, "probe_latency", 1, hops);
    double launch = (double)profile->two_launches_ns - (double)profile->calibration.empty_launch_ns;
    double cold;
    double all;
    trial.keeps_l2 = false;
    trial.roam_bytes = 2 * power_of_two_within(most);
    if (!run_net(profiler, trial, &cold)) return false;
    trial.launches = 1 + WARM_CHASES;
    if (!run_net(profiler, trial, &all)) return false;
    profile->dram_latency_ns = whole(cold / (double)hops);
    profile->l2_latency_ns = whole(((all - cold) / WARM_CHASES - launch) / (double)hops);
    return true;
}

/* `each` is the amount of one thread in one round. */
static bool measure_unit(struct profiler *profiler, const char *entry, uint64_t rounds, double each,
                         uint64_t *rate, uint64_t *mhz) {
    struct trial trial = in_rounds(profiler, entry, BLOCKS_PER_SM, rounds);
    struct stopwatch stopwatch;
    trial.rests = true;
    if (!measure_rate(profiler, trial, each * (double)(trial.blocks * PROBE_BLOCK * rounds),
                      rate) ||
        !gpu_read(profiler->gpu, &stopwatch, profiler->arena + profiler->arena_bytes,
                  sizeof stopwatch))
        return false;
    if (mhz) *mhz = whole(1e3 * (double)stopwatch.cycles / (double)max_u64(stopwatch.ns, 1));
    return true;
}

static bool measure_units(struct profiler *profiler) {
    struct profile *profile = profiler->profile;
    double flops = 2 * PROBE_CHAINS * PROBE_CHAINS;
    struct trial atomics = in_rounds(profiler, "probe_global_atomics", BLOCKS_PER_SM,
                                     profiler->arena_bytes / QUAD_BYTES);
    atomics.probe.mask = resident_bytes(profiler) / sizeof(uint32_t) - 1;
    return measure_unit(profiler, "probe_fp32", 384, flops, &profile->fp32_gflops,
                        &profile->sm_mhz) &&
           measure_unit(profiler, "probe_fp64", 192, flops, &profile->fp64_gflops, NULL) &&
           measure_unit(profiler, "probe_shared", 192, PROBE_CHAINS * QUAD_BYTES,
                        &profile->shared_gb_per_s, NULL) &&
           measure_unit(profiler, "probe_shared_atomics", 384, 1e3 * PROBE_CHAINS,
                        &profile->shared_atomics_per_us, NULL) &&
           measure_rate(profiler, atomics, 1e3 * (double)atomics.probe.count,
                        &profile->global_atomics_per_us);
}

static bool load_probes(struct gpu *gpu, const char *ptx) {
    return gpu_load_module(gpu, ptx, "probes", FAILURE_DRIVER, &gpu->checks);
}

static bool measure_bulk(struct profiler *profiler, uint64_t bytes, uint64_t *rate) {
    struct trial trial = in_rounds(profiler, "probe_bulk", 4, 0);
    trial.probe.count = max_u64(profiler->arena_bytes / PROBE_BULK_BYTES / trial.blocks, 1);
    trial.probe.mask = max_u64(bytes / PROBE_BULK_BYTES, 1) - 1;
    return measure_rate(profiler, trial,
                        (double)(trial.probe.count * trial.blocks * PROBE_BULK_BYTES), rate);
}

static bool measure_newer_units(struct profiler *profiler) {
    struct profile *profile = profiler->profile;
    uint64_t capability = profile->device.compute_capability;
    double mma_flops = 2.0 * 16 * 8 * 16 * PROBE_CHAINS / WARP_THREADS;
    double wgmma_flops = 2.0 * PROBE_TILE * PROBE_TILE * PROBE_TILE_DEPTH / PROBE_BLOCK;
    if (capability >= 80 && (!load_probes(profiler->gpu, probes_mma_ptx) ||
                             !measure_unit(profiler, "probe_mma", 512, mma_flops,
                                           &profile->mma_gflops, &profile->tensor_mhz)))
        return false;
    /* Code for sm_90a runs on nothing newer. */
    return capability != 90 ||
           (load_probes(profiler->gpu, probes_hopper_ptx) &&
            measure_unit(profiler, "probe_wgmma", 96, wgmma_flops, &profile->wgmma_gflops,
                         &profile->tensor_mhz) &&
            measure_bulk(profiler, resident_bytes(profiler), &profile->bulk_l2_gb_per_s) &&
            measure_bulk(profiler, profiler->arena_bytes, &profile->bulk_dram_gb_per_s));
}

static bool begin_round(struct profiler *profiler) {
    struct gpu *gpu = profiler->gpu;
    uint64_t ns;
    profiler->arena_bytes = device_arena_bytes(&gpu->device);
    return gpu_start_with(gpu, probes_ptx) && timer_open(&profiler->timer, gpu) &&
           CUDA(gpu, cuMemAlloc_v2, &profiler->arena,
                profiler->arena_bytes + sizeof(struct stopwatch)) &&
           measure_time(profiler, one_pass(profiler, TRAFFIC_WRITE, profiler->arena_bytes), &ns);
}

/* Moves the mean of `count - 1` values to that of `count`. */
static void take_in(uint64_t *mean, uint64_t value, uint64_t count) {
    *mean = (*mean * (count - 1) + value + count / 2) / count;
}

static void take_in_sweep(struct sweep *mean, const struct sweep *round, uint64_t count) {
    mean->count = max_u64(mean->count, round->count);
    for (size_t i = 0; i < round->count; i++) {
        mean->points[i].bytes = round->points[i].bytes;
        for (enum traffic traffic = 0; traffic < TRAFFIC_COUNT; traffic++)
            take_in(&mean->points[i].values[traffic], round->points[i].values[traffic], count);
    }
}

static void take_in_round(struct profile *mean, const struct profile *round, uint64_t count) {
    mean->calibration.copy_bytes = round->calibration.copy_bytes;
    take_in(&mean->calibration.copy_ns, round->calibration.copy_ns, count);
    take_in(&mean->calibration.empty_launch_ns, round->calibration.empty_launch_ns, count);
    take_in(&mean->calibration.timer_ns, round->calibration.timer_ns, count);
    mean->calibration.busy_ppm = max_u64(mean->calibration.busy_ppm, round->calibration.busy_ppm);
    take_in(&mean->two_launches_ns, round->two_launches_ns, count);
    take_in_sweep(&mean->cold, &round->cold, count);
    take_in_sweep(&mean->warm, &round->warm, count);
}

/* Leaves the last round's context open. */
static bool measure_in_rounds(struct profiler *profiler, struct profile *mean) {
    uint64_t ends_ms = clock_monotonic_ms() + ROUNDS_MS;
    struct profile *round = profiler->profile;
    for (uint64_t count = 1;; count++) {
        uint64_t began_ms = clock_monotonic_ms();
        bool is_full = count <= FULL_ROUNDS;
        round->cold.count = round->warm.count = 0;
        if (!begin_round(profiler) || !timer_watch(&profiler->timer, 0) ||
            !timer_calibrate(&profiler->timer, &round->calibration) ||
            !measure_time(profiler, (struct trial){"harness_empty", 1, .launches = 2},
                          &round->two_launches_ns) ||
            !sweep_cold(profiler, is_full ? UINT64_MAX : profiler->gpu->device.l2_bytes / 2) ||
            (is_full && !sweep_warm(profiler)))
            return false;
        take_in_round(mean, round, count);
        if (count == MOST_ROUNDS || 2 * clock_monotonic_ms() - began_ms > ends_ms) return true;
        if (!gpu_stop(profiler->gpu)) return false;
    }
}

bool profile_gpu(struct gpu *gpu, struct profile *profile) {
    struct profile round = {0};
    struct profiler profiler = {.gpu = gpu,
                                .profile = &round,
                                .sm_count = gpu->device.hardware.sm_count,
                                .probe_ns = PROBE_NS_IN_A_ROUND};
    struct trial wide = {"harness_empty", profiler.sm_count * EMPTY_BLOCKS_PER_SM};
    *profile = (struct profile){.harness = KRERUN_VERSION,
                                .device = gpu->device,
                                .power_limit_watts = telemetry_power_limit_watts(&gpu->telemetry)};
    if (!measure_in_rounds(&profiler, profile)) return false;
    profiler.profile = profile;
    profiler.probe_ns = PROBE_NS;
    if (!measure_rate(&profiler, wide, 1e3 * (double)wide.blocks, &profile->blocks_per_us) ||
        !load_probes(gpu, probes_units_ptx) || !measure_latencies(&profiler) ||
        !measure_units(&profiler) || !timer_watch(&profiler.timer, 0) ||
        !measure_newer_units(&profiler) || !timer_watch(&profiler.timer, 0))
        return false;
    profile->calibration.busy_ppm = max_u64(profile->calibration.busy_ppm, profiler.timer.busy_ppm);
    return true;
}
