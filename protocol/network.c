#include "protocol/network.h"

#include <inttypes.h>

#include "protocol/checkpoint.h"

#define DISTRUST "Do not use this coordinator until its operator explains it."

const struct field network_fields[] = {
    FIELD(struct network, id, "id", &digest_field),
    FIELD(struct network, operator_key, "operator", &hex_field),
    FIELD(struct network, genesis, "genesis", &record_field, .detail = genesis_fields),
    FIELDS_END,
};

struct digest network_log_key_digest(const struct verifier_key *log_key) {
    return digest_of_text(verifier_key_format(log_key).text);
}

bool network_from_genesis(const struct statement *statement, struct network *network,
                          struct error *err) {
    *network = (struct network){.id = statement->id, .operator_key = statement->signer};
    uint64_t version = json_count_at(statement->body, "policyVersion");
    if (version > POLICY_VERSION)
        return FAIL(err, ERR_MALFORMED, "Install a newer krerun.",
                    "the network uses policy version %" PRIu64 ", and this krerun knows %d",
                    version, POLICY_VERSION);
    if (!statement_read(statement, STATEMENT_GENESIS, genesis_fields, &network->genesis, err))
        return false;
    struct digest subject = network_log_key_digest(&network->genesis.log_key);
    return (digest_equal(&subject, &statement->subject) && digest_is_zero(&statement->network)) ||
           FAIL(err, ERR_FALSE, DISTRUST, "the first entry's subject is not its log key");
}

static bool check_replaced_key(const json_t *description, const struct network *network,
                               struct transport *transport, struct error *err) {
    SCOPED(statement_free) struct statement statement = {0};
    struct enrolment named;
    struct log_proof proof;
    transport->key_entry = 0;
    if (!json_object_get(description, "curveKey")) return true;
    if (!statement_open(json_object_get(description, "curveKey"), &statement, err) ||
        !statement_read(&statement, STATEMENT_CURVE_KEY, enrolment_fields, &named, err) ||
        !log_proof_check(json_text_at(description, "curveKeyProof"), &network->genesis.log_key,
                         &statement.entry, &proof, err))
        return false;
    transport->key_entry = proof.index;
    return (public_key_equal(&statement.signer, &network->operator_key) &&
            digest_equal(&statement.network, &network->id) &&
            public_key_equal(&named.curve_key, &transport->curve_key)) ||
           FAIL(err, ERR_FALSE, DISTRUST, "its CURVE key is not one that the operator logged");
}

static bool read_description(json_t *description, struct network *network,
                             struct transport *transport, struct error *err) {
    SCOPED(statement_free) struct statement genesis = {0};
    SCOPED(statement_free) struct statement announcement = {0};
    struct log_proof proof;
    if (!statement_open(json_object_get(description, "genesis"), &genesis, err) ||
        !network_from_genesis(&genesis, network, err) ||
        !log_proof_check(json_text_at(description, "genesisProof"), &network->genesis.log_key,
                         &genesis.entry, &proof, err) ||
        !statement_open(json_object_get(description, "transport"), &announcement, err) ||
        !statement_read(&announcement, STATEMENT_TRANSPORT, transport_fields, transport, err))
        return false;
    if (!check_replaced_key(description, network, transport, err)) return false;
    if (proof.index != 0)
        return FAIL(err, ERR_FALSE, DISTRUST, "its genesis is not the log's first entry");
    return (public_key_equal(&announcement.signer, &network->genesis.coordinator) &&
            digest_equal(&announcement.network, &network->id)) ||
           FAIL(err, ERR_FALSE, DISTRUST,
                "its CURVE key is not signed by the network's coordinator");
}

bool network_read_description(json_t *description, struct network *network,
                              struct transport *transport, struct error *err) {
    if (read_description(description, network, transport, err)) return true;
    err->code = ERR_ENVIRONMENT; /* The user's input was only a URL. */
    return FAIL_WITHIN(err, "the coordinator's description of its network");
}

struct blob_path network_blob_path(const struct digest *blob) {
    struct blob_path path;
    TEXT_FORMAT(path.text, API_PREFIX "/blobs/%s", digest_text(blob).text);
    return path;
}
