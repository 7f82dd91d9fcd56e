#include "protocol/note.h"

#include <string.h>

const char *const note_type_names[] = {"environment_note", "reproduced", "could_not_reproduce",
                                       "regression_observed", NULL};

const struct field note_fields[] = {
    FIELD(struct note, type, "type", &enum_field, .detail = note_type_names),
    FIELD(struct note, text, "text", &digest_field),
    FIELDS_END,
};

static bool check_text(const char *text, struct error *err) {
    size_t characters = 0;
    for (const char *at = text; *at; at++) characters += ((unsigned char)*at & 0xc0) != 0x80;
    if (!text[strspn(text, " \n")])
        return FAIL(err, ERR_MALFORMED, "Say what you saw.", "the note is empty");
    if (characters > NOTE_MAX_CHARACTERS)
        return FAIL(err, ERR_MALFORMED, "Shorten it, and link to the rest.",
                    "the note has %zu characters, and at most %d are allowed", characters,
                    NOTE_MAX_CHARACTERS);
    buffer_scoped line = {0};
    for (size_t number = 1; *text; number++) {
        size_t length = strcspn(text, "\n");
        buffer_truncate(&line, 0);
        buffer_append(&line, text, length);
        if (length && !text_is_printable(buffer_text(&line)))
            return FAIL(err, ERR_MALFORMED, "Use plain UTF-8 text, with spaces for tabs.",
                        "line %zu of the note has a control character or is not UTF-8", number);
        text += length + (text[length] != 0);
    }
    return true;
}

static bool read_text(const struct field *field, json_t *value, void *out, struct error *err) {
    if (!json_is_string(value)) return FAIL(err, ERR_MALFORMED, NULL, "expected a string");
    if (!check_text(json_string_value(value), err)) return false;
    text_format(out, field->size, "%s", json_string_value(value));
    return true;
}

static json_t *write_text(const struct field *field, const void *in) {
    (void)field;
    return json_string(in);
}

static const struct field_type paragraphs_field = {read_text, write_text};

const struct field note_text_fields[] = {
    FIELD(struct note_text, salt, "salt", &hex_field),
    FIELD(struct note_text, text, "text", &paragraphs_field),
    FIELDS_END,
};

bool note_text_set(struct note_text *note, const char *text, struct error *err) {
    if (!check_text(text, err)) return false;
    TEXT_COPY(note->text, text);
    return true;
}

struct digest note_text_digest(const struct note_text *note) {
    buffer_scoped salted = {0};
    buffer_append(&salted, note->salt.bytes, DIGEST_SIZE);
    buffer_append_text(&salted, note->text);
    return digest_derive("krerun note v1", salted.data, salted.size);
}
