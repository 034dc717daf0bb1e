/*
 * virtio-vsock (virtio 1.2, section 5.10), for stream sockets.
 *
 * Every connection begins with the host handing over a socket, whether to call the guest or to
 * take one call from it. So a guest can make the device open nothing and allocate nothing.
 */
#ifndef MAYFLY_VIRTIO_VSOCK_H
#define MAYFLY_VIRTIO_VSOCK_H

#include "transport.h"
#include "vsock_stream.h"

#define VSOCK_MAX_STREAMS  512u
#define VSOCK_MAX_REFUSALS 256u
#define VSOCK_BATCH        32 /* guest buffers filled by one read of a socket */

/* Large, but only what is used is ever touched. Must start out zeroed. */
struct vsock {
    struct virtio_device device;
    int epoll;
    uint32_t calls; /* numbers the host's ports; a snapshot keeps it, so that none is used twice */
    unsigned streams_used; /* streams from here on have never been used */
    unsigned next_turn;
    struct stream streams[VSOCK_MAX_STREAMS];

    /* RSTs owed for packets that matched no stream. When it is full they go unanswered. */
    unsigned refusal_count;
    struct {
        uint32_t host_port, guest_port;
    } refusals[VSOCK_MAX_REFUSALS];

    struct virtq_chain batch[VSOCK_BATCH];
    uint8_t backlogs[VSOCK_MAX_STREAMS][VSOCK_WINDOW];
};

/* Borrows `epoll`, in which the device's sockets carry tokens that are never 0. */
void vsock_init(struct vsock *vsock, const struct guest_memory *memory, int epoll);

/*
 * Join a non-blocking socket to a new connection to the guest's `port`, or to the guest's next
 * connection to the host's. Both own the socket, and close it if the connection fails.
 */
void vsock_connect(struct vsock *vsock, uint32_t port, int socket);
void vsock_accept(struct vsock *vsock, uint32_t port, int socket);

/* Takes one of epoll's events. */
void vsock_socket_event(struct vsock *vsock, uint64_t token, uint32_t events);

#endif
