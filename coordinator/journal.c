#include "coordinator/journal.h"

#include "base/clock.h"
#include "keys/key_file.h"
#include "protocol/checkpoint.h"
#include "protocol/ledger.h"
#include "storage/facts_database.h"

static struct secret_key *read_named_key(const char *folder, const char *name,
                                         const struct public_key *expected, struct error *err) {
    struct path path = path_join(folder, name);
    struct secret_key *key = key_file_read(path.text, KEY_SIGNING, err);
    if (!key || public_key_equal(key_public(key), expected)) return key;
    error_set(err, ERR_MALFORMED, "Restore the key that `init` made with this database.",
              "%s is not the key that the log's first entry names", path.text);
    key_free(&key);
    return NULL;
}

/* A database whose tree no longer matches its own checkpoint must not be signed over. */
static bool check_head(struct journal *journal, struct error *err) {
    buffer_scoped note = {0};
    struct tree_head head;
    struct merkle_source tree = store_log_tree(journal->store);
    store_checkpoint(journal->store, &note);
    uint64_t size = store_log_size(journal->store);
    struct digest root = merkle_root(&tree, size);
    if (!facts_get(&journal->facts, &network_table, NULL, &journal->network) ||
        !checkpoint_open(buffer_text(&note), note.size, &journal->network.genesis.log_key, &head,
                         err) ||
        head.size != size || !digest_equal(&head.root, &root))
        database_spoil(journal->store, "the log does not match its signed checkpoint");
    return true;
}

struct path journal_curve_key_path(const struct journal *journal,
                                   const struct curve_key_fact *logged) {
    return logged->entry ? path_format("%s/curve-%s.key", journal->folder.text,
                                       public_key_short(&logged->key).text)
                         : path_join(journal->folder.text, CURVE_KEY_NAME);
}

bool journal_open(struct journal *journal, const char *folder, struct error *err) {
    journal->folder = path_format("%s", folder);
    struct path database = path_join(folder, DATABASE_NAME);
    if (!path_exists(database.text)) {
        error_set(err, ERR_NOT_FOUND, NULL,
                  "%s is not a coordinator's folder: it has no readable " DATABASE_NAME, folder);
        return FAIL_ADVISING(
            err, "Check the path and the user, or make one with `krerun-coordinator init %s`.",
            folder);
    }
    journal->store = store_open(database.text, false, err);
    if (!journal->store) return false;
    journal->facts = facts_in_database(journal->store);
    journal_begin(journal, ACCESS_READ);
    if (!journal_end(journal, check_head(journal, err), err)) return false;
    const struct genesis *genesis = &journal->network.genesis;
    journal->coordinator_key =
        read_named_key(folder, COORDINATOR_KEY_NAME, &genesis->coordinator, err);
    if (journal->coordinator_key)
        journal->log_key = read_named_key(folder, LOG_KEY_NAME, &genesis->log_key.key, err);
    return journal->log_key != NULL;
}

void journal_close(struct journal *journal) {
    database_close(journal->store);
    journal->store = NULL;
    key_free(&journal->coordinator_key);
    key_free(&journal->log_key);
}

void journal_begin(struct journal *journal, enum access access) {
    journal->has_grown = false;
    database_begin(journal->store, access);
}

static void sign_checkpoint(struct journal *journal) {
    if (!journal->has_grown) return;
    struct merkle_source tree = store_log_tree(journal->store);
    struct tree_head head = {.size = store_log_size(journal->store)};
    head.root = merkle_root(&tree, head.size);
    buffer_scoped note = {0};
    checkpoint_sign(&head, &journal->network.genesis.log_key, journal->log_key, &note);
    store_set_checkpoint(journal->store, &note);
    journal->has_grown = false;
}

bool journal_end(struct journal *journal, bool ok, struct error *err) {
    if (ok) sign_checkpoint(journal);
    return database_end(journal->store, ok, err) && ok;
}

bool journal_append(struct journal *journal, const struct statement *statement, uint64_t *index,
                    struct error *err) {
    *index = store_log_size(journal->store);
    if (!ledger_apply(&journal->facts, statement, *index, err)) return false;
    store_log_append(journal->store, &statement->entry);
    journal->has_grown = true;
    return true;
}

bool journal_sign_and_append(struct journal *journal, struct draft draft,
                             const struct secret_key *key, struct statement *statement,
                             uint64_t *index, struct error *err) {
    draft.network = journal->network.id;
    if (!draft.signed_at) draft.signed_at = clock_unix_seconds();
    return statement_sign(&draft, key, statement, err) &&
           journal_append(journal, statement, index, err);
}

void journal_prove(struct journal *journal, uint64_t index, struct buffer *proof) {
    sign_checkpoint(journal);
    struct merkle_source tree = store_log_tree(journal->store);
    struct merkle_proof path = {0};
    uint64_t size = store_log_size(journal->store);
    if (index < size) merkle_prove_inclusion(&tree, index, size, &path);
    buffer_scoped checkpoint = {0};
    store_checkpoint(journal->store, &checkpoint);
    log_proof_append(proof, index, &path, &checkpoint);
}
