/* A TCP connection in the guest, joined to a stream from the egress process. */
#ifndef MAYFLY_INIT_TUNNEL_H
#define MAYFLY_INIT_TUNNEL_H

#include "catcher.h"

/* Takes charge of the attempt. Returns the id to ask the host about, or 0 if there is no need. */
uint32_t tunnel_ask(const struct attempt *attempt);

/* Takes init's end of a connection that the catcher was told to carry. */
void tunnel_join(const struct route *route, int socket);

/* Takes two sockets in the guest, and carries between them. The host has no part in it. */
void tunnel_join_locally(int program, int server);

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
