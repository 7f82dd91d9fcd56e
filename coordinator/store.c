#include "coordinator/store.h"

#include "coordinator/index_store.h"
#include "storage/facts_database.h"

/* `entries` and `blobs` are the record, and `agents`, `note_texts` and the index's tables are kept
 * nowhere else. The other tables follow from the entries. */
static const char *const migrations[] = {
    "CREATE TABLE entries (number INTEGER PRIMARY KEY, envelope BLOB NOT NULL);"
    "CREATE TABLE subtrees (height INTEGER, number INTEGER, hash BLOB NOT NULL,"
    "  PRIMARY KEY (height, number)) WITHOUT ROWID;"
    "CREATE TABLE checkpoint (only_row INTEGER PRIMARY KEY, note BLOB NOT NULL);" FACTS_SCHEMA
    "CREATE TABLE blobs (digest BLOB PRIMARY KEY, size INTEGER NOT NULL, uploaded_at INTEGER NOT "
    "NULL,"
    "  admitted INTEGER NOT NULL DEFAULT 0, is_manifest INTEGER NOT NULL DEFAULT 0);"
    "CREATE INDEX blobs_by_admission ON blobs (admitted, uploaded_at);"
    "CREATE TABLE blob_pieces (digest BLOB, number INTEGER, piece BLOB NOT NULL, PRIMARY KEY "
    "(digest, number));"
    "CREATE TABLE agents (agent BLOB PRIMARY KEY, curve_key BLOB NOT NULL UNIQUE, signed_at "
    "INTEGER NOT NULL);"
    "CREATE TABLE queue (run BLOB, requester BLOB, entry INTEGER NOT NULL,"
    "  expires_at INTEGER NOT NULL, PRIMARY KEY (run, requester));"
    "CREATE TABLE note_texts (entry INTEGER PRIMARY KEY, salted_text BLOB NOT NULL);"
    "CREATE TABLE open_leases (lease BLOB PRIMARY KEY, agent BLOB NOT NULL UNIQUE, entry INTEGER "
    "NOT NULL,"
    "  deadline INTEGER NOT NULL);" INDEX_SCHEMA,
};

struct database *store_open(const char *path, bool create, struct error *err) {
    static const struct schema schema = {migrations, ARRAY_LEN(migrations),
                                         "Restore the coordinator's folder from a backup."};
    return database_open(path, create, &schema, err);
}

uint64_t store_log_size(struct database *store) {
    return database_integer(store, "SELECT number + 1 FROM entries ORDER BY number DESC LIMIT 1",
                            NULL);
}

static struct digest subtree_hash(void *store, unsigned height, uint64_t number) {
    struct digest hash = {0};
    const struct sql_value place[] = {SQL_INTEGER(height), SQL_INTEGER(number)};
    SCOPED(rows_done)
    struct rows *rows =
        database_query(store, "SELECT hash FROM subtrees WHERE height = ?1 AND number = ?2", place);
    if (rows_next(rows))
        rows_key(rows, 0, hash.bytes);
    else
        database_spoil(store, "a hash of the log's tree is missing");
    return hash;
}

struct merkle_source store_log_tree(struct database *store) {
    return (struct merkle_source){subtree_hash, store};
}

void store_log_append(struct database *store, const struct buffer *entry) {
    uint64_t number = store_log_size(store);
    database_run(store, "INSERT INTO entries VALUES (?1, ?2)",
                 SQL_VALUES(SQL_INTEGER(number), SQL_BYTES(entry->data, entry->size)));
    /* A right child completes its parent, which may complete its own. */
    struct digest hash = merkle_leaf_hash(entry->data, entry->size);
    for (unsigned height = 0;; height++, number /= 2) {
        database_run(store, "INSERT INTO subtrees VALUES (?1, ?2, ?3)",
                     SQL_VALUES(SQL_INTEGER(height), SQL_INTEGER(number), SQL_KEY(&hash)));
        if (number % 2 == 0) return;
        struct digest left = subtree_hash(store, height, number - 1);
        hash = merkle_node_hash(&left, &hash);
    }
}

void store_log_entry(struct database *store, uint64_t index, struct buffer *out) {
    if (!database_bytes(store, out, "SELECT envelope FROM entries WHERE number = ?1",
                        SQL_VALUES(SQL_INTEGER(index))))
        database_spoil(store, "an entry of the log is missing");
}

void store_set_checkpoint(struct database *store, const struct buffer *note) {
    database_run(
        store,
        "INSERT INTO checkpoint VALUES (0, ?1) ON CONFLICT (only_row) DO UPDATE SET note = ?1",
        SQL_VALUES(SQL_BYTES(note->data, note->size)));
}

void store_checkpoint(struct database *store, struct buffer *note) {
    if (!database_bytes(store, note, "SELECT note FROM checkpoint", NULL))
        database_spoil(store, "the log's checkpoint is missing");
}

void store_blob_begin(struct database *store, const struct blob *blob, uint64_t now) {
    database_run(store,
                 "INSERT INTO blobs (digest, size, uploaded_at) VALUES (?1, ?2, ?3) ON CONFLICT "
                 "(digest) DO UPDATE SET uploaded_at = ?3",
                 SQL_VALUES(SQL_KEY(&blob->digest), SQL_INTEGER(blob->bytes), SQL_INTEGER(now)));
}

/* Uploading a blob again mends a stored copy that was damaged. */
void store_blob_put_piece(struct database *store, const struct digest *digest, uint64_t number,
                          const struct buffer *piece) {
    database_run(
        store,
        "INSERT INTO blob_pieces VALUES (?1, ?2, ?3) ON CONFLICT (digest, number) DO UPDATE SET "
        "piece = ?3",
        SQL_VALUES(SQL_KEY(digest), SQL_INTEGER(number), SQL_BYTES(piece->data, piece->size)));
}

uint64_t store_blob_size(struct database *store, const struct digest *digest, bool admitted_only) {
    return database_integer(store, "SELECT size FROM blobs WHERE digest = ?1 AND admitted >= ?2",
                            SQL_VALUES(SQL_KEY(digest), SQL_INTEGER(admitted_only)));
}

bool store_blob_piece(struct database *store, const struct digest *digest, uint64_t number,
                      struct buffer *out) {
    return database_bytes(store, out,
                          "SELECT piece FROM blob_pieces WHERE digest = ?1 AND number = ?2",
                          SQL_VALUES(SQL_KEY(digest), SQL_INTEGER(number)));
}

void store_blob_read(struct database *store, const struct digest *digest, struct buffer *out) {
    for (uint64_t number = 0; store_blob_piece(store, digest, number, out);) number++;
}

void store_blob_admit(struct database *store, const struct digest *digest, bool is_manifest) {
    database_run(store,
                 "UPDATE blobs SET admitted = 1, is_manifest = is_manifest | ?2 WHERE digest = ?1",
                 SQL_VALUES(SQL_KEY(digest), SQL_INTEGER(is_manifest)));
}

void store_blob_drop_unadmitted(struct database *store, uint64_t uploaded_before) {
    const struct sql_value cutoff[] = {SQL_INTEGER(uploaded_before)};
    database_run(store,
                 "DELETE FROM blob_pieces WHERE digest IN (SELECT digest FROM blobs WHERE admitted "
                 "= 0 AND uploaded_at < ?1)",
                 cutoff);
    database_run(store, "DELETE FROM blobs WHERE admitted = 0 AND uploaded_at < ?1", cutoff);
}

uint64_t store_unadmitted_bytes(struct database *store) {
    return database_integer(store, "SELECT sum(size) FROM blobs WHERE admitted = 0", NULL);
}

static void list_digests(struct database *store, const char *sql, struct buffer *digests) {
    SCOPED(rows_done) struct rows *rows = database_query(store, sql, NULL);
    while (rows_next(rows)) rows_key(rows, 0, buffer_extend(digests, DIGEST_SIZE));
}

bool store_has_manifest(struct database *store, const struct digest *digest) {
    return database_integer(store, "SELECT count(*) FROM blobs WHERE digest = ?1 AND is_manifest",
                            SQL_VALUES(SQL_KEY(digest)));
}

void store_list_manifests(struct database *store, struct buffer *digests) {
    list_digests(store, "SELECT digest FROM blobs WHERE is_manifest = 1", digests);
}

bool store_find_agent(struct database *store, const struct public_key *curve_key,
                      struct public_key *agent) {
    SCOPED(rows_done)
    struct rows *rows = database_query(store, "SELECT agent FROM agents WHERE curve_key = ?1",
                                       SQL_VALUES(SQL_KEY(curve_key)));
    if (!rows_next(rows)) return false;
    rows_key(rows, 0, agent->bytes);
    return true;
}

/* An old enrolment that somebody sends again must not bring back the key that it named. */
bool store_enrol(struct database *store, const struct public_key *agent,
                 const struct public_key *curve_key, uint64_t signed_at) {
    struct public_key holder;
    if (store_find_agent(store, curve_key, &holder)) return public_key_equal(&holder, agent);
    database_run(
        store,
        "INSERT INTO agents VALUES (?1, ?2, ?3)"
        " ON CONFLICT (agent) DO UPDATE SET curve_key = ?2, signed_at = ?3 WHERE signed_at <= ?3",
        SQL_VALUES(SQL_KEY(agent), SQL_KEY(curve_key), SQL_INTEGER(signed_at)));
    return store_find_agent(store, curve_key, &holder);
}

/* The requester of a rerun that the policy calls for. No key is zero. */
static const struct public_key no_requester;

/* Asking again renews a request, but does not lose its place. */
void store_enqueue(struct database *store, const struct digest *run,
                   const struct public_key *requester, uint64_t entry, uint64_t expires_at) {
    database_run(store,
                 "INSERT INTO queue VALUES (?1, ?2, ?3, ?4)"
                 " ON CONFLICT (run, requester) DO UPDATE SET expires_at = ?4",
                 SQL_VALUES(SQL_KEY(run), SQL_KEY(requester ? requester : &no_requester),
                            SQL_INTEGER(entry), SQL_INTEGER(expires_at)));
}

uint64_t store_count_requests(struct database *store, const struct digest *run,
                              const struct public_key *requester) {
    return database_integer(
        store,
        "SELECT count(*) FROM queue WHERE run = ?1 AND requester != ?2 AND ?3 IN (?2, requester)",
        SQL_VALUES(SQL_KEY(run), SQL_KEY(&no_requester),
                   SQL_KEY(requester ? requester : &no_requester)));
}

void store_cancel_requests(struct database *store, const struct digest *run,
                           const struct public_key *requester) {
    database_run(store,
                 "DELETE FROM queue WHERE run = ?1 AND requester != ?2 AND ?3 IN (?2, requester)",
                 SQL_VALUES(SQL_KEY(run), SQL_KEY(&no_requester),
                            SQL_KEY(requester ? requester : &no_requester)));
}

uint64_t store_queue_expiry(struct database *store, const struct digest *run) {
    return database_integer(store, "SELECT max(expires_at) FROM queue WHERE run = ?1",
                            SQL_VALUES(SQL_KEY(run)));
}

void store_dequeue(struct database *store, const struct digest *run) {
    database_run(store, "DELETE FROM queue WHERE run = ?1", SQL_VALUES(SQL_KEY(run)));
}

void store_drop_expired_requests(struct database *store, uint64_t now) {
    database_run(store, "DELETE FROM queue WHERE expires_at < ?1", SQL_VALUES(SQL_INTEGER(now)));
}

uint64_t store_queue_position(struct database *store, const struct digest *run) {
    return database_integer(store,
                            "SELECT count(DISTINCT run) FROM queue"
                            " WHERE entry <= (SELECT min(entry) FROM queue WHERE run = ?1)",
                            SQL_VALUES(SQL_KEY(run)));
}

void store_list_queue(struct database *store, struct buffer *runs) {
    list_digests(store, "SELECT run FROM queue GROUP BY run ORDER BY min(entry)", runs);
}

void store_put_note_text(struct database *store, uint64_t entry, const struct buffer *json) {
    database_run(store, "INSERT INTO note_texts VALUES (?1, ?2)",
                 SQL_VALUES(SQL_INTEGER(entry), SQL_BYTES(json->data, json->size)));
}

bool store_note_text(struct database *store, uint64_t entry, struct buffer *json) {
    return database_bytes(store, json, "SELECT salted_text FROM note_texts WHERE entry = ?1",
                          SQL_VALUES(SQL_INTEGER(entry)));
}

void store_erase_note_text(struct database *store, uint64_t entry) {
    /* Otherwise the text would stay in the file's free pages, and so in backups. */
    database_run(store, "PRAGMA secure_delete = ON", NULL);
    database_run(store, "DELETE FROM note_texts WHERE entry = ?1", SQL_VALUES(SQL_INTEGER(entry)));
}

void store_add_open_lease(struct database *store, const struct open_lease *lease) {
    database_run(store, "INSERT INTO open_leases VALUES (?1, ?2, ?3, ?4)",
                 SQL_VALUES(SQL_KEY(&lease->id), SQL_KEY(&lease->agent), SQL_INTEGER(lease->entry),
                            SQL_INTEGER(lease->deadline)));
}

void store_remove_open_lease(struct database *store, const struct digest *id) {
    database_run(store, "DELETE FROM open_leases WHERE lease = ?1", SQL_VALUES(SQL_KEY(id)));
}

static bool next_open_lease(struct rows *rows, struct open_lease *lease) {
    if (!rows_next(rows)) return false;
    rows_key(rows, 0, lease->id.bytes);
    rows_key(rows, 1, lease->agent.bytes);
    lease->entry = rows_integer(rows, 2);
    lease->deadline = rows_integer(rows, 3);
    return true;
}

bool store_find_open_lease(struct database *store, const struct public_key *agent,
                           struct open_lease *lease) {
    SCOPED(rows_done)
    struct rows *rows = database_query(store, "SELECT * FROM open_leases WHERE agent = ?1",
                                       SQL_VALUES(SQL_KEY(agent)));
    return next_open_lease(rows, lease);
}

void store_list_open_leases(struct database *store, struct buffer *leases) {
    SCOPED(rows_done)
    struct rows *rows = database_query(store, "SELECT * FROM open_leases ORDER BY entry", NULL);
    for (struct open_lease lease; next_open_lease(rows, &lease);)
        buffer_append(leases, &lease, sizeof lease);
}
