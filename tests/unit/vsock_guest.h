/* One vsock device between a pretended guest and real sockets, for unit tests and fuzz targets. */
#ifndef MAYFLY_TESTS_VSOCK_GUEST_H
#define MAYFLY_TESTS_VSOCK_GUEST_H

#include "driver.h"
#include "virtio/vsock.h"

#define HEADER_SIZE   sizeof(struct virtio_vsock_hdr)
#define LARGEST_DATA  (64u << 10)
#define BUFFER_SIZE   4096u
#define GUEST_BUFFERS 128u

enum {
    RECEIVE_RING,
    TRANSMIT_RING
};

extern struct vsock vsock;
extern struct ring vsock_rings[VIRTIO_MAX_QUEUES];

/* Discards the last device and makes a new one, which no driver has touched. */
void vsock_renew(void);

/* Closes the device's sockets and its epoll. */
void vsock_discard(void);

/* Starts the driver, or resets the device and starts it again. No buffers are posted yet. */
void guest_boot(void);

/* Posts a buffer as two descriptors, unless all are posted. It takes a kick to be seen. */
bool guest_post_buffer(uint32_t size, uint32_t split);

/* Posts every free buffer, and kicks. */
void guest_refill(void);

/* A header with the right CIDs and type. */
struct virtio_vsock_hdr guest_header(uint32_t guest_port, uint32_t host_port, uint16_t operation);

/* Sends a header as it is, and `size` bytes of the pattern from `offset`. */
void guest_send(struct virtio_vsock_hdr header, uint32_t size, size_t offset);

/* Takes the next packet, and checks what must hold of all. Returns its data, or NULL if none. */
const uint8_t *guest_receive(struct virtio_vsock_hdr *header);

/* Each returns the host's end of a new non-blocking socket, which holds far less than a window. */
int host_connect(uint32_t guest_port);
int host_accept(uint32_t host_port);

/* Gives the device all of its sockets' events, as the monitor's loop does. */
void host_pump(void);

#endif
