/* People name a run by its digest, by at least 4 hex digits of that, or by its id in KernelIndex.
 */
#ifndef KRERUN_PROTOCOL_RUN_NAME_H
#define KRERUN_PROTOCOL_RUN_NAME_H

#include "protocol/facts.h"

/* Gives the digits or the id, in lower case. */
bool run_name_parse(const char *name, struct label *parsed, struct error *err);
bool run_name_is_index_id(const char *parsed);

/* Appends a struct digest for each logged run that has the name. */
void run_list_named(const struct fact_storage *facts, const struct label *parsed,
                    struct buffer *matches);
/* Succeeds if those are all one run. */
bool run_choose(const struct buffer *matches, const struct label *parsed, struct digest *run,
                struct error *err);
/* All of the above. */
bool run_find(const struct fact_storage *facts, const char *name, struct digest *run,
              struct error *err);

#endif
