/* Sends and receives vsock packets. It keeps no state for a connection, and no promise. */
#ifndef MAYFLY_GUESTS_VSOCK_H
#define MAYFLY_GUESTS_VSOCK_H

#include <linux/virtio_vsock.h>

#include "virtio.h"

#define HOST_CID    2
#define GUEST_CID   3
#define PLENTY      (1u << 30) /* as a window: more than any test sends */
#define PACKET_ROOM 4096

#define OP(name) VIRTIO_VSOCK_OP_##name

struct packet {
    struct virtio_vsock_hdr header;
    uint8_t data[PACKET_ROOM];
};

extern struct queue incoming, outgoing;

/* Nothing can arrive until the second has given the device a ringful of buffers. */
void vsock_start(void);
void vsock_give_buffers(void);

/* A packet is valid until either is called again. The first gives NULL if none has come. */
const struct packet *vsock_poll(void);
const struct packet *vsock_wait(void);

/* These give a header that is good for the connection's next packet, once its `op` is set. */
struct virtio_vsock_hdr vsock_header(uint32_t guest_port, uint32_t host_port);
struct virtio_vsock_hdr vsock_reply_to(const struct packet *packet);

/* Waits for the host's next call, passing over all else, and answers it with this window. */
struct virtio_vsock_hdr vsock_accept(uint32_t window);

/* Makes descriptors 0 and 1 of `outgoing` a packet, whose header it returns. */
volatile struct virtio_vsock_hdr *vsock_prepare(struct virtio_vsock_hdr header, uint16_t operation,
                                                const void *data, uint32_t size);
void vsock_submit(void);

/* Both at once. */
void vsock_send(struct virtio_vsock_hdr header, uint16_t operation, const void *data,
                uint32_t size);

#endif
