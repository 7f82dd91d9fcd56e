/* The requests that wait, in the order of their turns, and the hardware that they wait for. */
#include <stdlib.h>

#include "coordinator/views/views.h"
#include "protocol/status.h"

#define MOST_WANTED 32

struct wanted {
    struct vacancy_side side;
    uint64_t runs, movable, unvouched;
};

static int compare_wanted(const void *a, const void *b) {
    const struct wanted *first = a;
    const struct wanted *second = b;
    return (second->runs > first->runs) - (second->runs < first->runs);
}

static void tally_wanted(const struct docket *docket, const struct digest_set *topics,
                         struct buffer *tally) {
    json_auto_t *places = json_object();
    FOR_EACH_ITEM (struct digest, topic, &topics->items) {
        const struct vacancy *vacancy = &docket_find(docket, topic)->vacancy;
        const char *product = vacancy->sides[0].claimed.product;
        if (vacancy->closed) continue;
        if (!json_object_get(places, product)) {
            json_object_set_new_nocheck(
                places, product, json_integer((json_int_t)BUFFER_COUNT(struct wanted, tally)));
            buffer_append(tally, &(struct wanted){vacancy->sides[0]}, sizeof(struct wanted));
        }
        struct wanted *wanted = BUFFER_ITEMS(struct wanted, tally) +
                                json_integer_value(json_object_get(places, product));
        wanted->runs++;
        wanted->movable += vacancy->can_move;
        wanted->unvouched += !vacancy->is_vouched;
    }
    if (tally->size)
        qsort(tally->data, BUFFER_COUNT(struct wanted, tally), sizeof(struct wanted),
              compare_wanted);
}

struct online {
    json_int_t all, trusted;
};

/* By the GPU alone: asking of each agent about each run would take too long in a large network. */
static void count_if_fit(struct online *online, const struct vacancy_side *side,
                         const struct candidate *candidate) {
    if (candidate->is_revoked || !hardware_fits_claim(&candidate->offer.device.hardware,
                                                      &side->claimed, side->claims_a_name))
        return;
    online->all++;
    online->trusted += candidate->tier != TIER_COMMUNITY;
}

static json_t *describe_wanted(const struct coordinator *coordinator, const struct wanted *wanted) {
    const struct roster *roster = &coordinator->scheduler.roster;
    struct online online = {0};
    size_t cursor = 0;
    for (const struct presence *presence; (presence = roster_next(roster, &cursor));)
        count_if_fit(&online, &wanted->side, &presence->candidate);
    FOR_EACH_ITEM (struct candidate, other, &coordinator->census.others)
        if (!roster_find(roster, &other->key)) count_if_fit(&online, &wanted->side, other);
    return json_pack("{s:s, s:I, s:I, s:I, s:I, s:I}", "hardware", wanted->side.claimed.product,
                     "waiting", (json_int_t)wanted->runs, "canMoveLevel",
                     (json_int_t)wanted->movable, "notVouched", (json_int_t)wanted->unvouched,
                     "agentsOnline", online.all, "trustedAgentsOnline", online.trusted);
}

static json_t *describe_waiting(struct journal *journal, const struct opening *opening,
                                uint64_t position) {
    const struct vacancy *vacancy = &opening->vacancy;
    struct level_row row = {0};
    store_find_level(journal->store, &vacancy->sides[0].run, &row);
    row.headline.run = vacancy->sides[0].run;
    json_t *waiting = status_of_headline(&row.headline);
    json_object_update_new(
        waiting,
        json_pack("{s:I, s:s*, s:s, s:I, s:b, s:b, s:b}", "position", (json_int_t)position,
                  "against",
                  vacancy->side_count == 2 ? digest_text(&vacancy->sides[1].run).text : NULL,
                  "hardware", vacancy->sides[0].claimed.product, "requests",
                  (json_int_t)opening->ticket_count, "canRerun", !vacancy->closed, "canMoveLevel",
                  !vacancy->closed && vacancy->can_move, "vouched", vacancy->is_vouched));
    return waiting;
}

json_t *view_queue(struct exchange *exchange, bool in_full, struct error *err) {
    struct coordinator *coordinator = exchange->context;
    const struct docket *docket = &coordinator->scheduler.docket;
    SCOPED(digest_set_free) struct digest_set topics = {0};
    buffer_scoped tally = {0};
    uint64_t page = 1;
    (void)in_full;
    if (!view_read_number(exchange, "page", 1, &page, err)) return NULL;
    struct journal *journal = exchange_begin(exchange, ACCESS_READ);
    scheduler_catch_up(&coordinator->scheduler);
    census_read(&coordinator->census, journal);
    docket_list_in_turn(docket, &topics);
    uint64_t total = BUFFER_COUNT(struct digest, &topics.items);
    json_t *queue = view_of_page(page, total);
    json_object_update_new(queue, json_pack("{s:I, s:[], s:[]}", "running",
                                            (json_int_t)store_count_open_leases(journal->store),
                                            "wanted", "waiting"));
    tally_wanted(docket, &topics, &tally);
    for (size_t i = 0; i < min_u64(BUFFER_COUNT(struct wanted, &tally), MOST_WANTED); i++)
        json_array_append_new(
            json_at(queue, "wanted"),
            describe_wanted(coordinator, BUFFER_ITEMS(struct wanted, &tally) + i));
    for (uint64_t i = (page - 1) * ROWS_PER_PAGE; i < min_u64(total, page * ROWS_PER_PAGE); i++) {
        const struct opening *opening =
            docket_find(docket, BUFFER_ITEMS(struct digest, &topics.items) + i);
        json_array_append_new(json_at(queue, "waiting"), describe_waiting(journal, opening, i + 1));
    }
    return view_end(journal, queue, err);
}
