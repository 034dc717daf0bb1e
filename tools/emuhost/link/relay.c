/* Routes frames to channels, and lets the channels take turns at the link. */
#include "relay.h"

/* No channel adds to a longer backlog, so that a packet never queues far behind busy streams. */
#define BACKLOG_LIMIT (256 * 1024)

#define TURNS_PER_STEP 256

int relay_open(struct relay *relay, int epoll, int fd,
               int (*handle)(struct relay *, const struct frame *))
{
    for (size_t i = 0; i < RELAY_BUCKETS; i++)
        list_init(&relay->table[i]);
    list_init(&relay->turns);
    relay->handle = handle;
    return link_open(&relay->link, epoll, fd);
}

void relay_register(struct channel *channel)
{
    list_append(&channel->relay->table[channel->id % RELAY_BUCKETS], &channel->in_table);
}

void relay_schedule(struct channel *channel)
{
    if (list_is_empty(&channel->in_turns))
        list_append(&channel->relay->turns, &channel->in_turns);
}

static struct channel *find(struct relay *relay, uint64_t id)
{
    LIST_EACH (node, &relay->table[id % RELAY_BUCKETS]) {
        struct channel *channel = CONTAINER_OF(node, struct channel, in_table);
        if (channel->id == id)
            return channel;
    }
    return NULL;
}

struct channel *relay_find_connection(struct relay *relay, uint64_t id)
{
    struct channel *channel = find(relay, id);
    return channel && !channel->connection ? channel : NULL;
}

static int route(struct relay *relay, const struct frame *frame)
{
    if (frame->type < FRAME_DATA || frame->type > FRAME_REFUSE)
        return relay->handle(relay, frame);
    struct channel *channel = find(relay, frame->id);
    return channel ? channel_handle(channel, frame) : 0;
}

static bool has_turn_to_give(const struct relay *relay)
{
    return !list_is_empty(&relay->turns) && link_backlog(&relay->link) < BACKLOG_LIMIT;
}

int relay_step(struct relay *relay)
{
    struct link *link = &relay->link;
    link_fill(link);
    for (struct frame frame; link_next(link, &frame);)
        link_fail(link, route(relay, &frame));

    for (int turn = 0; turn < TURNS_PER_STEP && has_turn_to_give(relay); turn++) {
        struct channel *channel = CONTAINER_OF(relay->turns.next, struct channel, in_turns);
        list_remove(&channel->in_turns);
        channel_take_turn(channel);
    }
    link_flush(link);
    return link->error;
}

bool relay_is_busy(const struct relay *relay)
{
    return relay->link.watch.readable || has_turn_to_give(relay);
}
