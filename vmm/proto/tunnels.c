/* The one message from a guest that the egress process reads. */
#include "tunnels.h"

void put_dial(struct channel *channel, const struct dial *dial)
{
    struct byte_queue *body = channel_begin(channel, FRAME_DIAL);
    wire_put_u32(body, dial->id);
    wire_put_u32(body, dial->port);
    wire_put_string(body, dial->host);
    channel_end(channel);
}

bool get_dial(struct wire_reader body, struct dial *dial)
{
    dial->id = wire_get_u32(&body);
    uint32_t port = wire_get_u32(&body);
    dial->port = port;
    dial->host = wire_get_string(&body);
    return !body.failed && port <= UINT16_MAX;
}
