#include "protocol/image.h"

#include <inttypes.h>
#include <string.h>

static const char *const format_names[] = {"ptx", "cubin", "fatbin", NULL};

const struct field image_fields[] = {
    FIELD(struct image, blob.digest, "blob", &digest_field),
    FIELD(struct image, blob.bytes, "bytes", &integer_field, .min = 1, .max = BLOB_LIMIT),
    FIELD(struct image, format, "format", &enum_field, .detail = format_names),
    FIELD(struct image, target, "target", &name_field, .optional = true),
    FIELD(struct image, ptx_version, "ptxVersion", &integer_field, .optional = true, .max = 999),
    FIELDS_END,
};

struct target {
    uint64_t capability;
    char suffix; /* 'a' for this architecture alone, 'f' for its family, else NUL */
};

static bool parse_target(const char *text, struct target *target) {
    if (!text_starts_with(text, "sm_")) return false;
    text += strlen("sm_");
    size_t digits = strspn(text, "0123456789");
    target->suffix = text[digits];
    return digits <= 4 && text_to_u64(text, digits, &target->capability) &&
           (!target->suffix || text_equal(text + digits, "a") || text_equal(text + digits, "f"));
}

bool image_validate(const struct image *image, struct error *err) {
    struct target target;
    if (image->format == IMAGE_FATBIN ? image->target[0] : !parse_target(image->target, &target))
        return FAIL(err, ERR_MALFORMED, "Compile for a target such as sm_80 or sm_90a.",
                    "\"%s\" is not a target for a %s", image->target, format_names[image->format]);
    return (image->format == IMAGE_PTX) == (image->ptx_version != 0) ||
           FAIL(err, ERR_MALFORMED, "Pack the bundle again.",
                "PTX, and only PTX, has a ptxVersion");
}

/* The newest PTX ISA that a driver compiles. CUDA 11.0 brought ISA 7.0, and the two have gone up
 * in step since, except that CUDA 12.6 kept 8.5 and 12.7 to 12.9 are one behind. */
static uint64_t newest_ptx(uint64_t cuda_version) {
    uint64_t major = cuda_version / 1000;
    uint64_t minor = min_u64(cuda_version % 1000 / 10, 9);
    if (major < 11) return 0;
    return (major - 4) * 10 + minor - (major == 12 && minor >= 6);
}

unsigned image_preference(const struct image *image, const struct device *device) {
    if (image->format == IMAGE_FATBIN) return 1;
    struct target target;
    uint64_t have = device->compute_capability;
    if (!parse_target(image->target, &target) || target.capability > have) return 0;
    if (target.suffix == 'a' && target.capability != have) return 0;
    bool is_cubin = image->format == IMAGE_CUBIN;
    if ((is_cubin || target.suffix == 'f') && target.capability / 10 != have / 10) return 0;
    if (!is_cubin && image->ptx_version > newest_ptx(device->cuda_version)) return 0;
    return (is_cubin ? 100000U : 2U) + 2 * (unsigned)target.capability + (target.suffix != 0);
}

struct label image_text(const struct image *image) {
    struct label label = {"a fatbin"};
    if (image->format == IMAGE_CUBIN) TEXT_FORMAT(label.text, "a cubin for %s", image->target);
    if (image->format == IMAGE_PTX)
        TEXT_FORMAT(label.text, "PTX %" PRIu64 ".%" PRIu64 " for %s", image->ptx_version / 10,
                    image->ptx_version % 10, image->target);
    return label;
}

bool blob_check(const struct blob *blob, const struct buffer *data, struct error *err) {
    if (data->size != blob->bytes)
        return FAIL(err, ERR_MALFORMED, NULL, "blob %s is damaged: it has %zu bytes, not %" PRIu64,
                    digest_short(&blob->digest).text, data->size, blob->bytes);
    struct digest actual = digest_of(data->data, data->size);
    return digest_equal(&actual, &blob->digest) ||
           FAIL(err, ERR_MALFORMED, NULL, "blob %s is damaged: its contents hash to %s",
                digest_short(&blob->digest).text, digest_short(&actual).text);
}
