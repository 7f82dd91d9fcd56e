/* KernelIndex's manifests. One is named by the SHA-256 of the RFC 8785 form of its apiVersion,
 * kind and spec; its metadata can change without changing the name. */
#ifndef KRERUN_PROTOCOL_MANIFEST_H
#define KRERUN_PROTOCOL_MANIFEST_H

#include "base/digest.h"
#include "base/json.h"

#define MANIFEST_API_VERSION "kernelindex.dev/v1alpha1"
#define MANIFEST_FILE_LIMIT MIB(8)
#define MANIFEST_TITLE_LIMIT 200

/* Takes over `spec`. */
json_t *manifest_new(const char *kind, const char *name, const char *title, json_t *spec);
/* First puts the spec in the form that KernelIndex hashes: durations as whole nanoseconds, sets
 * sorted. That changes `manifest`. `kind` may be NULL to accept any. */
bool manifest_digest(json_t *manifest, const char *kind, struct digest *digest, struct error *err);
/* Appends to the array `found` each manifest in a document, in the order written. */
void manifest_find_all(json_t *document, json_t *found);

#endif
