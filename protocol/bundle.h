/* A bundle is what gets executed: device code and, for each case, a launch plan. It holds no host
 * code. Its manifest names every blob by digest, and the digest of the manifest's RFC 8785 form
 * names the bundle. */
#ifndef KRERUN_PROTOCOL_BUNDLE_H
#define KRERUN_PROTOCOL_BUNDLE_H

#include "protocol/image.h"
#include "protocol/operation.h"

#define BUNDLE_MANIFEST_LIMIT MIB(4)
#define BUNDLE_TOTAL_LIMIT MIB(256)
#define MAX_MODULES 64
#define MAX_IMAGES 8
#define MAX_CONSTANTS 64

#define LIBRARY_NAME_SIZE 64

struct module {
    char name[NAME_SIZE];
    char library[LIBRARY_NAME_SIZE]; /* that it was taken from, as its publisher declares; or empty
                                      */
    struct image images[MAX_IMAGES]; /* alternatives, of which one is loaded */
    size_t image_count;
};

struct constant {
    char name[NAME_SIZE];
    struct blob blob;
};

struct bundle_case {
    struct axes axes;
    uint64_t plan;
};

struct tool {
    char name[24], version[48];
};

/* What `krerun capture` recorded of a bundle's origin. Like the rest, it is the publisher's word.
 */
struct provenance {
    struct digest source;
    char entry[128];
    struct tool tools[12];
    size_t tool_count;
    bool reads_on_host; /* the original waited for values from the GPU, which a replay does not */
};
extern const struct field provenance_fields[];

struct bundle {
    char name[NAME_SIZE];
    char operation_name[NAME_SIZE];
    struct digest operation;
    struct module modules[MAX_MODULES];
    struct constant constants[MAX_CONSTANTS];
    json_t *plans[MAX_CASES];
    struct bundle_case cases[MAX_CASES];
    size_t module_count, constant_count, plan_count, case_count;
    char language[24], license[100]; /* of the source, as its publisher declares; may be empty */
    struct provenance capture;       /* zero for a hand-written plan */

    struct digest digest;
    struct buffer manifest; /* canonical */
    json_t *document;
    struct buffer blobs; /* of struct bundle_blob, each digest once */
};

struct bundle_blob {
    struct blob blob;
    struct buffer data; /* empty until somebody loads it */
};

extern const struct field bundle_fields[];

/* Checks the manifest alone. bundle_check_plans needs the operation as well. */
struct bundle *bundle_from_json(json_t *manifest, struct error *err);
/* Reads a manifest that was fetched by its digest, and must be byte for byte what that names. */
struct bundle *bundle_from_blob(const struct buffer *manifest, const struct digest *digest,
                                struct error *err);
/* Accepts NULL, and clears the pointer. For SCOPED. */
void bundle_free(struct bundle **bundle);

struct bundle_blob *bundle_find_blob(const struct bundle *bundle, const struct digest *digest);
void bundle_case_list(const struct bundle *bundle, struct case_list *cases);
/* Whether the two have one operation and the same cases, and so can take turns. */
bool bundles_check_comparable(const struct bundle *a, const struct bundle *b, struct error *err);
#define NVIDIA_CODE_ADVICE                                                                         \
    "Their licence may not let you pass it on. If you have checked that it does, add "             \
    "--with-nvidia-code."
/* Whether a module is declared, or by its kernels' names seems, to come from one of NVIDIA's closed
 * libraries. Appends the names of those to `libraries`. */
bool bundle_holds_nvidia_code(const struct bundle *bundle, struct buffer *libraries);
/* The image that the device would load, or an error that says why there is none. */
const struct image *module_choose_image(const struct module *module, const struct device *device,
                                        struct error *err);

#endif
