/* The way to the guest: new streams, and the link on which it asks for connections. */
#ifndef MAYFLY_EGRESS_GUEST_H
#define MAYFLY_EGRESS_GUEST_H

#include "waits.h"

/* Returns a socket on which the header has been sent, or -1. */
int guest_open_stream(enum tunnel_kind kind, uint32_t value);

void guest_open_link(void (*on_dial)(const struct dial *dial));
void guest_add_waits(struct waits *waits);

/* `type` is FRAME_REFUSED or FRAME_DELIVERED. */
void guest_tell(enum frame_type type, uint32_t id);

#endif
