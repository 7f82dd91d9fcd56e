#include "client/capture/order.h"

#include <stdlib.h>

#define LEGACY_STREAM 1

/* Of a stream: what its next work comes after. Of an event: what it marks. */
struct mark {
    uint64_t handle;
    struct step_set done;
    bool blocks; /* a stream that takes turns with the legacy one */
};

struct ordering {
    const struct trace *trace;
    struct order *order;
    struct buffer streams, events; /* of struct mark */
    struct step_set seen_by_host;
    size_t position;
};

static void ordering_free(struct ordering *ordering) {
    buffer_free(&ordering->streams);
    buffer_free(&ordering->events);
}

static bool has(const struct step_set *set, size_t step) {
    return set->bits[step / 64] >> step % 64 & 1;
}

static void unite(struct step_set *set, const struct step_set *other) {
    for (size_t i = 0; i < ARRAY_LEN(set->bits); i++) set->bits[i] |= other->bits[i];
}

static struct mark *mark_of(struct buffer *marks, uint64_t handle) {
    FOR_EACH_ITEM (struct mark, mark, marks)
        if (mark->handle == handle) return mark;
    buffer_append(marks, &(struct mark){handle}, sizeof(struct mark));
    return BUFFER_ITEMS(struct mark, marks) + BUFFER_COUNT(struct mark, marks) - 1;
}

/* The event's stream, brought up to date with all that CUDA makes it wait for. */
static struct mark *stream_of(struct ordering *ordering, const json_t *event) {
    struct mark *stream = mark_of(&ordering->streams, json_count_at(event, "stream"));
    stream->blocks = !json_is_true(json_object_get(event, "nonBlocking"));
    unite(&stream->done, &ordering->seen_by_host);
    FOR_EACH_ITEM (struct mark, other, &ordering->streams)
        if (stream->blocks && other->blocks &&
            (stream->handle == LEGACY_STREAM || other->handle == LEGACY_STREAM))
            unite(&stream->done, &other->done);
    return stream;
}

static bool is_type(const json_t *event, const char *type) {
    return text_equal(json_text_at(event, "type"), type);
}

static bool add_work(struct ordering *ordering, json_t *event, struct step_set *done,
                     struct error *err);

struct node {
    bool is_added;
    struct step_set done;
};

/* Whether all that the node comes after has been added. If so, unites it into `earlier`. */
static bool is_ready(const json_t *event, const struct node *nodes, size_t count,
                     struct step_set *earlier) {
    size_t i;
    json_t *number;
    json_array_foreach (json_object_get(event, "after"), i, number) {
        int64_t index = -1;
        json_to_integer(number, &index);
        if ((uint64_t)index >= count || !nodes[index].is_added) return false;
        unite(earlier, &nodes[index].done);
    }
    return true;
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the JSON, whose parser bounds that. */
static bool add_graph(struct ordering *ordering, const json_t *events, struct step_set *done,
                      struct error *err) {
    size_t count = json_array_size(events);
    SCOPED(free_indirect) struct node *nodes = allocate(count + 1, sizeof *nodes);
    const struct step_set before = *done;
    for (size_t added = 0, i = 0; added < count; i++) {
        if (i == count) return REFUSE(err, "Capture it again.", "the trace's graph has a cycle");
        if (nodes[i].is_added) continue;
        nodes[i].done = before;
        if (!is_ready(json_array_get(events, i), nodes, count, &nodes[i].done)) continue;
        if (!add_work(ordering, json_array_get(events, i), &nodes[i].done, err)) return false;
        nodes[i].is_added = true;
        unite(done, &nodes[i].done);
        added++;
        i = SIZE_MAX; /* The first node that is ready always goes next. */
    }
    return true;
}

/* `*done` is what the work comes after, and gains the work itself. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static bool add_work(struct ordering *ordering, json_t *event, struct step_set *done,
                     struct error *err) {
    struct order *order = ordering->order;
    if (is_type(event, "unsupported"))
        return REFUSE(err, "docs/capture.md lists what a plan can hold.",
                      "after %zu step%s it uses %.300s, which cannot be captured",
                      order->step_count, text_plural(order->step_count),
                      json_text_at(event, "what"));
    if (is_type(event, "graph"))
        return add_graph(ordering, json_object_get(event, "nodes"), done, err);
    if (is_type(event, "download")) {
        if (!order->reads_on_host) order->first_read_follows = order->step_count;
        order->reads_on_host = true;
        unite(&ordering->seen_by_host, done);
        return true;
    }
    if (is_type(event, "upload") &&
        !trace_find(ordering->trace, json_count_at(event, "to"), ordering->position)) {
        struct early_upload upload = {event, order->step_count};
        buffer_append(&order->initial_values, &upload, sizeof upload);
        return true;
    }
    if (order->step_count == MAX_STEPS)
        return REFUSE(err, "Fuse its kernels, or capture a smaller case.",
                      "it has more than the %d steps that a plan can hold", MAX_STEPS);
    order->steps[order->step_count] = (struct ordered_step){event, ordering->position, *done};
    done->bits[order->step_count / 64] |= UINT64_C(1) << order->step_count % 64;
    order->step_count++;
    return true;
}

static void synchronize(struct ordering *ordering, const json_t *event) {
    if (json_object_get(event, "stream"))
        unite(&ordering->seen_by_host, &stream_of(ordering, event)->done);
    else if (json_object_get(event, "event"))
        unite(&ordering->seen_by_host,
              &mark_of(&ordering->events, json_count_at(event, "event"))->done);
    else
        FOR_EACH_ITEM (struct mark, stream, &ordering->streams)
            unite(&ordering->seen_by_host, &stream->done);
}

bool order_events(const struct trace *trace, struct order *order, struct error *err) {
    SCOPED(ordering_free) struct ordering ordering = {trace, order};
    json_t *event;
    json_array_foreach (trace->events, ordering.position, event) {
        if (is_type(event, "synchronize")) {
            synchronize(&ordering, event);
            continue;
        }
        struct step_set *done = &stream_of(&ordering, event)->done;
        if (is_type(event, "record"))
            mark_of(&ordering.events, json_count_at(event, "event"))->done = *done;
        else if (is_type(event, "wait"))
            unite(done, &mark_of(&ordering.events, json_count_at(event, "event"))->done);
        else if (!add_work(&ordering, event, done, err))
            return false;
    }
    return order->step_count ||
           REFUSE(err, "It must compute its result anew, on the GPU, in every call.",
                  "after its warm-up the call does no work on the GPU");
}

void order_free(struct order *order) {
    buffer_free(&order->initial_values);
}

json_t *order_dependencies(const struct order *order, size_t step) {
    struct step_set implied = {{0}};
    json_t *after = json_array();
    for (size_t i = step; i-- > 0;) {
        if (!has(&order->steps[step].earlier, i) || has(&implied, i)) continue;
        json_array_insert_new(after, 0, json_integer((json_int_t)i));
        unite(&implied, &order->steps[i].earlier);
    }
    return after;
}
