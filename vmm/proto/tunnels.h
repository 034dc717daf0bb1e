/*
 * What init and the egress process say to each other.
 *
 * The guest opens nothing. Every stream is the egress process's call to TUNNEL_PORT, and begins
 * with a tunnel_header. One of them is the link, which carries frames:
 *
 *   DIAL       init asks for a connection, and holds its program's SYN meanwhile
 *   REFUSED    u32 id. The answer, unless the answer is a TUNNEL_OUTBOUND stream
 *   DELIVERED  u32 id. All that the guest sent on that tunnel has left the host
 */
#ifndef MAYFLY_PROTO_TUNNELS_H
#define MAYFLY_PROTO_TUNNELS_H

#include "messages.h"

#define TUNNEL_PORT 2
#define MAX_TUNNELS 200 /* with the library's requests, within what the monitor can carry */
#define DIAL_MAX    512

enum tunnel_kind {
    TUNNEL_LINK = 1,
    TUNNEL_OUTBOUND, /* value: the id of the DIAL */
    TUNNEL_INBOUND,  /* value: the port of the guest's server */
};

/* Little-endian. */
struct tunnel_header {
    uint32_t kind;
    uint32_t value;
};

struct dial {
    uint32_t id;
    uint16_t port;
    const char *host; /* a name, or an address in text */
};

void put_dial(struct channel *channel, const struct dial *dial);
bool get_dial(struct wire_reader body, struct dial *dial);

#endif
