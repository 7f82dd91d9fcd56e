#include <string.h>
#include <sys/stat.h>

#include "base/digest.h"
#include "keys/envelope.h"
#include "keys/key_file.h"
#include "keys/signed_note.h"
#include "tests/support.h"

static void a_key_file_round_trips_and_shows_damage(void **state) {
    (void)state;
    SCOPED(scratch_remove) struct path folder = scratch_folder();
    struct path path = path_join(folder.text, "key");
    struct error err;
    SCOPED(key_free) struct secret_key *made = key_file_create(path.text, KEY_SIGNING, &err);
    SCOPED(key_free)
    struct secret_key *again = key_file_read_or_create(path.text, KEY_SIGNING, &err);
    require(made && again, &err);
    assert_true(public_key_equal(key_public(made), key_public(again)));
    require_refusal("a signing key for CURVE", key_file_read(path.text, KEY_CURVE, &err), &err,
                    "x25519");

    buffer_scoped text = {0};
    require(file_read(path.text, KIB(1), &text, &err), &err);
    for (size_t i = 0; i + 1 < text.size; i++) {
        struct path damaged = path_format("%s%zu", path.text, i);
        text.data[i] ^= 1;
        require(file_create_private(damaged.text, text.data, text.size, &err), &err);
        text.data[i] ^= 1;
        assert_null(key_file_read(damaged.text, KEY_SIGNING, &err));
    }
    chmod(path.text, 0640);
    require_refusal("a readable key", key_file_read(path.text, KEY_SIGNING, &err), &err,
                    "other users");
}

static bool envelope_text_opens(const struct buffer *text, size_t size) {
    struct error err;
    SCOPED(envelope_free) struct envelope opened = {0};
    json_auto_t *json = json_parse(text->data, size, &err);
    return json && envelope_open(json, &opened, &err);
}

static void no_changed_or_shortened_envelope_opens(void **state) {
    (void)state;
    SCOPED(key_free)
    struct secret_key *key = key_from_seed(KEY_SIGNING, digest_of_text("envelope").bytes);
    SCOPED(envelope_free) struct envelope envelope = {0};
    buffer_append_text(&envelope.payload, "{\"time\":523}");
    envelope_sign(&envelope, key);
    buffer_scoped text = {0};
    envelope_encode(&envelope, &text);
    assert_true(envelope_text_opens(&text, text.size));
    for (size_t bit = 0; bit < 8 * text.size; bit++) {
        text.data[bit / 8] ^= (uint8_t)(1 << bit % 8);
        if (envelope_text_opens(&text, text.size)) fail_msg("it opens with bit %zu flipped", bit);
        text.data[bit / 8] ^= (uint8_t)(1 << bit % 8);
    }
    for (size_t size = 0; size < text.size; size++) assert_false(envelope_text_opens(&text, size));
}

/* The example of Go's sumdb/note package, which is also the ancestor of the C2SP format. */
static void a_key_made_elsewhere_has_the_same_hash(void **state) {
    static const char published[] =
        "PeterNeumann+c74f20a3+ARpc2QcUPDhMQegwxbzhKqiBfsVkmqq/LDE4izWy10TW";
    (void)state;
    struct verifier_key key;
    struct error err;
    require(verifier_key_parse(published, &key, &err), &err);
    assert_string_equal(verifier_key_format(&key).text, published);
    require_refusal("another name", verifier_key_parse(published + 1, &key, &err), &err,
                    "its own hash");
}

static void a_note_needs_our_signature_and_ignores_others(void **state) {
    (void)state;
    SCOPED(key_free) struct secret_key *ours = key_generate(KEY_SIGNING);
    SCOPED(key_free) struct secret_key *theirs = key_generate(KEY_SIGNING);
    struct verifier_key our_name;
    struct verifier_key their_name;
    struct error err;
    require(verifier_key_make("log", key_public(ours), &our_name, &err) &&
                verifier_key_make("log", key_public(theirs), &their_name, &err),
            &err);
    buffer_scoped note = {0};
    buffer_scoped cosigned = {0};
    buffer_append_text(&note, "text\n");
    buffer_append_text(&cosigned, "text\n");
    signed_note_sign(&note, &our_name, ours);
    signed_note_sign(&cosigned, &their_name, theirs);
    size_t size;
    require_refusal("only theirs",
                    signed_note_open(buffer_text(&cosigned), cosigned.size, &our_name, &size, &err),
                    &err, "not signed by");
    buffer_append_text(&cosigned, strstr(buffer_text(&note), "\n\n") + 2);
    require(signed_note_open(buffer_text(&cosigned), cosigned.size, &our_name, &size, &err), &err);
    assert_int_equal(size, 5);

    for (size_t i = 0; i < note.size; i++) {
        for (unsigned change = 1; change < 256; change += change < 8 ? 1 : 8) {
            note.data[i] ^= (uint8_t)change;
            if (signed_note_open(buffer_text(&note), note.size, &our_name, &size, &err))
                fail_msg("byte %zu can change", i);
            note.data[i] ^= (uint8_t)change;
        }
        assert_false(signed_note_open(buffer_text(&note), i, &our_name, &size, &err));
    }
}

/* Otherwise the short way and the JSON parser could disagree on what an entry says. */
static void only_the_canonical_bytes_open_the_short_way(void **state) {
    (void)state;
    SCOPED(key_free) struct secret_key *key = key_generate(KEY_SIGNING);
    SCOPED(envelope_free) struct envelope signed_one = {0};
    SCOPED(envelope_free) struct envelope opened = {0};
    buffer_scoped text = {0};
    buffer_append_text(&signed_one.payload, "\xff\xff\xfb!");
    envelope_sign(&signed_one, key);
    envelope_encode(&signed_one, &text);
    assert_true(envelope_open_canonical(buffer_text(&text), text.size, &opened));
    assert_string_equal(buffer_text(&opened.payload), buffer_text(&signed_one.payload));
    for (size_t at = 0; at < text.size; at++) {
        envelope_free(&opened);
        assert_false(envelope_open_canonical(buffer_text(&text), at, &opened));
        uint8_t right = text.data[at];
        for (unsigned byte = 0; byte <= UINT8_MAX; byte++) {
            envelope_free(&opened);
            text.data[at] = (uint8_t)byte;
            assert_int_equal(envelope_open_canonical(buffer_text(&text), text.size, &opened),
                             byte == right);
        }
        text.data[at] = right;
    }
}

TEST_MAIN(TEST(only_the_canonical_bytes_open_the_short_way),
          TEST(a_key_file_round_trips_and_shows_damage),
          TEST(no_changed_or_shortened_envelope_opens),
          TEST(a_key_made_elsewhere_has_the_same_hash),
          TEST(a_note_needs_our_signature_and_ignores_others))
