#include "protocol/model.h"

#include <math.h>

#include "protocol/conformance.h"

/* Fitted once, for all kernels, on the `fit` rows of tests/gpu/model_split.txt. */
#define PIPELINE_LATENCIES 5  /* trips to DRAM that fill and drain a product's pipeline */
#define TENSOR_EFFICIENCY 0.9 /* of the probe's rate, which loads and stores nothing */
#define MULTICAST_SAVING 0.5  /* blocks in a cluster share their loads from L2 */
/* A tile is at least as high as a tensor instruction, and its sums must fit in registers. */
#define LEAST_TILE_SIDE 64
#define MOST_TILE_SIDE 181
/* A kernel must ask for more than this, and only one that holds several slabs at once does. */
#define UNPIPELINED_SHARED_BYTES KIB(48)
#define HOPPER 90
/* Half-widths of intervals. */
#define STREAM_SPREAD 0.15
#define PIPELINED_SPREAD 0.2
#define CARRIED_SPREAD 0.05
#define UNMEASURED_SPREAD 0.2
/* Each of the two reruns pays its own context's launch cost, which a profile averages away. */
#define CONTEXT_SPREAD_NS 500
/* Where the kernel's making decides, and the plan's facts do not. */
#define UNPIPELINED_FACTOR 2
#define OTHER_FACTOR 10

/* In ns. */
struct terms {
    double launch;   /* with nothing to do */
    double memory;   /* one pass over the inputs and outputs */
    double per_flop; /* on the multiprocessors that the grid keeps busy */
    double latency;  /* of DRAM */
    double waves, use;
};

static double value_at(const struct profile *profile, size_t point, enum traffic traffic) {
    return fmax((double)profile->cold.points[point].values[traffic] -
                    (double)profile->calibration.empty_launch_ns,
                1);
}

/* Straight between the measured sizes, and in proportion beyond the largest. */
static double pass_time(const struct profile *profile, enum traffic traffic, double bytes) {
    const struct sweep *sweep = &profile->cold;
    size_t above = 1;
    while (above + 1 < sweep->count && (double)sweep->points[above].bytes < bytes) above++;
    double from = (double)sweep->points[above - 1].bytes;
    double to = (double)sweep->points[above].bytes;
    if (bytes > to) return value_at(profile, above, traffic) * bytes / to;
    double share = fmax(bytes - from, 0) / fmax(to - from, 1);
    return (1 - share) * value_at(profile, above - 1, traffic) +
           share * value_at(profile, above, traffic);
}

/* Any mix is a copy, and a read or a write of what is left over. */
static double memory_time(const struct profile *profile, const struct work *work) {
    double bytes = (double)max_u64(work->bytes_read + work->bytes_written, 1);
    double copied = 2 * (double)min_u64(work->bytes_read, work->bytes_written) / bytes;
    enum traffic rest = work->bytes_read > work->bytes_written ? TRAFFIC_READ : TRAFFIC_WRITE;
    return copied * pass_time(profile, TRAFFIC_COPY, bytes) +
           (1 - copied) * pass_time(profile, rest, bytes);
}

static double unit_gflops(const struct profile *profile, const struct modelled_case *modelled) {
    uint64_t bytes = modelled->work.element_bytes;
    uint64_t tensor = modelled->shape.architecture >= HOPPER && profile->wgmma_gflops
                          ? profile->wgmma_gflops
                          : profile->mma_gflops;
    if (bytes <= 2 && tensor) return (double)tensor * (bytes == 1 ? 2 : 1);
    return (double)(bytes == 8 ? profile->fp64_gflops : profile->fp32_gflops);
}

static struct terms terms_of(const struct profile *profile, const struct modelled_case *modelled) {
    const struct plan_shape *shape = &modelled->shape;
    double sms = (double)profile->device.hardware.sm_count;
    double blocks = shape->blocks ? (double)shape->blocks : sms;
    double empty = (double)profile->calibration.empty_launch_ns;
    /* A sum's blocks must meet, which costs what a launch does even if it is done without one. */
    uint64_t stages = max_u64(shape->steps, modelled->work.kind == WORK_SUM ? 2 : 1);
    struct terms terms = {.launch = empty + (double)(stages - 1) *
                                                fmax((double)profile->two_launches_ns - empty, 0),
                          .memory = memory_time(profile, &modelled->work),
                          .latency = (double)profile->dram_latency_ns,
                          .waves = ceil(blocks / sms / (double)max_u64(shape->resident_blocks, 1)),
                          .use = blocks / sms / ceil(blocks / sms)};
    terms.per_flop = 1 / (unit_gflops(profile, modelled) * terms.use);
    return terms;
}

static bool is_pipelined(const struct modelled_case *modelled) {
    return modelled->work.kind == WORK_PRODUCT &&
           modelled->shape.shared_bytes > UNPIPELINED_SHARED_BYTES;
}

/* Near the largest of the three, and above it where two compete. */
static double overlapped(double a, double b, double c) {
    return sqrt(sqrt(a * a * a * a + b * b * b * b + c * c * c * c));
}

static double product_time(const struct profile *profile, const struct modelled_case *modelled,
                           const struct terms *terms) {
    const struct work *work = &modelled->work;
    double element = (double)work->element_bytes;
    double blocks = (double)max_u64(modelled->shape.blocks, 1);
    double side = fmin(fmax(sqrt((double)work->bytes_written / element / blocks), LEAST_TILE_SIDE),
                       MOST_TILE_SIDE);
    double fed_bytes = fmax((double)work->flops * element / side, (double)work->bytes_read);
    double feed = fed_bytes / (double)profile_l2_gb_per_s(profile) / terms->use;
    double arithmetic = (double)work->flops * terms->per_flop;
    double ends = PIPELINE_LATENCIES * terms->latency;
    if (is_pipelined(modelled))
        return ends +
               overlapped(terms->memory, arithmetic / TENSOR_EFFICIENCY, MULTICAST_SAVING * feed);
    double slabs = fed_bytes / blocks / (double)max_u64(modelled->shape.shared_bytes, KIB(16));
    return ends + terms->memory + arithmetic + feed + terms->waves * slabs * terms->latency;
}

/* Beyond the launches. */
static double work_time(const struct profile *profile, const struct modelled_case *modelled,
                        const struct terms *terms) {
    if (modelled->work.kind == WORK_PRODUCT) return product_time(profile, modelled, terms);
    double starting = 1e3 * (double)modelled->shape.blocks / (double)profile->blocks_per_us;
    double pass = fmax(terms->memory, fmax(terms->waves * terms->latency, starting));
    /* The stages of a stream or a sum share its one pass. */
    double passes =
        modelled->work.kind == WORK_OTHER ? (double)max_u64(modelled->shape.passes, 1) : 1;
    return fmax(passes * pass, (double)modelled->work.flops * terms->per_flop);
}

static uint64_t whole_ns(double ns) {
    return (uint64_t)fmin(fmax(round(ns), 1), (double)JSON_SAFE_INTEGER);
}

static struct aggregate interval(double ns, double low, double high) {
    return (struct aggregate){whole_ns(ns), whole_ns(fmin(low, ns)), whole_ns(fmax(high, ns))};
}

static bool is_well_described(const struct modelled_case *modelled) {
    return is_pipelined(modelled) || modelled->work.kind == WORK_STREAM ||
           modelled->work.kind == WORK_SUM;
}

struct aggregate model_time(const struct profile *profile, const struct modelled_case *modelled) {
    struct terms terms = terms_of(profile, modelled);
    double ns = terms.launch + work_time(profile, modelled, &terms);
    double spread = is_pipelined(modelled) ? PIPELINED_SPREAD : STREAM_SPREAD;
    if (is_well_described(modelled)) return interval(ns, ns * (1 - spread), ns * (1 + spread));
    if (modelled->work.kind == WORK_PRODUCT)
        return interval(ns, ns / UNPIPELINED_FACTOR, ns * UNPIPELINED_FACTOR);
    return interval(ns, (terms.launch + terms.memory) * (1 - spread), ns * OTHER_FACTOR);
}

/* What the model explains moves as the model does. The rest may be bound by memory, by its latency
 * or by the multiprocessors, and the interval takes in all three. */
struct aggregate model_carry(const struct profile *from, const struct target *to,
                             const struct modelled_case *modelled, uint64_t ns) {
    struct terms here = terms_of(from, modelled);
    struct terms there = terms_of(&to->profile, modelled);
    double launch = fmin((double)ns / here.launch, 1) * there.launch;
    double net = fmax((double)ns - here.launch, 0);
    double modelled_net = work_time(from, modelled, &here);
    double by_model = work_time(&to->profile, modelled, &there) / modelled_net;
    double by_cores = there.per_flop / here.per_flop;
    double by_memory = there.memory / here.memory;
    double by_latency = there.latency / here.latency;
    double explained = fmin(net, modelled_net);
    double rest = net - explained;
    bool is_trusted = is_well_described(modelled);
    double expected = launch + explained * by_model + rest * (is_trusted ? by_model : by_cores);
    double doubted = is_trusted ? rest : net;
    double sure = launch + (net - doubted) * by_model;
    double spread = to->measured ? CARRIED_SPREAD : UNMEASURED_SPREAD;
    double low = fmin(expected, sure + doubted * fmin(by_cores, fmin(by_memory, by_latency)));
    double high = fmax(expected, sure + doubted * fmax(by_cores, fmax(by_memory, by_latency)));
    return interval(expected, low * (1 - spread) - CONTEXT_SPREAD_NS,
                    high * (1 + spread) + CONTEXT_SPREAD_NS);
}

static void scale(uint64_t *figure, uint64_t to, uint64_t from) {
    if (*figure) *figure = whole_ns((double)*figure * (double)to / (double)from);
}

static bool can_scale(const struct hardware_class *class) {
    return class && class->fp32_gflops && class->tensor_gflops && class->boost_mhz;
}

/* No datasheet gives launch costs or latencies, so those stay as they were measured. */
bool model_target_of_class(const struct tables *tables, const struct profile *profile,
                           const struct hardware_class *class, struct target *target) {
    const struct hardware_class *own = tables_find_class(tables, &profile->device.hardware);
    if (!can_scale(own) || !can_scale(class) || !conformance_holds(tables, profile)) return false;
    *target = (struct target){.profile = *profile};
    struct profile *scaled = &target->profile;
    scaled->device.hardware = class->hardware;
    scaled->device.compute_capability = class->compute_capability;
    for (enum traffic traffic = 0; traffic < TRAFFIC_COUNT; traffic++) {
        uint64_t fixed = profile->cold.points[0].values[traffic];
        for (size_t i = 1; i < profile->cold.count; i++) {
            uint64_t moving = max_u64(profile->cold.points[i].values[traffic], fixed) - fixed;
            scale(&moving, own->memory_gb_per_s, class->memory_gb_per_s);
            scaled->cold.points[i].values[traffic] = fixed + moving;
        }
        for (size_t i = 0; i < profile->warm.count; i++)
            scale(&scaled->warm.points[i].values[traffic],
                  class->boost_mhz * class->hardware.sm_count,
                  own->boost_mhz * own->hardware.sm_count);
    }
    scale(&scaled->fp32_gflops, class->fp32_gflops, own->fp32_gflops);
    scale(&scaled->fp64_gflops, class->fp32_gflops, own->fp32_gflops);
    scale(&scaled->mma_gflops, class->tensor_gflops, own->tensor_gflops);
    scale(&scaled->wgmma_gflops, class->tensor_gflops, own->tensor_gflops);
    return true;
}

bool model_may_not_load(const struct plan_shape *shape, const struct target *target) {
    uint64_t capability = target->profile.device.compute_capability;
    return capability && (shape->architecture > capability ||
                          (shape->architecture >= HOPPER && shape->architecture != capability));
}

uint64_t model_roofline(const struct hardware_class *class, const struct work *work) {
    uint64_t gflops = work->element_bytes <= 2 ? class->tensor_gflops : class->fp32_gflops;
    return max_u64((work->bytes_read + work->bytes_written) / class->memory_gb_per_s,
                   gflops ? work->flops / gflops : 0);
}

json_t *model_interval_json(struct aggregate time) {
    return json_pack("{s:I, s:I, s:I}", "latencyNs", (json_int_t)time.ns, "lowNs",
                     (json_int_t)time.low_ns, "highNs", (json_int_t)time.high_ns);
}
