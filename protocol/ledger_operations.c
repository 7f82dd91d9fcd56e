/* The rules for accepting an operation, and for which reference may judge it. */
#include <inttypes.h>

#include "protocol/ledger_rules.h"

#define UNPROVEN(err, ...)                                                                         \
    FAIL(err, ERR_FORBIDDEN, "Make it again with `krerun define`, and do not edit the result.",    \
         __VA_ARGS__)

/* A defined operation comes with the receipt of a kernel that passed every case, and so of negative
 * controls that were refused in each. */
static bool check_admission(const struct logged *entry, const struct operation *operation,
                            uint64_t *capability, struct error *err) {
    SCOPED(statement_free) struct statement receipt = {0};
    struct check check = {0};
    const struct measurement *measurement = &check.measurement;
    struct network network;
    facts_get(entry->facts, &network_table, NULL, &network);
    if (!operation->admission)
        return UNPROVEN(err, "no GPU has proved the tolerance of '%s'", operation->name);
    if (!statement_open(operation->admission, &receipt, err) ||
        !statement_read(&receipt, STATEMENT_CHECK, check_fields, &check, err) ||
        !measurement_check(measurement, err) ||
        !measurement_check_cases(measurement, &operation->cases, err))
        return FAIL_AT_KEY(err, "admission");
    if (measurement->correctness != CORRECTNESS_PASSED ||
        !digest_equal(&measurement->reference.definition, &operation->definition_digest))
        return UNPROVEN(err, "the admission of '%s' is not a pass under this very definition",
                        operation->name);
    *capability = measurement->device.compute_capability;
    return !measurement->device.simulated || network.genesis.sandbox ||
           UNPROVEN(err, "'%s' was proved on a simulated device, and this network is no sandbox",
                    operation->name);
}

static bool check_novelty(const struct fact_storage *facts, const struct operation *operation,
                          const struct digest *key, uint64_t capability, struct error *err) {
    struct operation earlier;
    struct acceptance_fact same;
    json_auto_t *accepted = facts_get_operation(facts, &operation->digest, &earlier);
    if (facts_get(facts, &acceptance_table, key, &same))
        return FAIL(err, ERR_FORBIDDEN, "Nothing more is needed.",
                    "the operation '%s' is already accepted", same.name);
    if (accepted && (!operation_is_defined(operation) ||
                     !digest_equal(&earlier.rules_digest, &operation->rules_digest)))
        return FAIL(err, ERR_FORBIDDEN, "A changed operation needs a changed OperationSpec.",
                    "this OperationSpec is already accepted as '%s', with other rules",
                    earlier.name);
    buffer_scoped others = {0};
    facts_list(facts, &acceptance_table, NULL, &others);
    FOR_EACH_ITEM (struct acceptance_fact, other, &others) {
        if (!text_equal(other->name, operation->name)) continue;
        if (!accepted)
            return FAIL(err, ERR_FORBIDDEN, "Give this one another name.",
                        "another operation is already named '%s'", other->name);
        /* Or the operator could change what is right, and a coordinator choose for each agent. */
        if (other->capability == capability)
            return FAIL(err, ERR_FORBIDDEN,
                        "A reference is never replaced; define a new operation.",
                        "'%s' already has a reference for sm_%" PRIu64, other->name, capability);
    }
    return true;
}

bool rule_operation(const struct logged *entry, struct error *err) {
    struct operation operation;
    if (!operation_read(entry->statement->body, &operation, err)) return false;
    if (!digest_equal(&operation.digest, &entry->statement->subject))
        return FAIL(err, ERR_MALFORMED, "Correct the subject.",
                    "its subject is not its OperationSpec");
    bool is_defined = operation_is_defined(&operation);
    const struct digest *key = is_defined ? &operation.definition_digest : &operation.digest;
    struct acceptance_fact acceptance = {.operation = operation.digest,
                                         .entry = entry->index,
                                         .definition = operation.definition_digest,
                                         .reference = operation.reference};
    TEXT_COPY(acceptance.name, operation.name);
    if ((is_defined && !check_admission(entry, &operation, &acceptance.capability, err)) ||
        !check_novelty(entry->facts, &operation, key, acceptance.capability, err))
        return false;
    facts_put(entry->facts, &acceptance_table, key, NULL, &acceptance);
    /* What the log says of bundles follows from the first acceptance alone. */
    struct operation first;
    json_auto_t *accepted = facts_get_operation(entry->facts, &operation.digest, &first);
    operation.admission = NULL;
    if (!accepted) facts_put(entry->facts, &operation_table, &operation.digest, NULL, &operation);
    return true;
}

bool rule_check_reference(const struct logged *entry, const struct measurement *measurement,
                          struct error *err) {
    const struct reference_used *used = &measurement->reference;
    struct acceptance_fact acceptance;
    struct network network;
    if (measurement->correctness == CORRECTNESS_NOT_RUN) return true;
    facts_get(entry->facts, &network_table, NULL, &network);
    bool is_defined = !digest_is_zero(&used->definition);
    struct public_key acceptor = {{0}};
    if (is_defined && entry->statement->kind == STATEMENT_ATTESTATION)
        acceptor = network.operator_key;
    return (facts_get(entry->facts, &acceptance_table,
                      is_defined ? &used->definition : &measurement->operation, &acceptance) &&
            digest_equal(&acceptance.operation, &measurement->operation) &&
            digest_equal(&acceptance.reference.bundle, &used->bundle) &&
            acceptance.reference.captured == used->captured &&
            public_key_equal(&used->accepted_by, &acceptor)) ||
           FAIL(err, ERR_FORBIDDEN, UNACCEPTED_REFERENCE_ADVICE, UNACCEPTED_REFERENCE);
}
