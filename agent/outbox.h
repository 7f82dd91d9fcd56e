/* Signed attestations wait on disk until the coordinator has proved that it logged them. Each is
 * named for its lease, and moves from outbox/ to receipts/ or to refused/. */
#ifndef KRERUN_AGENT_OUTBOX_H
#define KRERUN_AGENT_OUTBOX_H

#include "base/files.h"
#include "protocol/statement.h"

struct parcel {
    struct file_name name; /* empty if there is none */
    struct statement attestation;
};

enum lease_history { LEASE_NEW, LEASE_ANSWERED, LEASE_REFUSED };

bool outbox_add(const char *state, const struct digest *lease, const struct statement *attestation,
                struct error *err);
/* Moves an attestation that the outbox could not take into an empty parcel. */
void parcel_wrap(struct parcel *parcel, const struct digest *lease, struct statement *attestation);
size_t outbox_count(const char *state);
/* Moves what waits in another worker's outbox into this one. Anybody may deliver an attestation. */
bool outbox_adopt(const char *state, const char *other, struct error *err);
enum lease_history outbox_history(const char *state, const struct digest *lease);
/* Loads a waiting attestation into an empty parcel, if there is one. Unreadable ones are set aside.
 */
bool outbox_take(const char *state, struct parcel *parcel, struct error *err);
/* Each of these empties the parcel. */
bool outbox_file_receipt(const char *state, struct parcel *parcel, const char *proof,
                         struct error *err);
bool outbox_set_aside(const char *state, struct parcel *parcel, const char *reason,
                      struct error *err);
/* The checkpoint of the latest receipt, which shows a coordinator what it may have lost. The second
 * leaves `note` empty if there is none. */
bool outbox_keep_checkpoint(const char *state, const char *proof, struct error *err);
void outbox_read_checkpoint(const char *state, struct buffer *note);
void parcel_free(struct parcel *parcel);

#endif
