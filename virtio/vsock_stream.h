/*
 * One vsock connection, joined to a host socket: its credit, its backlog and its two ends
 * (virtio 1.2, section 5.10.6). It knows nothing of queues.
 */
#ifndef MAYFLY_VIRTIO_VSOCK_STREAM_H
#define MAYFLY_VIRTIO_VSOCK_STREAM_H

#include <linux/virtio_vsock.h>
#include <stdint.h>
#include <sys/types.h>

#include "buffers.h"

/* How much a guest may send ahead of the host's reader. A power of two, as counters wrap. */
#define VSOCK_WINDOW (256u << 10)

enum stream_state {
    STREAM_FREE,
    STREAM_LISTENING,  /* waits for the guest to connect to host_port */
    STREAM_CALLING,    /* owes the guest a REQUEST */
    STREAM_CONNECTING, /* waits for its RESPONSE */
    STREAM_ANSWERING,  /* owes the guest a RESPONSE */
    STREAM_OPEN,
    STREAM_DRAINING, /* the guest has forgotten it, and the backlog has yet to reach the socket */
    STREAM_CLOSING,  /* the socket is closed, and the guest is owed a RST */
};

struct stream {
    enum stream_state state;
    int socket; /* non-blocking; owned in every state but FREE and CLOSING */
    int epoll;
    uint64_t token; /* what epoll reports the socket as */
    uint32_t host_port;
    uint32_t guest_port;

    /* To the guest. Counters run freely and wrap. */
    uint32_t sent;
    uint32_t guest_consumed;
    uint32_t guest_window;
    bool readable;  /* the socket may have something to say */
    bool host_done; /* its end-of-file has arrived, though perhaps behind data */

    /* From the guest. Bytes from `forwarded` up to `received` wait in the backlog. */
    uint32_t received;
    uint32_t forwarded;
    uint32_t forwarded_told;
    bool credit_requested;
    bool end_forwarded;
    uint8_t *backlog; /* a ring of VSOCK_WINDOW bytes */

    /* VIRTIO_VSOCK_SHUTDOWN_* bits, which only accumulate. */
    uint32_t guest_shutdown;
    uint32_t host_shutdown;
    uint32_t host_shutdown_told;
};

/* Takes a stream whose fields are set, and starts watching its socket. Frees it on failure. */
bool stream_open(struct stream *stream);

/* Closes the socket, if it is still open, and frees the stream without a word to the guest. */
void stream_free(struct stream *stream);

/* Takes a packet from the guest. Its data starts at `offset` in `packet`, and is all there. */
void stream_receive(struct stream *stream, const struct virtio_vsock_hdr *header,
                    const struct buffers *packet, size_t offset);

/* Takes what epoll said about the socket. */
void stream_socket_event(struct stream *stream, uint32_t events);

/* The operation of a packet without data that the guest is owed, or 0. */
uint16_t stream_owed(const struct stream *stream);

/* How many bytes may be read from the socket for the guest just now. */
size_t stream_sendable(const struct stream *stream);

/* Reads from the socket into pieces that hold `capacity` bytes. Returns how many it filled. */
size_t stream_read(struct stream *stream, struct iovec *pieces, int count, size_t capacity);

/* Fills in the stream's part of a header for the guest, and counts the packet as sent. */
void stream_stamp(struct stream *stream, uint16_t operation, uint32_t size,
                  struct virtio_vsock_hdr *header);

#endif
