/* A key file is one line: "krerun-secret-key v1 TYPE SECRET PUBLIC", the last two in hex. The
 * public half shows damage to the secret one. Files are mode 0600 and are never overwritten. */
#ifndef KRERUN_KEYS_KEY_FILE_H
#define KRERUN_KEYS_KEY_FILE_H

#include "keys/key.h"

struct secret_key *key_file_read(const char *path, enum key_type type, struct error *err);
/* These two fail if the file exists. The second makes a new key. */
bool key_file_write(const char *path, const struct secret_key *key, struct error *err);
struct secret_key *key_file_create(const char *path, enum key_type type, struct error *err);
struct secret_key *key_file_read_or_create(const char *path, enum key_type type, struct error *err);

#endif
