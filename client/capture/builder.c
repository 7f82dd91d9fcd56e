#include "client/capture/builder.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "client/capture/pairing.h"

#define STAY_ON_THE_GPU "Compute all of it on the GPU."

struct build build_begin(const struct operation *operation, bool keeps_leftovers) {
    return (struct build){operation,    keeps_leftovers, json_array(), json_array(),
                          json_array(), json_array(),    json_object()};
}

void build_free(struct build *build) {
    json_decref(build->modules);
    json_decref(build->constants);
    json_decref(build->plans);
    json_decref(build->cases);
    json_decref(build->doubts);
}

void build_doubt(struct build *build, const char *format, ...) {
    char doubt[400];
    va_list arguments;
    va_start(arguments, format);
    text_vformat(doubt, sizeof doubt, format, arguments);
    va_end(arguments);
    json_object_set_new_nocheck(build->doubts, doubt, json_true());
}

static void pairing_free(struct pairing **pairing) {
    for (size_t side = 0; side < 2; side++) {
        trace_free(&(*pairing)->traces[side]);
        order_free(&(*pairing)->orders[side]);
    }
    buffer_free(&(*pairing)->pairs);
    json_decref((*pairing)->scratch);
    json_decref((*pairing)->globals);
    free(*pairing);
}

static void name_the_step(struct pairing *pairing, const char *part) {
    const json_t *event = pairing_event(pairing, 0);
    const char *entry = json_text_at(event, "entry");
    TEXT_FORMAT(pairing->where, "%s%sstep %zu (%.80s)", part, part[0] ? " of " : "", pairing->step,
                entry[0] ? entry : json_text_at(event, "type"));
}

static bool differ(const struct pairing *pairing, const char *what, struct error *err) {
    const struct order *order = &pairing->orders[0];
    bool has_read = order->reads_on_host && order->first_read_follows <= pairing->step;
    return REFUSE(err, SAME_EVERY_TIME, "the two captures differ in the %s of %s%s", what,
                  pairing->where, has_read ? ", which follows a copy to the host" : "");
}

/* The members that mean in a plan what they mean in a trace. */
static bool copy_plain_members(const struct pairing *pairing, json_t *step, struct error *err) {
    static const char *const keys[] = {"type",
                                       "entry",
                                       "module",
                                       "grid",
                                       "block",
                                       "sharedMemory",
                                       "sharedMemoryCarveout",
                                       "cluster",
                                       "clusterScheduling",
                                       "cooperative",
                                       "programmaticSerialization",
                                       "bytes",
                                       "value",
                                       "valueBytes"};
    for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
        json_t *first = json_object_get(pairing_event(pairing, 0), keys[i]);
        json_t *second = json_object_get(pairing_event(pairing, 1), keys[i]);
        if ((first || second) && !json_equal(first, second)) return differ(pairing, keys[i], err);
        if (first) json_object_set(step, keys[i], first);
    }
    return true;
}

static bool read_blob(const json_t *holder, const char *key, struct digest *blob,
                      struct error *err) {
    return digest_parse(json_text_at(holder, key), blob) ||
           REFUSE(err, "Capture it again.", "the trace lacks a \"%s\"", key);
}

static bool add_module(struct pairing *pairing, json_t *step, struct error *err) {
    struct digest blob;
    if (!read_blob(step, "module", &blob, err)) return false;
    char name[NAME_SIZE];
    TEXT_FORMAT(name, "module.%s", digest_short(&blob).text);
    json_object_set_new(step, "module", json_string(name));
    size_t i;
    json_t *known;
    json_array_foreach (pairing->build->modules, i, known)
        if (text_equal(json_text_at(known, "name"), name)) return true;
    json_array_append_new(pairing->build->modules,
                          json_pack("{s:s, s:s, s:[s]}", "name", name, "library",
                                    json_text_at(pairing_event(pairing, 0), "library"), "files",
                                    digest_hex(&blob).text));
    return true;
}

/* What gives a module's variable its value: an upload in the call, or else what it already held. */
static bool find_initial_value(struct pairing *pairing, size_t side, json_t **variable,
                               struct error *err) {
    uint64_t address = json_count_at(*variable, "address");
    uint64_t bytes = json_count_at(*variable, "bytes");
    const char *symbol = json_text_at(*variable, "symbol");
    size_t uploads = 0;
    FOR_EACH_ITEM (struct early_upload, upload, &pairing->orders[side].initial_values) {
        uint64_t to = json_count_at(upload->event, "to");
        if (to - address >= bytes) continue;
        if (to != address || uploads++ || upload->follows > pairing->step)
            return REFUSE(
                err, "Set all of it once, before its first use, or pass it as an argument.",
                "the host sets the variable '%.100s' in pieces or between launches", symbol);
        *variable = upload->event;
        upload->is_claimed = true;
        build_doubt(pairing->build,
                    "Each call uploads the variable '%.100s'. A replay sets it beforehand, and "
                    "does not time that.",
                    symbol);
    }
    return (json_object_get(*variable, "blob") &&
            !json_is_true(json_at(*variable, "holdsAddresses"))) ||
           REFUSE(err, "Pass that as an argument.",
                  "the variable '%.100s' holds pointers, or more than a blob can", symbol);
}

static bool add_globals(struct pairing *pairing, const char *module, struct error *err) {
    size_t i;
    json_t *variable;
    if (json_array_size(json_object_get(pairing_event(pairing, 0), "globals")) !=
        json_array_size(json_object_get(pairing_event(pairing, 1), "globals")))
        return differ(pairing, "variables", err);
    json_array_foreach (json_object_get(pairing_event(pairing, 0), "globals"), i, variable) {
        json_t *values[] = {
            variable, json_array_get(json_object_get(pairing_event(pairing, 1), "globals"), i)};
        const char *symbol = json_text_at(variable, "symbol");
        struct digest blob;
        if (!find_initial_value(pairing, 0, &values[0], err) ||
            !find_initial_value(pairing, 1, &values[1], err) ||
            !read_blob(values[0], "blob", &blob, err))
            return false;
        if (!text_equal(json_text_at(values[0], "blob"), json_text_at(values[1], "blob")))
            return REFUSE(err, SAME_EVERY_TIME,
                          "the two captures differ in the variable '%.100s' of %s", symbol,
                          pairing->where);
        json_auto_t *key = json_sprintf("%s %s", module, symbol);
        json_object_set_new(pairing->globals, json_string_value(key),
                            json_pack("{s:s, s:s, s:s}", "module", module, "symbol", symbol,
                                      "constant", pairing_add_constant(pairing, &blob).text));
    }
    return true;
}

static bool build_launch(struct pairing *pairing, json_t *step, struct error *err) {
    if (!add_module(pairing, step, err) || !add_globals(pairing, json_text_at(step, "module"), err))
        return false;
    json_t *arguments = json_array();
    json_object_set_new(step, "arguments", arguments);
    size_t i;
    json_t *argument;
    json_array_foreach (json_object_get(pairing_event(pairing, 0), "arguments"), i, argument) {
        json_t *const recorded[] = {
            argument, json_array_get(json_object_get(pairing_event(pairing, 1), "arguments"), i)};
        char part[32];
        TEXT_FORMAT(part, "argument %zu", i);
        name_the_step(pairing, part);
        if (json_array_append_new(arguments, pairing_argument(pairing, recorded, err)) != 0)
            return false;
    }
    return true;
}

static bool add_place(struct pairing *pairing, json_t *step, const char *key, struct error *err) {
    const uint64_t addresses[] = {json_count_at(pairing_event(pairing, 0), key),
                                  json_count_at(pairing_event(pairing, 1), key)};
    json_t *place;
    enum agreement agreement = pairing_find_place(pairing, addresses, true, &place, err);
    if (agreement == PLACE_FOUND) json_object_set_new(step, key, place);
    if (agreement != PLACE_NONE) return agreement == PLACE_FOUND;
    if (trace_find(&pairing->traces[0], addresses[0],
                   pairing->orders[0].steps[pairing->step].position))
        return differ(pairing, "address", err);
    return REFUSE(err, "Pass that memory to the kernel as an argument.",
                  "%s uses a module's variable or other memory that is no allocation, which cannot "
                  "be captured",
                  pairing->where);
}

/* It becomes a copy from a constant. */
static bool build_upload(struct pairing *pairing, json_t *step, struct error *err) {
    const json_t *event = pairing_event(pairing, 0);
    const struct order *order = &pairing->orders[0];
    struct digest blob;
    if (json_is_true(json_object_get(event, "holdsAddresses")))
        return REFUSE(err, "Pass them as arguments, or have a kernel write them.",
                      "%s puts pointers in device memory, which cannot be captured",
                      pairing->where);
    if (!digest_parse(json_text_at(event, "blob"), &blob) ||
        !text_equal(json_text_at(event, "blob"), json_text_at(pairing_event(pairing, 1), "blob"))) {
        if (order->reads_on_host && order->first_read_follows <= pairing->step)
            return REFUSE(err, STAY_ON_THE_GPU,
                          "the result passes through the host: it reads from the GPU after %zu "
                          "step%s, and %s sends back %s",
                          order->first_read_follows, text_plural(order->first_read_follows),
                          pairing->where, text_bytes(json_count_at(event, "bytes")).text);
        return json_object_get(event, "blob")
                   ? differ(pairing, "data", err)
                   : REFUSE(err, STAY_ON_THE_GPU, "%s is of more than a blob can hold",
                            pairing->where);
    }
    build_doubt(pairing->build,
                "Each call uploads %s. A replay copies that within the GPU, which is faster.",
                text_bytes(json_count_at(event, "bytes")).text);
    json_object_set_new(step, "type", json_string("copy"));
    json_object_set_new(step, "from",
                        json_pack("{s:s}", "buffer", pairing_add_constant(pairing, &blob).text));
    return add_place(pairing, step, "to", err);
}

static bool build_step(struct pairing *pairing, json_t *step, struct error *err) {
    name_the_step(pairing, "");
    pairing->last_pointed_at = NULL;
    if (pairing->step >= pairing->orders[1].step_count) return differ(pairing, "presence", err);
    if (!copy_plain_members(pairing, step, err)) return false;
    json_auto_t *after = order_dependencies(&pairing->orders[0], pairing->step);
    json_auto_t *other = order_dependencies(&pairing->orders[1], pairing->step);
    json_auto_t *usual =
        pairing->step ? json_pack("[I]", (json_int_t)pairing->step - 1) : json_array();
    if (!json_equal(after, other)) return differ(pairing, "order", err);
    if (!json_equal(after, usual)) json_object_set(step, "after", after);
    const char *type = json_text_at(pairing_event(pairing, 0), "type");
    if (text_equal(type, "launch")) return build_launch(pairing, step, err);
    if (text_equal(type, "upload")) return build_upload(pairing, step, err);
    return add_place(pairing, step, "to", err) &&
           (text_equal(type, "memset") || add_place(pairing, step, "from", err));
}

static bool build_plan(struct pairing *pairing, json_t *plan, struct error *err) {
    json_t *steps = json_array();
    json_object_set_new(plan, "steps", steps);
    for (; pairing->step < pairing->orders[0].step_count; pairing->step++) {
        json_array_append_new(steps, json_object());
        if (!build_step(pairing, json_array_get(steps, pairing->step), err)) return false;
    }
    if (pairing->orders[1].step_count > pairing->step)
        return REFUSE(err, SAME_EVERY_TIME,
                      "the two captures differ: one has %zu step%s, and the other %zu",
                      pairing->step, text_plural(pairing->step), pairing->orders[1].step_count);
    FOR_EACH_ITEM (struct early_upload, upload, &pairing->orders[0].initial_values)
        if (!upload->is_claimed)
            return REFUSE(err, "Allocate that memory with PyTorch or cudaMalloc.",
                          "after %zu step%s it uploads to memory that is no allocation, nor a "
                          "variable of its kernels",
                          upload->follows, text_plural(upload->follows));
    if (json_array_size(pairing->scratch)) json_object_set(plan, "scratch", pairing->scratch);
    json_auto_t *globals = json_array();
    const char *key;
    json_t *global;
    json_object_foreach (pairing->globals, key, global) json_array_append(globals, global);
    if (json_array_size(globals)) json_object_set(plan, "globals", globals);
    return true;
}

bool build_add_case(struct build *build, json_t *first, json_t *second, struct error *err) {
    SCOPED(pairing_free) struct pairing *pairing = allocate(1, sizeof *pairing);
    json_auto_t *plan = json_object();
    pairing->build = build;
    pairing->scratch = json_array();
    pairing->globals = json_object();
    for (size_t side = 0; side < 2; side++)
        if (!trace_read(side ? second : first, build->operation, &pairing->traces[side], err) ||
            !order_events(&pairing->traces[side], &pairing->orders[side], err))
            return false;
    if (!build_plan(pairing, plan, err)) return false;
    build->reads_on_host = build->reads_on_host || pairing->orders[0].reads_on_host;
    json_array_append_new(build->cases,
                          json_pack("{s:O, s:I}", "axes", json_object_get(first, "axes"), "plan",
                                    (json_int_t)json_array_size(build->plans)));
    json_array_append(build->plans, plan);
    return true;
}

/* Each is the first trace's bytes with some zeroed. */
static void clear_as_in(json_t *argument, const json_t *other) {
    const char *theirs = json_text_at(other, "bytes");
    const char *ours = json_text_at(argument, "bytes");
    if (!ours[0] || strlen(ours) != strlen(theirs)) return;
    buffer_scoped common = {0};
    for (size_t i = 0; ours[i]; i++)
        buffer_append(&common, ours[i] == theirs[i] ? &ours[i] : "0", 1);
    json_object_set_new(argument, "bytes", json_string(buffer_text(&common)));
}

static bool have_the_same_pointers(const json_t *argument, const json_t *other) {
    const json_t *ours = json_object_get(argument, "relocations");
    const json_t *theirs = json_object_get(other, "relocations");
    return ours == theirs || json_equal(ours, theirs);
}

static json_t *arguments_of(const struct build *build, size_t plan, size_t step) {
    json_t *steps = json_object_get(json_array_get(build->plans, plan), "steps");
    return json_object_get(json_array_get(steps, step), "arguments");
}

void build_take_in(struct build *build, const struct build *other) {
    size_t i;
    size_t j;
    size_t k;
    json_t *plan;
    json_t *step;
    json_t *argument;
    json_array_foreach (build->plans, i, plan)
        json_array_foreach (json_object_get(plan, "steps"), j, step)
            json_array_foreach (json_object_get(step, "arguments"), k, argument) {
                const json_t *theirs = json_array_get(arguments_of(other, i, j), k);
                clear_as_in(argument, theirs);
                if (!have_the_same_pointers(argument, theirs))
                    build_doubt(build,
                                "An argument of %.100s points to other memory in some processes, "
                                "so another capture may have another digest.",
                                json_text_at(step, "entry"));
            }
    build->leftover_bytes += other->leftover_bytes;
    build->differs_after_reading = build->differs_after_reading || other->differs_after_reading;
    if (!build->suspect[0]) TEXT_COPY(build->suspect, other->suspect);
    json_object_update_missing(build->doubts, other->doubts);
}
