/* KernelIndex's catalog export: lines of {"table", "row"}, perhaps compressed with Zstandard.
 * Nothing that decides what a run is is taken on the export's word: each manifest must hash to its
 * name. */
#ifndef KRERUN_PROTOCOL_CATALOG_H
#define KRERUN_PROTOCOL_CATALOG_H

#include "protocol/operation.h"

#define DEFAULT_INDEX "https://kernelindex.com"
#define CATALOG_LIMIT MIB(1024)

/* Turns the file's bytes into its text. */
bool catalog_unpack(struct buffer *catalog, struct error *err);

/* For each of the index's cases, which of ours it is. Two that differ only in a seed are one. */
struct picks {
    uint64_t items[MAX_CASES];
    size_t count;
};

/* A zeroed value can be freed. */
struct catalog_run {
    struct digest digest;
    json_t *implementation, *workload, *operation; /* manifests */
    struct digest operation_digest;
    struct digest source; /* zero if none is published */
    char implementation_slug[208];
};

/* `name` is the index's id of the run, its digest, or a unique prefix of that. */
bool catalog_find_run(const struct buffer *catalog, const char *name, struct catalog_run *run,
                      struct error *err);
void catalog_run_free(struct catalog_run *run);
/* The name of the built-in operation that computes it, or NULL. */
const char *catalog_builtin_name(const struct catalog_run *run);
/* Checks that the operation has tensors of the run's types, and gives the run's cases in its axes.
 */
bool catalog_run_cases(const struct catalog_run *run, const struct operation *operation,
                       struct case_list *cases, struct picks *picks, struct error *err);

#endif
