#include "coordinator/store/rows.h"

void store_credit_card(struct database *store, const struct card *card) {
    database_run(store,
                 "INSERT INTO cards VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT (agent, gpu) DO UPDATE"
                 " SET passes = cards.passes + ?3, failures = cards.failures + ?4, latest_entry ="
                 " CASE WHEN cards.latest_entry < ?5 THEN ?5 ELSE cards.latest_entry END",
                 SQL_VALUES(SQL_KEY(&card->agent), SQL_KEY(&card->gpu), SQL_INTEGER(card->passes),
                            SQL_INTEGER(card->failures), SQL_INTEGER(card->latest_entry)));
}

void store_erase_cards_of(struct database *store, const struct public_key *agent) {
    database_run(store, "DELETE FROM cards WHERE agent = ?1", SQL_VALUES(SQL_KEY(agent)));
}

void store_erase_cards(struct database *store) {
    database_run(store, "DELETE FROM cards", NULL);
}

uint64_t store_count_cards(struct database *store) {
    return database_integer(store, "SELECT count(*) FROM cards", NULL);
}

void store_list_cards(struct database *store, uint64_t skipped, size_t most, struct buffer *cards) {
    SCOPED(rows_done)
    struct rows *rows =
        database_query(store,
                       "SELECT agent, gpu, passes, failures, latest_entry FROM cards"
                       " ORDER BY passes + failures DESC, latest_entry DESC LIMIT ?1 OFFSET ?2",
                       SQL_VALUES(SQL_INTEGER(most), SQL_INTEGER(skipped)));
    while (rows_next(rows)) {
        struct card card = {.passes = rows_integer(rows, 2),
                            .failures = rows_integer(rows, 3),
                            .latest_entry = rows_integer(rows, 4)};
        rows_key(rows, 0, card.agent.bytes);
        rows_key(rows, 1, card.gpu.bytes);
        buffer_append(cards, &card, sizeof card);
    }
}
