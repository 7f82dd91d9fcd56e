/* Keeps count of each volunteer's verdicts, card by card. Finding a kernel wrong earns as much as
 * finding it right, and a verdict that is voided or revoked earns nothing. These need a write
 * transaction. */
#ifndef KRERUN_COORDINATOR_CARDS_H
#define KRERUN_COORDINATOR_CARDS_H

#include "coordinator/store/store.h"
#include "protocol/statement.h"

/* For a statement that has just been applied. */
void cards_note(struct database *store, const struct fact_storage *facts,
                const struct statement *statement);
void cards_recount(struct database *store, const struct fact_storage *facts);

#endif
