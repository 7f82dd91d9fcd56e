#include "protocol/facts_memory.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/map.h"

struct memory {
    struct map texts;  /* of struct buffer */
    struct map groups; /* of struct buffer, each an array of the buffers in `texts` */
};

static struct digest qualified(const char *table, const struct digest *key) {
    return digest_derive(table, key->bytes, DIGEST_SIZE);
}

static struct buffer *find(const struct map *map, const char *table, const struct digest *key) {
    struct digest name = qualified(table, key);
    return map_get(map, &name);
}

static struct buffer *add(struct map *map, const char *table, const struct digest *key) {
    struct digest name = qualified(table, key);
    struct buffer *value = allocate(1, sizeof *value);
    map_put(map, &name, value);
    return value;
}

static bool get(void *context, const char *table, const struct digest *key, struct buffer *text) {
    const struct buffer *stored = find(&((struct memory *)context)->texts, table, key);
    if (stored) buffer_append(text, stored->data, stored->size);
    return stored != NULL;
}

struct group_member {
    const struct buffer *text;
};

static void put(void *context, const char *table, const struct digest *key,
                const struct digest *group, const struct buffer *text) {
    struct memory *memory = context;
    struct buffer *stored = find(&memory->texts, table, key);
    if (!stored) {
        stored = add(&memory->texts, table, key);
        struct buffer *members = find(&memory->groups, table, group);
        buffer_append(members ? members : add(&memory->groups, table, group),
                      &(struct group_member){stored}, sizeof(struct group_member));
    }
    buffer_free(stored);
    buffer_append(stored, text->data, text->size);
}

static void list(void *context, const char *table, const struct digest *group,
                 struct buffer *lines) {
    const struct buffer *members = find(&((struct memory *)context)->groups, table, group);
    if (!members) return;
    FOR_EACH_ITEM (struct group_member, member, members)
        buffer_format(lines, "%s\n", buffer_text(member->text));
}

/* Only this process wrote these facts, so damage is a bug, and no verdict may rest on it. */
static void report_damage(void *context, const struct error *err) {
    (void)context;
    fprintf(stderr, "internal error: %s\n", err->message);
    abort();
}

struct fact_storage facts_memory_open(void) {
    return (struct fact_storage){get, put, list, report_damage, allocate(1, sizeof(struct memory))};
}

static void release(void *buffer) {
    buffer_free(buffer);
    free(buffer);
}

void facts_memory_close(struct fact_storage *facts) {
    struct memory *memory = facts->context;
    if (!memory) return;
    map_free(&memory->texts, release);
    map_free(&memory->groups, release);
    free(memory);
    facts->context = NULL;
}
