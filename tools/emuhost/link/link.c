/* Cuts a byte stream into frames, and queues frames for it. */
#include "link.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_FRAME (sizeof(struct frame_header) + FRAME_MAX_PAYLOAD)

/* Flow control keeps the backlog far below this, unless the peer asks and never listens. */
#define MAX_BACKLOG (32 * 1024 * 1024)

int link_open(struct link *link, int epoll, int fd)
{
    *link = (struct link){.in = {.bytes = malloc(2 * MAX_FRAME), .capacity = 2 * MAX_FRAME}};
    int error = watch_open(&link->watch, epoll, fd);
    return link->in.bytes ? error : -ENOMEM;
}

void link_close(struct link *link)
{
    watch_close(&link->watch);
    free(link->in.bytes);
    free(link->out.bytes);
    link->in = link->out = (struct buffer){0};
}

void link_fail(struct link *link, int error)
{
    if (!link->error)
        link->error = error;
}

static size_t waiting(const struct buffer *buffer)
{
    return buffer->end - buffer->start;
}

static size_t room(const struct buffer *buffer)
{
    return buffer->capacity - buffer->end;
}

/* Moves the waiting bytes to the front, if that is free or the room is needed. */
static void compact(struct buffer *buffer, size_t needed)
{
    size_t length = waiting(buffer);
    if (buffer->start == 0 || (length > 0 && room(buffer) >= needed))
        return;
    memmove(buffer->bytes, buffer->bytes + buffer->start, length);
    buffer->start = 0;
    buffer->end = length;
}

void link_fill(struct link *link)
{
    struct buffer *in = &link->in;
    compact(in, MAX_FRAME);
    while (link->watch.readable && room(in) > 0 && !link->error) {
        ssize_t length = read(link->watch.fd, in->bytes + in->end, room(in));
        if (length > 0)
            in->end += length;
        else if (length < 0 && errno == EAGAIN)
            link->watch.readable = false;
        else
            link_fail(link, -EPIPE);
    }
}

bool link_next(struct link *link, struct frame *frame)
{
    struct buffer *in = &link->in;
    struct frame_header header;
    if (link->error || waiting(in) < sizeof header)
        return false;
    memcpy(&header, in->bytes + in->start, sizeof header);
    if (header.length > FRAME_MAX_PAYLOAD) {
        link_fail(link, -EPROTO);
        return false;
    }
    if (waiting(in) < sizeof header + header.length)
        return false;

    *frame = (struct frame){
        .type = header.type,
        .length = header.length,
        .id = header.id,
        .payload = in->bytes + in->start + sizeof header,
    };
    in->start += sizeof header + header.length;
    return true;
}

int frame_unpack(const struct frame *frame, void *value, size_t size)
{
    if (frame->length != size)
        return -EPROTO;
    memcpy(value, frame->payload, size);
    return 0;
}

uint8_t *link_reserve(struct link *link, size_t length)
{
    struct buffer *out = &link->out;
    size_t needed = sizeof(struct frame_header) + length;
    if (waiting(out) + needed > MAX_BACKLOG)
        link_fail(link, -ENOBUFS);
    if (link->error)
        return NULL;

    compact(out, needed);
    if (room(out) < needed) {
        size_t capacity = 2 * (out->end + needed);
        uint8_t *bytes = realloc(out->bytes, capacity);
        if (!bytes) {
            link_fail(link, -ENOMEM);
            return NULL;
        }
        out->bytes = bytes;
        out->capacity = capacity;
    }
    return out->bytes + out->end + sizeof(struct frame_header);
}

void link_commit(struct link *link, enum frame_type type, uint64_t id, size_t length)
{
    struct frame_header header = {.type = type, .length = length, .id = id};
    memcpy(link->out.bytes + link->out.end, &header, sizeof header);
    link->out.end += sizeof header + length;
}

void link_send(struct link *link, enum frame_type type, uint64_t id, const void *payload,
               size_t length)
{
    uint8_t *place = link_reserve(link, length);
    if (!place)
        return;
    if (length > 0)
        memcpy(place, payload, length);
    link_commit(link, type, id, length);
}

void link_flush(struct link *link)
{
    struct buffer *out = &link->out;
    while (waiting(out) > 0 && !link->watch.blocked && !link->error) {
        ssize_t length = write(link->watch.fd, out->bytes + out->start, waiting(out));
        if (length > 0)
            out->start += length;
        else if (length < 0 && errno == EAGAIN)
            watch_block(&link->watch);
        else
            link_fail(link, -EPIPE);
    }
}

size_t link_backlog(const struct link *link)
{
    return waiting(&link->out);
}
