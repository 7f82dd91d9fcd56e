#include "agent/outbox.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/console.h"
#include "protocol/checkpoint.h"

#define CHECKPOINT_NAME "last.checkpoint"
#define SUFFIX ".json"

static struct path lease_path(const char *state, const char *folder, const struct digest *lease) {
    return path_format("%s/%s/%s" SUFFIX, state, folder, digest_hex(lease).text);
}

static struct path parcel_path(const char *state, const char *folder, const struct parcel *parcel,
                               const char *suffix) {
    int stem = (int)(strlen(parcel->name.text) - strlen(SUFFIX));
    return path_format("%s/%s/%.*s%s", state, folder, stem, parcel->name.text, suffix);
}

bool outbox_add(const char *state, const struct digest *lease, const struct statement *attestation,
                struct error *err) {
    return statement_write_file(attestation, lease_path(state, "outbox", lease).text, err);
}

void parcel_wrap(struct parcel *parcel, const struct digest *lease, struct statement *attestation) {
    TEXT_FORMAT(parcel->name.text, "%s" SUFFIX, digest_hex(lease).text);
    parcel->attestation = *attestation;
    *attestation = (struct statement){0};
}

size_t outbox_count(const char *state) {
    buffer_scoped names = {0};
    folder_list(path_join(state, "outbox").text, SUFFIX, &names);
    return BUFFER_COUNT(struct file_name, &names);
}

static bool move(const char *from, const char *to, struct error *err) {
    return rename(from, to) == 0 ||
           FAIL(err, ERR_ENVIRONMENT, "Check the state folder's permissions.", "cannot move %s: %s",
                from, strerror(errno));
}

bool outbox_adopt(const char *state, const char *other, struct error *err) {
    struct path from = path_join(other, "outbox");
    struct path to = path_join(state, "outbox");
    buffer_scoped names = {0};
    folder_list(from.text, SUFFIX, &names);
    FOR_EACH_ITEM (struct file_name, name, &names)
        if (!folder_make(to.text, 0777, err) ||
            !move(path_join(from.text, name->text).text, path_join(to.text, name->text).text, err))
            return false;
    return true;
}

enum lease_history outbox_history(const char *state, const struct digest *lease) {
    if (path_exists(lease_path(state, "refused", lease).text)) return LEASE_REFUSED;
    bool answered = path_exists(lease_path(state, "outbox", lease).text) ||
                    path_exists(lease_path(state, "receipts", lease).text);
    return answered ? LEASE_ANSWERED : LEASE_NEW;
}

void parcel_free(struct parcel *parcel) {
    statement_free(&parcel->attestation);
    parcel->name.text[0] = 0;
}

/* The note is written first, so a crash in between only means that the parcel is sent again. */
static bool move_with_note(const char *state, struct parcel *parcel, const char *folder,
                           const char *suffix, const char *note, struct error *err) {
    struct path from = parcel_path(state, "outbox", parcel, SUFFIX);
    bool ok =
        file_write(parcel_path(state, folder, parcel, suffix).text, note, strlen(note), err) &&
        move(from.text, parcel_path(state, folder, parcel, SUFFIX).text, err);
    parcel_free(parcel);
    return ok;
}

bool outbox_file_receipt(const char *state, struct parcel *parcel, const char *proof,
                         struct error *err) {
    return move_with_note(state, parcel, "receipts", ".tlog-proof", proof, err);
}

bool outbox_set_aside(const char *state, struct parcel *parcel, const char *reason,
                      struct error *err) {
    print_event("an attestation cannot be delivered, and is kept as %s: %s",
                parcel_path(state, "refused", parcel, SUFFIX).text, reason);
    return move_with_note(state, parcel, "refused", ".txt", reason, err);
}

bool outbox_take(const char *state, struct parcel *parcel, struct error *err) {
    buffer_scoped names = {0};
    folder_list(path_join(state, "outbox").text, SUFFIX, &names);
    FOR_EACH_ITEM (struct file_name, name, &names) {
        struct error damage;
        parcel->name = *name;
        if (statement_open_file(parcel_path(state, "outbox", parcel, SUFFIX).text,
                                &parcel->attestation, &damage))
            break;
        if (!outbox_set_aside(state, parcel, damage.message, err)) return false;
    }
    return true;
}

bool outbox_keep_checkpoint(const char *state, const char *proof, struct error *err) {
    const char *gap = strstr(proof, "\n\n");
    const char *note = gap ? gap + 2 : "";
    return file_write(path_join(state, CHECKPOINT_NAME).text, note, strlen(note), err);
}

void outbox_read_checkpoint(const char *state, struct buffer *note) {
    struct error ignored;
    if (!file_read_trimmed(path_join(state, CHECKPOINT_NAME).text, CHECKPOINT_LIMIT, note,
                           &ignored))
        buffer_truncate(note, 0);
}
