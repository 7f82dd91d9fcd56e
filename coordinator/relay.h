/* A thin TCP relay in front of libzmq, which has no way to bound what one peer makes it hold: a
 * message that never ends grows without limit, and is never delivered.
 *
 * The relay counts the bytes that it passes inwards on each connection, and the application gives
 * them back as whole messages come out. A connection that owes more than RELAY_BUDGET, or delivers
 * nothing for too long, is cut. The relay keeps no buffers and cannot read the traffic. */
#ifndef KRERUN_COORDINATOR_RELAY_H
#define KRERUN_COORDINATOR_RELAY_H

#include "base/error.h"
#include "protocol/message.h"

/* An agent has one attestation in flight, and sends it again if the answer is slow. */
#define RELAY_BUDGET (3 * FRAME_LIMIT)

struct relay;

/* Takes over `listener`. Connections have ids above 0 that are never used again. */
struct relay *relay_open(int listener, void (*closed)(void *context, uint64_t connection),
                         void *context, struct error *err);
void relay_close(struct relay *relay);

/* The local endpoint that the ROUTER must bind. */
const char *relay_endpoint(const struct relay *relay);
/* Readable when relay_pump has work. */
int relay_descriptor(const struct relay *relay);
void relay_pump(struct relay *relay);
void relay_cut_silent(struct relay *relay, uint64_t now_ms);

/* Which connection one of libzmq's descriptors belongs to, or 0 if it has closed. */
uint64_t relay_identify(const struct relay *relay, int zmq_descriptor);
void relay_credit(struct relay *relay, uint64_t id, size_t message_size);
void relay_cut(struct relay *relay, uint64_t id);

#endif
