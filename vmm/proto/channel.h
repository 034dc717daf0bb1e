/*
 * Frames over a stream socket between the library and init.
 *
 * A frame is a 32-bit size, a 16-bit type, a 16-bit version, and a body of that size.
 */
#ifndef MAYFLY_PROTO_CHANNEL_H
#define MAYFLY_PROTO_CHANNEL_H

#include <sys/types.h>

#include "wire.h"

#define PROTOCOL_VERSION  1
#define FRAME_HEADER_SIZE 8u
#define FRAME_MAX         (64u << 10) /* of any body but a command's */

#define PATIENCE_UNLIMITED (-1)

struct channel {
    int socket;
    size_t frame_limit; /* a larger body from the peer is refused before it is read */
    struct byte_queue in;
    struct byte_queue out;
    size_t open_frame; /* where in `out` the frame being written begins */

    /*
     * How long the blocking calls will wait for the peer, in all. Each byte moved earns a little
     * back, so a large transfer may take long but a trickle may not.
     */
    int64_t patience_us;
    int64_t full_patience_us;
};

struct frame {
    uint16_t type;
    struct wire_reader body; /* valid until the next frame is asked for */
};

/* Takes ownership of `socket`. */
void channel_init(struct channel *channel, int socket, size_t frame_limit, int patience_ms);
void channel_close(struct channel *channel);

/* Queue a frame: begin, put its fields into the queue that is returned, end. */
struct byte_queue *channel_begin(struct channel *channel, uint16_t type);
void channel_end(struct channel *channel);

void channel_put(struct channel *channel, uint16_t type, const void *body, size_t size);

/* Queues one read() of up to `limit` bytes as a frame, unless it gives none. Returns as read(). */
ssize_t channel_put_from(struct channel *channel, uint16_t type, int fd, size_t limit);

/*
 * These four return 0 or a negative errno: -EPIPE when the peer has gone, -EPROTO for a bad frame,
 * -EAGAIN when a try would block, and -ETIMEDOUT when patience has run out.
 */
int channel_try_flush(struct channel *channel);
int channel_try_receive(struct channel *channel, struct frame *frame);
int channel_flush(struct channel *channel);
int channel_receive(struct channel *channel, struct frame *frame);

/* Whether a frame, or the news of a bad one, can be had without touching the socket. */
bool channel_has_frame(const struct channel *channel);

int64_t monotonic_us(void);

#endif
