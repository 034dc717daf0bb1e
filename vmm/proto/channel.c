/* Cuts a byte stream into frames, and bounds what a peer can make us hold or wait for. */
#include "channel.h"

#include <endian.h>
#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

/* A peer that keeps up 64 KiB a second never runs out of patience. */
#define PATIENCE_PER_BYTE_US 16

#define SMALLEST_READ 2048u

int64_t monotonic_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000) + now.tv_nsec / 1000;
}

void channel_init(struct channel *channel, int socket, size_t frame_limit, int patience_ms)
{
    *channel = (struct channel){.socket = socket, .frame_limit = frame_limit};
    channel->patience_us = channel->full_patience_us = patience_ms * INT64_C(1000);
}

void channel_close(struct channel *channel)
{
    if (channel->socket >= 0)
        close(channel->socket);
    channel->socket = -1;
    queue_free(&channel->in);
    queue_free(&channel->out);
}

struct byte_queue *channel_begin(struct channel *channel, uint16_t type)
{
    channel->open_frame = channel->out.size;
    wire_put_u32(&channel->out, 0);
    wire_put_u32(&channel->out, type | PROTOCOL_VERSION << 16);
    return &channel->out;
}

void channel_end(struct channel *channel)
{
    if (channel->out.failed)
        return;
    uint32_t size = htole32(channel->out.size - channel->open_frame - FRAME_HEADER_SIZE);
    memcpy(queue_front(&channel->out) + channel->open_frame, &size, sizeof(size));
}

void channel_put(struct channel *channel, uint16_t type, const void *body, size_t size)
{
    queue_append(channel_begin(channel, type), body, size);
    channel_end(channel);
}

ssize_t channel_put_from(struct channel *channel, uint16_t type, int fd, size_t limit)
{
    uint8_t *room = queue_reserve(channel_begin(channel, type), limit);
    ssize_t size = -1;
    errno = ENOMEM;
    while (room && (size = read(fd, room, limit)) < 0 && errno == EINTR)
        continue;
    if (size > 0) {
        channel->out.size += size;
        channel_end(channel);
    } else {
        channel->out.size = channel->open_frame;
    }
    return size;
}

static void earn_patience(struct channel *channel, size_t bytes)
{
    channel->patience_us += (int64_t)bytes * PATIENCE_PER_BYTE_US;
    if (channel->patience_us > channel->full_patience_us)
        channel->patience_us = channel->full_patience_us;
}

static int socket_error(void)
{
    return errno == EAGAIN || errno == EINTR ? -EAGAIN : -EPIPE;
}

int channel_try_flush(struct channel *channel)
{
    if (channel->out.failed)
        return -ENOMEM;
    while (channel->out.size > 0) {
        ssize_t sent = send(channel->socket, queue_front(&channel->out), channel->out.size,
                            MSG_DONTWAIT | MSG_NOSIGNAL);
        if (sent < 0)
            return socket_error();
        queue_drop(&channel->out, sent);
        earn_patience(channel, sent);
    }
    return 0;
}

/* Returns how many more bytes the first frame needs (0 if `frame` is now it), or -EPROTO. */
static ssize_t peek(const struct channel *channel, struct frame *frame)
{
    if (channel->in.size < FRAME_HEADER_SIZE)
        return FRAME_HEADER_SIZE - channel->in.size;
    struct wire_reader reader = {queue_front(&channel->in), channel->in.size, false};
    uint32_t size = wire_get_u32(&reader);
    uint32_t type_and_version = wire_get_u32(&reader);
    if (size > channel->frame_limit || type_and_version >> 16 != PROTOCOL_VERSION)
        return -EPROTO;
    if (size > reader.size)
        return size - reader.size;
    *frame = (struct frame){type_and_version & 0xffff, {reader.data, size, false}};
    return 0;
}

bool channel_has_frame(const struct channel *channel)
{
    struct frame frame;
    return peek(channel, &frame) <= 0;
}

int channel_try_receive(struct channel *channel, struct frame *frame)
{
    ssize_t missing;
    while ((missing = peek(channel, frame)) > 0) {
        size_t wanted = missing + SMALLEST_READ;
        uint8_t *room = queue_reserve(&channel->in, wanted);
        if (!room)
            return -ENOMEM;
        ssize_t size = recv(channel->socket, room, wanted, MSG_DONTWAIT);
        if (size <= 0)
            return size == 0 ? -EPIPE : socket_error();
        channel->in.size += size;
        earn_patience(channel, size);
    }
    if (missing == 0)
        queue_drop(&channel->in, FRAME_HEADER_SIZE + frame->body.size);
    return (int)missing;
}

static int await(struct channel *channel, short events)
{
    bool unlimited = channel->full_patience_us < 0;
    if (!unlimited && channel->patience_us <= 0)
        return -ETIMEDOUT;
    struct pollfd wanted = {.fd = channel->socket, .events = events};
    int64_t began = monotonic_us();
    poll(&wanted, 1, unlimited ? -1 : (int)(channel->patience_us / 1000 + 1));
    channel->patience_us -= monotonic_us() - began;
    return 0;
}

int channel_flush(struct channel *channel)
{
    int error;
    while ((error = channel_try_flush(channel)) == -EAGAIN && !(error = await(channel, POLLOUT)))
        continue;
    return error;
}

int channel_receive(struct channel *channel, struct frame *frame)
{
    int error;
    while ((error = channel_try_receive(channel, frame)) == -EAGAIN &&
           !(error = await(channel, POLLIN)))
        continue;
    return error;
}
