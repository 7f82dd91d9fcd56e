#include "protocol/tables.h"

static const struct field band_fields[] = {
    FIELD(struct band, percent, "percent", &integer_field, .max = 100),
    FIELD(struct band, plus_ns, "plusNs", &integer_field, .max = UINT32_MAX),
    FIELDS_END,
};

static const struct field class_fields[] = {
    FIELD(struct hardware_class, name, "name", &name_field),
    FIELD(struct hardware_class, form_factor, "formFactor", &text_field),
    FIELD(struct hardware_class, hardware, "hardware", &record_field, .detail = hardware_fields),
    FIELD(struct hardware_class, l2_bytes, "l2Bytes", &integer_field),
    FIELD(struct hardware_class, memory_gb_per_s, "memoryGbPerSecond", &integer_field, .min = 1),
    FIELDS_END,
};

static const struct field source_class_fields[] = {
    FIELD(struct source_class, source, "source", &name_field),
    FIELD(struct source_class, product, "product", &text_field),
    FIELD(struct source_class, class, "class", &name_field),
    FIELDS_END,
};

const struct field tables_fields[] = {
    FIELD(struct tables, native_band, "nativeBand", &record_field, .detail = band_fields),
    FIELD(struct tables, imported_band, "importedBand", &record_field, .detail = band_fields),
    FIELD(struct tables, drift_percent, "driftPercent", &integer_field, .max = 100),
    FIELD_LIST(struct tables, classes, class_count, "hardwareClasses", &record_field,
               .detail = class_fields),
    FIELD_LIST(struct tables, sources, source_count, "sourceClasses", &record_field,
               .detail = source_class_fields, .optional = true),
    FIELDS_END,
};

const struct hardware_class *tables_find_class(const struct tables *tables,
                                               const struct hardware *hardware) {
    const struct hardware_class *namesake = NULL;
    for (size_t i = 0; i < tables->class_count; i++) {
        const struct hardware_class *class = &tables->classes[i];
        if (hardware_same_class(&class->hardware, hardware)) return class;
        /* "Within a tenth" is not transitive, so a claim could match the cards and miss their row.
         */
        struct hardware resized = *hardware;
        resized.memory_bytes = class->hardware.memory_bytes;
        if (!namesake && hardware_same_class(&class->hardware, &resized)) namesake = class;
    }
    return namesake;
}

uint64_t band_width_ns(const struct band *band, uint64_t claimed_ns) {
    return claimed_ns * band->percent / 100 + band->plus_ns;
}
