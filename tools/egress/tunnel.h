/* A TCP connection on the host, joined to a stream to the guest. */
#ifndef MAYFLY_EGRESS_TUNNEL_H
#define MAYFLY_EGRESS_TUNNEL_H

#include "waits.h"

/* A place among the MAX_TUNNELS. It passes to the tunnel, or must be given back. */
bool tunnels_have_room(void);
void tunnel_reserve(void);
void tunnel_unreserve(void);

/* Takes the place and the socket, even if it fails. `record` is an outbound tunnel's in the log. */
bool tunnel_start(int socket, enum tunnel_kind kind, uint32_t value, uint64_t record);

void tunnels_add_waits(struct waits *waits);

#endif
