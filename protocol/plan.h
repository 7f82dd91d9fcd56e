/* A launch plan as it applies to one case: every expression evaluated, every name resolved and
 * every range checked. All of its steps lie between the two timing events. */
#ifndef KRERUN_PROTOCOL_PLAN_H
#define KRERUN_PROTOCOL_PLAN_H

#include "protocol/bundle.h"

/* The whole plan is queued before it starts, and the driver's queue holds about 1,000 launches. */
#define MAX_STEPS 256
#define MAX_SCRATCH 64
#define MAX_GLOBALS 64
#define MAX_DEPENDENCIES 16
#define MAX_ARGUMENTS 256
#define MAX_ARGUMENT_BYTES 32764
#define MAX_PLAN_BUFFERS (MAX_TENSORS + MAX_SCRATCH + MAX_CONSTANTS)
#define MAX_TENSOR_MAP_RANK 5
#define TENSOR_MAP_SIZE 128

enum buffer_role { ROLE_INPUT, ROLE_OUTPUT, ROLE_SCRATCH, ROLE_CONSTANT };

struct plan_buffer {
    char name[NAME_SIZE];
    enum buffer_role role;
    uint64_t bytes;
    uint64_t fill;      /* scratch: the byte that it holds before each launch */
    struct digest blob; /* constant */
};

struct location {
    size_t buffer;
    uint64_t offset;
};

/* The arguments of cuTensorMapEncodeTiled. The enumerations have CUDA's numbering. */
struct tensor_map {
    size_t rank; /* 0 where there is no tensor map */
    uint64_t dimensions[MAX_TENSOR_MAP_RANK], strides[MAX_TENSOR_MAP_RANK];
    uint64_t box[MAX_TENSOR_MAP_RANK], element_strides[MAX_TENSOR_MAP_RANK];
    unsigned element_type, interleave, swizzle, l2_promotion, out_of_bounds_fill;
};

/* A place among a launch's argument bytes that receives an address, or a tensor map of one. */
struct relocation {
    size_t at;
    struct location target;
    struct tensor_map tensor_map;
};

struct argument {
    size_t at, size;
};

/* With CUDA's numbering. */
enum cluster_scheduling { CLUSTERS_DEFAULT, CLUSTERS_SPREAD, CLUSTERS_BALANCED };

struct launch {
    size_t module;
    const char *entry; /* borrowed from the bundle */
    uint64_t grid[3], block[3], shared_memory;
    uint64_t cluster[3]; /* zeros for none */
    bool cooperative, programmatic_serialization;
    enum cluster_scheduling cluster_scheduling;
    int carveout;        /* the percentage of L1 that the kernel prefers as shared memory, or -1 */
    struct buffer bytes; /* the arguments, one after another */
    struct buffer arguments;   /* of struct argument */
    struct buffer relocations; /* of struct relocation */
};

enum step_type { STEP_LAUNCH, STEP_MEMSET, STEP_COPY };

struct step {
    enum step_type type;
    uint64_t after[MAX_DEPENDENCIES]; /* earlier steps; the one before, unless the plan says */
    size_t after_count;
    struct launch launch;
    struct location to, from; /* a memset has only `to` */
    uint64_t bytes, value, value_bytes;
};

/* A module's variable that is given a constant's contents before each launch. */
struct global {
    size_t module, constant;
    const char *symbol; /* borrowed from the bundle */
};

struct plan {
    struct axes axes;
    struct plan_buffer buffers[MAX_PLAN_BUFFERS]; /* first the operation's tensors, in its order */
    struct global globals[MAX_GLOBALS];
    size_t buffer_count, global_count, step_count;
    struct step *steps;
};

/* Fills a zeroed plan, which needs plan_free whether or not this succeeds. */
bool plan_resolve(const struct bundle *bundle, const struct operation *operation, size_t case_index,
                  struct plan *plan, struct error *err);
void plan_free(struct plan *plan);
/* Of all its buffers. */
uint64_t plan_bytes(const struct plan *plan);
/* As a plan writes it, without its "base". NULL if a plan has no word for one of its choices. */
json_t *tensor_map_json(const struct tensor_map *map);
/* Checks a launch's arguments against the sizes of the kernel's parameters. */
bool launch_check_parameters(const struct launch *launch, const size_t *sizes, size_t count,
                             struct error *err);
/* Resolves every case, and gives the most bytes that the buffers of one of them take. */
bool bundle_check_plans(const struct bundle *bundle, const struct operation *operation,
                        uint64_t *buffer_bytes, struct error *err);

#endif
