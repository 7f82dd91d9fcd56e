#include "protocol/message.h"

#include <string.h>

static const char *const type_names[] = {"idle",  "busy",    "attest",  "release", "standing",
                                         "lease", "receipt", "refused", "retry",   NULL};

#define HEAD                                                                                       \
    FIELD_VERSION(1), FIELD(struct message, type, "type", &enum_field, .detail = type_names)
#define DEVICE FIELD(struct message, device, "device", &record_field, .detail = device_fields)
#define VOUCHED_ONLY                                                                               \
    FIELD(struct message, vouched_only, "vouchedOnly", &boolean_field, .optional = true)
#define SUBJECT(key) FIELD(struct message, subject, key, &digest_field)
#define TEXT FIELD(struct message, text, "text", &text_field)
#define ENVELOPE FIELD(struct message, envelope, "envelope", &json_field)
#define PROOF FIELD(struct message, proof, "proof", &json_field)

static const struct field fields[MESSAGE_UNKNOWN][7] = {
    [MESSAGE_IDLE] = {HEAD, DEVICE, VOUCHED_ONLY, FIELDS_OPEN_END},
    [MESSAGE_BUSY] = {HEAD, DEVICE, VOUCHED_ONLY, SUBJECT("lease"), TEXT, FIELDS_OPEN_END},
    [MESSAGE_ATTEST] = {HEAD, ENVELOPE, FIELDS_OPEN_END},
    [MESSAGE_RELEASE] = {HEAD, SUBJECT("lease"), FIELDS_OPEN_END},
    [MESSAGE_STANDING] = {HEAD, TEXT, FIELDS_OPEN_END},
    [MESSAGE_LEASE] = {HEAD, ENVELOPE, FIELDS_OPEN_END},
    [MESSAGE_RECEIPT] = {HEAD, SUBJECT("statement"), PROOF, FIELDS_OPEN_END},
    [MESSAGE_REFUSED] = {HEAD, SUBJECT("statement"), TEXT, FIELDS_OPEN_END},
    [MESSAGE_RETRY] = {HEAD, SUBJECT("statement"), TEXT, FIELDS_OPEN_END},
};

void message_encode(const struct message *message, struct buffer *out) {
    json_auto_t *object = record_write(fields[message->type], message);
    json_append_compact(out, object);
}

json_t *message_decode(const void *data, size_t size, struct message *message, struct error *err) {
    memset(message, 0, sizeof *message);
    if (size > MESSAGE_LIMIT) {
        error_set(err, ERR_TOO_LARGE, NULL, "a message is at most %zu bytes", MESSAGE_LIMIT);
        return NULL;
    }
    json_auto_t *object = json_parse(data, size, err);
    if (!object) return NULL;
    while (type_names[message->type] &&
           !text_equal(type_names[message->type], json_text_at(object, "type")))
        message->type++;
    if (message->type != MESSAGE_UNKNOWN &&
        !record_read(object, fields[message->type], message, err))
        return NULL;
    return json_incref(object);
}
