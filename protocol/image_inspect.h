/* Reads what a PTX or cubin file says about itself, so that a plan's mistakes show without a GPU.
 */
#ifndef KRERUN_PROTOCOL_IMAGE_INSPECT_H
#define KRERUN_PROTOCOL_IMAGE_INSPECT_H

#include "protocol/plan.h"

struct kernel_entry {
    const char *name; /* inside the image's data, and not terminated */
    size_t name_length;
    bool parameters_known; /* PTX declares them; a cubin's are checked when it is loaded */
    size_t parameter_sizes[MAX_ARGUMENTS], parameter_count;
};

struct symbol {
    const char *name; /* inside the cubin, and not terminated */
    size_t length;
};
enum symbol_kind { SYMBOL_KERNEL, SYMBOL_VARIABLE };
/* Appends struct symbol. False if the cubin is damaged. */
bool cubin_list_symbols(const struct buffer *data, enum symbol_kind kind, struct buffer *symbols);

/* Whether the data begins as a cubin or a fatbin does. */
bool image_is_binary(const struct buffer *data);
/* Fills in all of `image` but its blob. Appends struct kernel_entry to `entries`, unless NULL. */
bool image_inspect(const struct buffer *data, struct image *image, struct buffer *entries,
                   struct error *err);
const struct kernel_entry *kernel_entry_find(const struct buffer *entries, const char *name);

#endif
