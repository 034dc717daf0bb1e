/* Carries one socket's data and its ends across the link, under flow control. */
#include "channel.h"

#include "relay.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define STREAM_READ_MAX (64 * 1024)

/* Credit returns in batches, and a sender waits until it can afford the largest packet. */
#define CREDIT_BATCH   (CHANNEL_WINDOW / 4)
#define CREDIT_TO_SEND (PACKET_MAX_LENGTH + CHANNEL_FRAME_COST)
_Static_assert(CHANNEL_WINDOW - CREDIT_BATCH >= CREDIT_TO_SEND,
               "an idle channel must be able to send");

/* The part of a frame that the socket had no room for. */
struct chunk {
    struct list in_queue;
    struct descriptors descriptors;
    uint32_t cost;
    uint32_t sent, length;
    uint8_t bytes[];
};

static void tell(struct channel *channel, enum frame_type type)
{
    link_send(&channel->relay->link, type, channel->id, NULL, 0);
}

static void free_chunk(struct chunk *chunk)
{
    list_remove(&chunk->in_queue);
    descriptors_close(&chunk->descriptors);
    free(chunk);
}

static void drop_queue(struct channel *channel)
{
    LIST_EACH (node, &channel->queue)
        free_chunk(CONTAINER_OF(node, struct chunk, in_queue));
    descriptors_close(&channel->attached);
}

static void wake(struct watch *watch)
{
    relay_schedule(CONTAINER_OF(watch, struct channel, watch));
}

static int open_channel(struct channel *channel, struct relay *relay, uint64_t id, int socket)
{
    *channel = (struct channel){
        .relay = relay, .id = id, .sending = true, .receiving = true, .credit = CHANNEL_WINDOW};
    list_init(&channel->in_turns);
    list_init(&channel->queue);
    list_init(&channel->streams);
    list_init(&channel->in_streams);
    int error = watch_open(&channel->watch, relay->link.watch.epoll, socket);
    if (error)
        return error;
    channel->watch.wake = wake;
    relay_register(channel);
    return 0;
}

static void close_channel(struct channel *channel)
{
    if (channel->sending)
        socket_refuse_input(channel->watch.fd);
    drop_queue(channel);
    list_remove(&channel->in_table);
    list_remove(&channel->in_turns);
    list_remove(&channel->in_streams);
    watch_close(&channel->watch);
}

int channel_open_connection(struct channel *connection, struct relay *relay, uint64_t id,
                            int socket, const struct connection_hooks *hooks)
{
    int error = open_channel(connection, relay, id, socket);
    connection->hooks = hooks;
    return error;
}

int channel_open_stream(struct channel *connection, uint64_t id, int socket)
{
    struct channel *stream = malloc(sizeof *stream);
    if (!stream) {
        close(socket);
        return -ENOMEM;
    }
    int error = open_channel(stream, connection->relay, id, socket);
    if (error) {
        free(stream);
        return error;
    }
    stream->connection = connection;
    list_append(&connection->streams, &stream->in_streams);
    return 0;
}

static void free_stream(struct channel *stream)
{
    close_channel(stream);
    free(stream);
}

void channel_close_connection(struct channel *connection)
{
    LIST_EACH (node, &connection->streams)
        free_stream(CONTAINER_OF(node, struct channel, in_streams));
    close_channel(connection);
}

int channel_attach(struct channel *connection, int fd)
{
    struct descriptors *attached = &connection->attached;
    if (attached->count == PACKET_MAX_DESCRIPTORS) {
        close(fd);
        return -EMSGSIZE;
    }
    attached->fds[attached->count++] = fd;
    return 0;
}

/* From the link to the socket. */

static void stop_receiving(struct channel *channel)
{
    if (!channel->receiving)
        return;
    channel->receiving = false;
    drop_queue(channel);
    tell(channel, FRAME_REFUSE);
}

static void return_credit(struct channel *channel, uint32_t cost)
{
    channel->delivered += cost;
    if (channel->delivered < CREDIT_BATCH)
        return;
    link_send(&channel->relay->link, FRAME_CREDIT, channel->id, &channel->delivered,
              sizeof channel->delivered);
    channel->owed -= channel->delivered;
    channel->delivered = 0;
}

/* Advances *sent. Returns 0 once all is sent, -EAGAIN while the socket is full, or -EPIPE. */
static int deliver(struct channel *channel, const uint8_t *bytes, uint32_t length, uint32_t *sent,
                   struct descriptors *descriptors)
{
    while (!channel->watch.blocked) {
        ssize_t count = packet_send(channel->watch.fd, bytes + *sent, length - *sent, descriptors);
        if (count == -EAGAIN) {
            watch_block(&channel->watch);
            break;
        }
        if (count < 0)
            return -EPIPE;
        descriptors_close(descriptors);
        *sent += count;
        if (*sent == length)
            return 0;
    }
    return -EAGAIN;
}

/* Returns as deliver does. */
static int drain_queue(struct channel *channel)
{
    LIST_EACH (node, &channel->queue) {
        struct chunk *chunk = CONTAINER_OF(node, struct chunk, in_queue);
        int error =
            deliver(channel, chunk->bytes, chunk->length, &chunk->sent, &chunk->descriptors);
        if (error)
            return error;
        return_credit(channel, chunk->cost);
        free_chunk(chunk);
    }
    return 0;
}

static void receive_some(struct channel *channel)
{
    int error = drain_queue(channel);
    if (error == -EPIPE)
        stop_receiving(channel);
    if (!error && channel->receiving && channel->end_received) {
        channel->receiving = false;
        if (channel->connection || !channel->hooks->withholds_end)
            shutdown(channel->watch.fd, SHUT_WR);
    }
}

static int enqueue(struct channel *channel, const uint8_t *bytes, uint32_t length, uint32_t cost)
{
    struct chunk *chunk = malloc(sizeof *chunk + length);
    if (!chunk)
        return -ENOMEM;
    *chunk = (struct chunk){.descriptors = channel->attached, .cost = cost, .length = length};
    channel->attached.count = 0;
    memcpy(chunk->bytes, bytes, length);
    list_append(&channel->queue, &chunk->in_queue);
    return 0;
}

static int handle_data(struct channel *channel, const struct frame *frame)
{
    uint32_t cost = frame->length + CHANNEL_FRAME_COST;
    bool oversized = !channel->connection && frame->length > PACKET_MAX_LENGTH;
    if (oversized || channel->end_received || cost > CHANNEL_WINDOW - channel->owed)
        return -EPROTO;
    channel->owed += cost;
    if (!channel->receiving) {
        descriptors_close(&channel->attached);
        return 0;
    }

    /* Most data goes from the link's buffer straight into the socket. */
    uint32_t sent = 0;
    int error = -EAGAIN;
    if (list_is_empty(&channel->queue))
        error = deliver(channel, frame->payload, frame->length, &sent, &channel->attached);
    if (error == -EAGAIN)
        return enqueue(channel, frame->payload + sent, frame->length - sent, cost);
    if (error)
        stop_receiving(channel);
    else
        return_credit(channel, cost);
    return 0;
}

/* From the socket to the link. */

static void spend_credit(struct channel *channel, size_t length)
{
    channel->credit -= length + CHANNEL_FRAME_COST;
}

static int send_packet(struct channel *connection)
{
    struct packet packet;
    int error = packet_receive(connection->watch.fd, &packet);
    if (error == -EAGAIN || error == -EPIPE)
        return error;

    enum verdict verdict = error ? PACKET_INVALID : connection->hooks->inspect(connection, &packet);
    descriptors_close(&packet.descriptors);
    if (verdict == PACKET_INVALID)
        connection->broken = true;
    if (verdict == PACKET_FORWARD) {
        link_send(&connection->relay->link, FRAME_DATA, connection->id, packet.bytes,
                  packet.length);
        spend_credit(connection, packet.length);
    }
    return 0;
}

static int send_bytes(struct channel *stream)
{
    struct link *link = &stream->relay->link;
    size_t affordable = stream->credit - CHANNEL_FRAME_COST;
    size_t limit = affordable < STREAM_READ_MAX ? affordable : STREAM_READ_MAX;
    uint8_t *payload = link_reserve(link, limit);
    if (!payload)
        return -EAGAIN;

    ssize_t length = recv(stream->watch.fd, payload, limit, MSG_DONTWAIT);
    if (length <= 0)
        return length < 0 && errno == EAGAIN ? -EAGAIN : -EPIPE;
    link_commit(link, FRAME_DATA, stream->id, length);
    spend_credit(stream, length);
    return 0;
}

static void send_some(struct channel *channel)
{
    if (!channel->sending || !channel->watch.readable || channel->credit < CREDIT_TO_SEND)
        return;
    int error = channel->connection ? send_bytes(channel) : send_packet(channel);
    if (error == -EAGAIN) {
        channel->watch.readable = false;
    } else if (error) {
        /* After a full close, whoever sees the end must already find that writes fail. */
        if (socket_hangups(channel->watch.fd) & POLLHUP)
            stop_receiving(channel);
        channel->sending = false;
        tell(channel, FRAME_END);
    } else {
        relay_schedule(channel);
    }
}

static int handle_credit(struct channel *channel, const struct frame *frame)
{
    uint32_t credit;
    if (frame_unpack(frame, &credit, sizeof credit) < 0 ||
        credit > CHANNEL_WINDOW - channel->credit)
        return -EPROTO;
    channel->credit += credit;
    return 0;
}

int channel_handle(struct channel *channel, const struct frame *frame)
{
    relay_schedule(channel);
    switch (frame->type) {
    case FRAME_DATA:
        return handle_data(channel, frame);
    case FRAME_CREDIT:
        return handle_credit(channel, frame);
    case FRAME_END:
        channel->end_received = true;
        return 0;
    case FRAME_REFUSE:
        channel->sending = false;
        socket_refuse_input(channel->watch.fd);
        return 0;
    default:
        return -EPROTO;
    }
}

void channel_take_turn(struct channel *channel)
{
    if (channel->watch.hung_up)
        stop_receiving(channel);
    receive_some(channel);
    send_some(channel);

    if (!channel->connection) {
        channel->hooks->review(channel);
    } else if (!channel->sending && !channel->receiving) {
        relay_schedule(channel->connection);
        free_stream(channel);
    }
}
