/* A network is named by its log's first entry, which names its keys. */
#ifndef KRERUN_PROTOCOL_NETWORK_H
#define KRERUN_PROTOCOL_NETWORK_H

#include "protocol/predicates.h"
#include "protocol/statement.h"

#define API_PREFIX "/api/v1"
#define UPLOAD_HEADER "Krerun-Statement"
/* The largest JSON answer that a client takes from a coordinator. */
#define API_ANSWER_LIMIT MIB(16)
#define NETWORK_DESCRIPTION_LIMIT KIB(128)

struct network {
    struct digest id;
    struct public_key operator_key;
    struct genesis genesis;
};
extern const struct field network_fields[];

bool network_from_genesis(const struct statement *statement, struct network *network,
                          struct error *err);
/* The subject of a log's first entry. */
struct digest network_log_key_digest(const struct verifier_key *log_key);

struct blob_path {
    char text[96];
};
struct blob_path network_blob_path(const struct digest *blob);

/* Reads the answer to GET /api/v1/network. It proves that the holder of the log key that it names
 * stands behind the other keys; only the caller can know whether that is the right log key. */
bool network_read_description(json_t *description, struct network *network,
                              struct transport *transport, struct error *err);

#endif
