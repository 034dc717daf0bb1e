/*
 * Frames over a non-blocking byte stream.
 *
 * Sending only queues, and cannot fail where it is called: the first failure of any kind stays in
 * `error`, and the link is then of no more use.
 */
#pragma once

#include "frame.h"
#include "watch.h"

#include <stddef.h>

/* Bytes from `start` to `end` are waiting. */
struct buffer {
    uint8_t *bytes;
    size_t start, end, capacity;
};

struct link {
    struct watch watch;
    struct buffer in, out;
    int error;
};

/* The payload is not aligned, and is valid until the next link_fill. */
struct frame {
    uint32_t type;
    uint32_t length;
    uint64_t id;
    const uint8_t *payload;
};

/* Takes fd. Call link_close even after a failure. */
int link_open(struct link *link, int epoll, int fd);
void link_close(struct link *link);

/* Reads at most a buffer's worth. Take all of its frames with link_next before filling again. */
void link_fill(struct link *link);
bool link_next(struct link *link, struct frame *frame);

/* Copies a payload that must be exactly `size` bytes long, or returns -EPROTO. */
int frame_unpack(const struct frame *frame, void *value, size_t size);

void link_send(struct link *link, enum frame_type type, uint64_t id, const void *payload,
               size_t length);

/* To build a payload in place: reserve room (NULL on failure), fill it, and commit what was used.
 */
uint8_t *link_reserve(struct link *link, size_t length);
void link_commit(struct link *link, enum frame_type type, uint64_t id, size_t length);

void link_flush(struct link *link);
size_t link_backlog(const struct link *link);

void link_fail(struct link *link, int error);
