/* Operations that an operator defines by data. On disk one is a folder with operation.json and its
 * reference, a bundle. The state folder keeps one of each name, under operations/. */
#ifndef KRERUN_KERNELS_DEFINED_H
#define KRERUN_KERNELS_DEFINED_H

#include "base/files.h"
#include "kernels/builtin.h"

#define DEFINITION_NAME "operation.json"
#define DEFINITION_LIMIT KIB(256)

/* Fills a zeroed value, without a reference. It needs known_operation_free whatever the result. */
bool defined_read(json_t *definition, struct known_operation *known, struct error *err);
/* Takes over `reference`, and checks that it is the definition's and covers every case. */
bool defined_attach(struct known_operation *known, struct bundle *reference, struct error *err);

struct path defined_state_folder(const char *state, const char *name);
bool defined_folder_read(const char *folder, struct known_operation *known, struct error *err);
/* Writing replaces an earlier operation of that name, but no folder that holds anything else. */
bool defined_folder_check_free(const char *folder, const char *name, struct error *err);
bool defined_folder_write(const struct known_operation *known, const char *folder,
                          struct error *err);
bool defined_keep_in_state(const struct known_operation *known, const char *state,
                           struct error *err);

/* A built-in operation, or else the one of that name in the state folder. */
bool operation_find(const char *state, const char *name, struct known_operation *known,
                    struct error *err);
/* The operation that a bundle names, provided that the bundle's plans fit it. */
bool operation_of_bundle(const char *state, const struct bundle *bundle,
                         struct known_operation *known, struct error *err);

#endif
