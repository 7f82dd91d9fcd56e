/* A coordinator, as a publisher or a requester talks to it. */
#ifndef KRERUN_CLIENT_REMOTE_H
#define KRERUN_CLIENT_REMOTE_H

#include "base/cli.h"
#include "base/http.h"
#include "protocol/bundle.h"
#include "protocol/network.h"
#include "protocol/note.h"

/* A zeroed value can be closed. */
struct remote {
    struct http_client *http;
    /* After remote_introduce: */
    struct network network;
    struct secret_key *key;
    struct path state;
};

/* From --server. */
bool remote_open(const struct cli_call *call, struct remote *remote, struct error *err);
bool remote_learn_network(const struct cli_call *call, struct remote *remote, struct error *err);
/* Does that, and reads the user's key or --key, as signing needs. */
bool remote_introduce(const struct cli_call *call, struct remote *remote, struct error *err);
void remote_close(struct remote *remote);
/* The user's key, made on first use. */
struct secret_key *publisher_key(const char *state, struct error *err);

/* For struct getter; the context is a struct remote. */
bool remote_get(void *remote, const char *path, size_t limit, struct buffer *answer,
                struct error *err);

/* Dates a draft and signs it for this network. */
bool remote_sign(const struct remote *remote, struct draft draft, struct statement *statement,
                 struct error *err);

struct submission {
    uint64_t entry;
    bool is_new;
};
/* Has a statement logged, checks the receipt, and keeps both under receipts/ in the state folder.
 */
bool remote_submit(const struct remote *remote, const struct statement *statement,
                   struct submission *submission, struct error *err);
bool remote_submit_note(const struct remote *remote, const struct statement *statement,
                        const struct note_text *text, struct submission *submission,
                        struct error *err);
/* Sends its blobs, which must be loaded, and then its manifest. */
bool remote_upload_bundle(const struct remote *remote, const struct bundle *bundle,
                          struct error *err);
/* Refuses a bundle that holds NVIDIA's code, without --with-nvidia-code. */
bool check_licence(const struct cli_call *call, const char *folder, const struct bundle *bundle,
                   struct error *err);
#define OPTION_WITH_NVIDIA_CODE                                                                    \
    { .name = "with-nvidia-code", .help = "even if it has modules from NVIDIA's libraries" }

json_t *remote_get_json(struct http_client *http, const char *path, struct error *err);
/* Fills a zeroed statement, and checks its proof. Needs remote_learn_network. */
bool remote_entry(const struct remote *remote, uint64_t index, struct statement *statement,
                  struct error *err);
/* A run's status, by any of its names. */
json_t *remote_run_status(struct http_client *http, const char *name, struct error *err);
bool remote_find_run(struct http_client *http, const char *name, struct digest *run,
                     struct error *err);

#endif
