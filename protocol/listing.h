/* What an import takes from KernelIndex's documents: a row of its catalog, a run page's manifest,
 * or a run's dossier from its API. Every digest is recomputed. */
#ifndef KRERUN_PROTOCOL_LISTING_H
#define KRERUN_PROTOCOL_LISTING_H

#include "protocol/imported.h"

enum listing_kind { LISTING_SOURCE, LISTING_MANIFEST, LISTING_RUN };

/* `value` is an object. A later listing of the same thing replaces the members that it has, so that
 * a run's page does not erase what the catalog said. */
struct listing {
    enum listing_kind kind;
    struct digest digest;
    json_t *value;
};

/* These append to a buffer of struct listing. The first appends nothing for a table that we have no
 * use for; `source_names` is an object that it keeps from row to row. */
bool listings_add_row(struct buffer *listings, json_t *line, json_t *source_names,
                      struct error *err);
bool listings_add_run_document(struct buffer *listings, json_t *document, struct error *err);
/* Leaves the buffer empty and valid. */
void listings_free(struct buffer *listings);

/* A run's listing with those that it names, as an imported claim's body. `find` returns the value
 * of a listing, or NULL. */
json_t *listing_assemble(json_t *run, json_t *(*find)(void *context, const struct digest *digest),
                         void *context);

#endif
