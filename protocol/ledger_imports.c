/* The rules for a run of KernelIndex: its claim, the bundles that people bind to it, and the one
 * that the operator endorses. */
#include <inttypes.h>

#include "protocol/ledger.h"
#include "protocol/ledger_rules.h"

/* For each run, of keys that the operator has not approved. */
#define MOST_COMMUNITY_BINDINGS 16
#define CAPTURE_ADVICE "Make the bundle with `krerun capture --run RUN`."

static bool keeps_every_manifest(const struct logged *entry) {
    json_auto_t *earlier = facts_get_json(entry->facts, &listing_table, &entry->statement->subject);
    const char *key;
    json_t *value;
    json_object_foreach (earlier, key, value)
        if (!json_object_get(entry->statement->body, key)) return false;
    return true;
}

static bool add_cases(const struct catalog_run *listed, const struct operation *operation,
                      struct run_fact *run, struct error *err) {
    if (!catalog_run_cases(listed, operation, &run->claim.cases, &run->picks, err) ||
        !rule_add_work(operation, run, err))
        return false;
    method_narrow_picks(run->imported.method, &run->picks);
    return true;
}

/* The built-in operation that the run's is known to be, or else its very own, if accepted. */
static json_t *find_operation(const struct fact_storage *facts, const struct catalog_run *listed,
                              struct operation *operation) {
    const char *builtin = catalog_builtin_name(listed);
    if (!builtin) return facts_get_operation(facts, &listed->operation_digest, operation);
    buffer_scoped accepted = {0};
    facts_list(facts, &acceptance_table, NULL, &accepted);
    FOR_EACH_ITEM (struct acceptance_fact, acceptance, &accepted)
        if (text_equal(acceptance->name, builtin))
            return facts_get_operation(facts, &acceptance->operation, operation);
    return NULL;
}

void ledger_add_listed_work(const struct fact_storage *facts, const struct imported *imported,
                            struct run_fact *run) {
    SCOPED(catalog_run_free) struct catalog_run listed = {0};
    struct operation operation;
    struct error ignored;
    imported_to_catalog_run(imported, &run->claim.run, &listed);
    json_auto_t *definition = listed.operation ? find_operation(facts, &listed, &operation) : NULL;
    struct run_fact as_listed = {.imported.method = run->imported.method};
    run->listed = definition && add_cases(&listed, &operation, &as_listed, &ignored)
                      ? run_timed_work(&as_listed)
                      : (struct timed_work){0};
}

/* A later one may add manifests, and change what is not hashed. */
bool rule_import(const struct logged *entry, struct error *err) {
    const struct digest *id = &entry->statement->subject;
    struct imported imported;
    struct claim_facts claim = {0};
    struct import_facts facts = {0};
    struct run_fact run;
    if (!facts_get(entry->facts, &tables_table, NULL, &(struct tables){0}))
        return FORBID(err, "the operator has logged no policy tables yet");
    if (!statement_read(entry->statement, STATEMENT_IMPORT, imported_fields, &imported, err) ||
        !imported_read(&imported, &claim, &facts, err))
        return false;
    if (!digest_equal(&claim.run, id)) return FORBID(err, "the claim's subject is not its run");
    if (!keeps_every_manifest(entry))
        return FORBID(err, "it leaves out a manifest that an earlier import of the run has");
    if (!facts_get(entry->facts, &run_table, id, &run)) run.claimed_at = entry->index;
    if (digest_is_zero(&run.claim.bundle)) run.claim = claim;
    TEXT_COPY(run.claim.title, claim.title);
    run.imported = facts;
    ledger_add_listed_work(entry->facts, &imported, &run);
    facts_put(entry->facts, &run_table, id, NULL, &run);
    facts_put(entry->facts, &listing_table, id, NULL, &imported);
    struct digest name = digest_of_text(facts.origin.id);
    if (facts.origin.id[0]) facts_put(entry->facts, &index_id_table, &name, NULL, id);
    return true;
}

static bool need_listing(const struct fact_storage *facts, const struct run_fact *run,
                         struct catalog_run *listed, struct error *err) {
    struct imported imported;
    json_auto_t *listing = facts_get_json(facts, &listing_table, &run->claim.run);
    if (!listing)
        return FAIL(err, ERR_FORBIDDEN, "Publish your own bundle as a run of its own.",
                    "run %s is not imported, and has its publisher's bundle for good",
                    digest_short(&run->claim.run).text);
    if (!record_read(listing, imported_fields, &imported, err)) return false;
    imported_to_catalog_run(&imported, &run->claim.run, listed);
    return true;
}

static bool take(const struct fact_storage *facts, const struct binding_fact *binding,
                 struct run_fact *run, struct error *err) {
    SCOPED(catalog_run_free) struct catalog_run listed = {0};
    struct operation operation;
    json_auto_t *definition = rule_need_operation(facts, &binding->operation, &operation, err);
    if (!definition || !need_listing(facts, run, &listed, err) ||
        !add_cases(&listed, &operation, run, err))
        return false;
    run->claim.bundle = binding->bundle;
    run->claim.operation = binding->operation;
    run->claim.publisher = binding->binder;
    run->endorsed_at = binding->endorsed_at;
    return true;
}

static bool need_binding(const struct fact_storage *facts, const struct digest *run,
                         const struct digest *bundle, struct binding_fact *binding,
                         struct error *err) {
    struct digest key = fact_key_of_both(run, bundle);
    return facts_get(facts, &binding_table, &key, binding) ||
           FAIL(err, ERR_NOT_FOUND, "`krerun status RUN` lists its bindings.",
                "bundle %s is not bound to run %s", digest_short(bundle).text,
                digest_short(run).text);
}

bool rule_take_binding(const struct fact_storage *facts, const struct digest *bundle,
                       struct run_fact *run, struct error *err) {
    struct binding_fact binding;
    return need_binding(facts, &run->claim.run, bundle, &binding, err) &&
           take(facts, &binding, run, err);
}

static void put_binding(const struct logged *entry, const struct binding_fact *binding) {
    struct digest key = fact_key_of_both(&entry->statement->subject, &binding->bundle);
    facts_put(entry->facts, &binding_table, &key, &entry->statement->subject, binding);
}

static bool check_room(const struct logged *entry, const struct digest *bundle, struct error *err) {
    buffer_scoped bindings = {0};
    facts_list(entry->facts, &binding_table, &entry->statement->subject, &bindings);
    FOR_EACH_ITEM (struct binding_fact, binding, &bindings)
        if (digest_equal(&binding->bundle, bundle))
            return FORBID(err, "entry %" PRIu64 " already binds that bundle", binding->entry);
    return BUFFER_COUNT(struct binding_fact, &bindings) < MOST_COMMUNITY_BINDINGS ||
           facts_key_is_trusted(entry->facts, &entry->statement->signer) ||
           FAIL(err, ERR_FORBIDDEN, "Ask the operator, or an approved owner, to bind it.",
                "the run already has %d bindings", MOST_COMMUNITY_BINDINGS);
}

/* A scan and a sort have the same tensors and cases. Where we know no name for the index's
 * operation, and have not accepted its own, it is the endorsement that answers for the choice. */
static bool check_operation(const struct fact_storage *facts, const struct catalog_run *listed,
                            const struct run_fact *bound, struct error *err) {
    struct operation own;
    json_auto_t *accepted = facts_get_operation(facts, &listed->operation_digest, &own);
    const char *builtin = catalog_builtin_name(listed);
    const char *expected = builtin || !accepted ? builtin : own.name;
    return !expected || text_equal(expected, bound->operation_name) ||
           FAIL(err, ERR_FORBIDDEN, CAPTURE_ADVICE, "the run computes %s, and the bundle %s",
                expected, bound->operation_name);
}

bool rule_binding(const struct logged *entry, struct error *err) {
    const struct statement *statement = entry->statement;
    SCOPED(catalog_run_free) struct catalog_run listed = {0};
    struct binding binding;
    struct run_fact run;
    struct admission admission;
    if (!statement_read(statement, STATEMENT_BINDING, binding_fields, &binding, err) ||
        !rule_need_standing_run(entry, &run, err) ||
        !need_listing(entry->facts, &run, &listed, err))
        return false;
    if (run.imported.obstacle)
        return FAIL(err, ERR_FORBIDDEN, "Publish the bundle as a run of its own.",
                    "no bundle can be bound to that run, as %s",
                    obstacle_text(run.imported.obstacle));
    if (!digest_equal(&binding.source, &listed.source))
        return FAIL(err, ERR_FORBIDDEN, CAPTURE_ADVICE,
                    "the bundle was made from the source %s, and the run's is %s",
                    digest_short(&binding.source).text, digest_short(&listed.source).text);
    if (!rule_need_bundle(entry, &binding.bundle, &admission, err) ||
        !check_room(entry, &binding.bundle, err))
        return false;
    bool has_endorsed = run.endorsed_at;
    struct binding_fact fact = {binding.bundle, admission.operation, statement->signer,
                                entry->index};
    if (!take(entry->facts, &fact, &run, err)) {
        error_advise(err, CAPTURE_ADVICE);
        return FAIL_WITHIN(err, "the run's operation is not the bundle's");
    }
    if (!check_operation(entry->facts, &listed, &run, err)) return false;
    struct digest cases = case_list_digest(&run.claim.cases);
    if (!digest_equal(&cases, &admission.cases))
        return FAIL(err, ERR_FORBIDDEN, CAPTURE_ADVICE,
                    "the bundle does not have exactly the run's %zu case%s, from %s",
                    run.claim.cases.count, text_plural(run.claim.cases.count),
                    axes_text(&run.claim.cases.items[0]).text);
    put_binding(entry, &fact);
    if (!has_endorsed) facts_put(entry->facts, &run_table, &statement->subject, NULL, &run);
    return true;
}

/* Going back to an earlier binding brings back its results, so that cannot re-roll them. */
bool rule_endorsement(const struct logged *entry, struct error *err) {
    const struct statement *statement = entry->statement;
    struct endorsement endorsement;
    struct binding_fact binding;
    struct run_fact run;
    if (!statement_read(statement, STATEMENT_ENDORSEMENT, endorsement_fields, &endorsement, err) ||
        !rule_need_standing_run(entry, &run, err) ||
        !need_binding(entry->facts, &statement->subject, &endorsement.bundle, &binding, err))
        return false;
    if (run.endorsed_at && digest_equal(&run.claim.bundle, &binding.bundle))
        return FAIL(err, ERR_FORBIDDEN, "There is nothing more to do.",
                    "that binding is already the endorsed one");
    if (!binding.endorsed_at) binding.endorsed_at = entry->index;
    if (!take(entry->facts, &binding, &run, err)) return false;
    put_binding(entry, &binding);
    facts_put(entry->facts, &run_table, &statement->subject, NULL, &run);
    return true;
}
