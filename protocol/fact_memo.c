#include "protocol/fact_memo.h"

#include <string.h>

#include "protocol/facts.h"

/* Keys are digests already. The size tells apart the tables that share a key. */
static struct fact_memo_slot *slot_of(struct fact_memo *memo, const struct fact_table *table,
                                      const struct digest *key) {
    return &memo->slots[(key->bytes[0] + 256U * key->bytes[1] + table->size) % FACT_MEMO_SLOTS];
}

bool fact_memo_recall(struct fact_memo *memo, const struct fact_table *table,
                      const struct digest *key, const struct buffer *text, void *fact) {
    const struct fact_memo_slot *slot = memo ? slot_of(memo, table, key) : NULL;
    if (!slot || slot->table != table || slot->text.size != text->size ||
        memcmp(slot->text.data, text->data, text->size) != 0)
        return false;
    memcpy(fact, slot->decoded.data, table->size);
    return true;
}

void fact_memo_keep(struct fact_memo *memo, const struct fact_table *table,
                    const struct digest *key, const struct buffer *text, const void *fact) {
    if (!memo) return;
    struct fact_memo_slot *slot = slot_of(memo, table, key);
    slot->table = table;
    buffer_truncate(&slot->text, 0);
    buffer_truncate(&slot->decoded, 0);
    buffer_append(&slot->text, text->data, text->size);
    buffer_append(&slot->decoded, fact, table->size);
}

void fact_memo_free(struct fact_memo *memo) {
    for (size_t i = 0; i < FACT_MEMO_SLOTS; i++) {
        buffer_free(&memo->slots[i].text);
        buffer_free(&memo->slots[i].decoded);
    }
}
