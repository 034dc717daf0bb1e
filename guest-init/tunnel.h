/* A TCP connection in the guest, joined to a stream from the egress process. */
#ifndef MAYFLY_INIT_TUNNEL_H
#define MAYFLY_INIT_TUNNEL_H

#include "syn.h"

int tunnels_prepare(void);

/* Takes charge of the SYN. Returns the id to ask the host about, or 0 if there is no need. */
uint32_t tunnel_ask(const struct syn *syn);

/* The host's answers. Those with a stream take it. */
void tunnel_refused(uint32_t id);
void tunnel_allowed(uint32_t id, int stream);
void tunnel_delivered(uint32_t id);
void tunnel_call_in(uint16_t port, int stream);

/* Resets every connection, as its other end is gone. */
void tunnels_abort(void);

/* Whether connections made since then have bytes that are still on their way out of the host. */
bool tunnels_are_delivering(int64_t since_us);

#endif
