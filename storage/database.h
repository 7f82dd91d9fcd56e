/* SQLite behind a few calls. All work happens in a transaction, and the first failure spoils it:
 * later queries give no rows, and database_end reports the failure and rolls back. So the code in
 * between needs no error paths, and nothing is told to a peer before database_end has succeeded. */
#ifndef KRERUN_STORAGE_DATABASE_H
#define KRERUN_STORAGE_DATABASE_H

#include "base/buffer.h"
#include "base/digest.h"
#include "base/error.h"

struct database;
struct rows;

enum access { ACCESS_READ, ACCESS_WRITE };

struct sql_value {
    const void *bytes; /* NULL for an integer */
    uint64_t number;   /* the integer, or how many bytes */
};

#define SQL_INTEGER(value)                                                                         \
    { NULL, (uint64_t)(value) }
#define SQL_BYTES(data, size)                                                                      \
    { (size) ? (const void *)(data) : "", (size) }
/* A digest or a public key. */
#define SQL_KEY(key)                                                                               \
    { (key)->bytes, sizeof(key)->bytes }

struct schema {
    const char *const *migrations; /* the i-th takes the schema from version i to i + 1 */
    size_t count;
    const char *remedy_for_damage;
    /* One process uses it at a time, in transactions so long that a write-ahead log slows them. */
    bool is_solitary;
};

/* Without `create`, the file must exist. An empty path gives a temporary database, kept on disk. */
struct database *database_open(const char *path, bool create, const struct schema *schema,
                               struct error *err);
void database_close(struct database *database);

/* False if another process kept it busy for too long. database_end is still due, and says so. */
bool database_begin(struct database *database, enum access access);
/* With `keep`, commits, durably. Without, rolls back. False if anything in the transaction failed.
 */
bool database_end(struct database *database, bool keep, struct error *err);
void database_spoil(struct database *database, const char *why);

/* `sql` must be a string constant. Its parameters are ?1, ?2 and so on. */
struct rows *database_query(struct database *database, const char *sql,
                            const struct sql_value *values);
bool rows_next(struct rows *rows);
uint64_t rows_integer(struct rows *rows, int column);
void rows_append(struct rows *rows, int column, struct buffer *out);
/* For a digest or a public key. */
void rows_key(struct rows *rows, int column, uint8_t out[DIGEST_SIZE]);
void rows_done(struct rows **rows);

/* These run a query to its end. The last two give the first row's first column. */
void database_run(struct database *database, const char *sql, const struct sql_value *values);
uint64_t database_integer(struct database *database, const char *sql,
                          const struct sql_value *values);
bool database_bytes(struct database *database, struct buffer *out, const char *sql,
                    const struct sql_value *values);

#define SQL_VALUES(...) ((const struct sql_value[]){__VA_ARGS__})

#endif
