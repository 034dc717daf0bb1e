/* Plays Linux's vsock driver on one side of the device, and the monitor's loop on the other. */
#include "vsock_guest.h"

#include <assert.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "fixtures.h"

#define HOST_CID  2
#define GUEST_CID 3

struct vsock vsock;
struct ring vsock_rings[VIRTIO_MAX_QUEUES];

static struct {
    uint16_t head;
    uint32_t size;
} posted[GUEST_BUFFERS];

void vsock_discard(void)
{
    for (unsigned i = 0; i < vsock.streams_used; i++)
        stream_free(&vsock.streams[i]);
    if (vsock.device.kind)
        close(vsock.epoll);
    memset(&vsock, 0, offsetof(struct vsock, backlogs));
}

void vsock_renew(void)
{
    vsock_discard();
    ram_reset();
    vsock_init(&vsock, &ram, epoll_create1(EPOLL_CLOEXEC));
}

void guest_boot(void)
{
    driver_start(&vsock.device, vsock_rings, VIRTQ_MAX_SIZE);
}

static uint64_t buffer_address(unsigned slot)
{
    return HIGH_ADDRESS + slot * BUFFER_SIZE;
}

bool guest_post_buffer(uint32_t size, uint32_t split)
{
    assert(split <= size && size <= BUFFER_SIZE);
    struct ring *ring = &vsock_rings[RECEIVE_RING];
    if ((uint16_t)(ring->offered - ring->collected) == GUEST_BUFFERS)
        return false;
    unsigned slot = ring->offered % GUEST_BUFFERS;
    uint64_t address = buffer_address(slot);
    struct vring_desc chain[] = {WRITABLE(address, split),
                                 WRITABLE(address + split % BUFFER_SIZE, size - split)};
    posted[slot].head = ring_offer(ring, chain, COUNT(chain));
    posted[slot].size = size;
    return true;
}

void guest_refill(void)
{
    while (guest_post_buffer(BUFFER_SIZE, HEADER_SIZE))
        continue;
    driver_kick(&vsock.device);
}

struct virtio_vsock_hdr guest_header(uint32_t guest_port, uint32_t host_port, uint16_t operation)
{
    return (struct virtio_vsock_hdr){
        .src_cid = GUEST_CID,
        .dst_cid = HOST_CID,
        .src_port = guest_port,
        .dst_port = host_port,
        .type = VIRTIO_VSOCK_TYPE_STREAM,
        .op = operation,
    };
}

void guest_send(struct virtio_vsock_hdr header, uint32_t size, size_t offset)
{
    static uint8_t data[2 * LARGEST_DATA];
    assert(size <= sizeof(data));
    pattern_fill(data, size, offset);
    ram_put(DATA_ADDRESS, &header, HEADER_SIZE);
    ram_put(DATA_ADDRESS + HEADER_SIZE, data, size);

    /* Framing means nothing (virtio 1.2, section 2.7.4), so the cut moves from packet to packet. */
    struct ring *ring = &vsock_rings[TRANSMIT_RING];
    uint32_t whole = HEADER_SIZE + size, cut = ring->offered * 37u % whole;
    struct vring_desc chain[] = {READABLE(DATA_ADDRESS, cut),
                                 READABLE(DATA_ADDRESS + cut, whole - cut)};
    uint16_t head = ring_offer(ring, chain, COUNT(chain));
    driver_kick(&vsock.device);

    /* The device never keeps a packet waiting, whatever else is full. */
    struct vring_used_elem used;
    if (ring_collect(ring, &used))
        assert(used.id == head && used.len == 0);
    else
        assert(device_is_broken(&vsock.device));
}

const uint8_t *guest_receive(struct virtio_vsock_hdr *header)
{
    struct ring *ring = &vsock_rings[RECEIVE_RING];
    unsigned slot = ring->collected % GUEST_BUFFERS;
    struct vring_used_elem used;
    if (!ring_collect(ring, &used))
        return NULL;
    const uint8_t *packet = ram_at(buffer_address(slot));
    memcpy(header, packet, HEADER_SIZE);
    assert(used.id == posted[slot].head && used.len <= posted[slot].size);
    assert(used.len == HEADER_SIZE + header->len);
    assert(header->src_cid == HOST_CID && header->dst_cid == GUEST_CID);
    assert(header->type == VIRTIO_VSOCK_TYPE_STREAM);
    assert((header->len > 0) == (header->op == VIRTIO_VSOCK_OP_RW));
    return packet + HEADER_SIZE;
}

static int join(void (*give)(struct vsock *, uint32_t, int), uint32_t port)
{
    int sockets[2], room = 16 << 10;
    assert(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, sockets) == 0);
    assert(setsockopt(sockets[1], SOL_SOCKET, SO_SNDBUF, &room, sizeof(room)) == 0);
    give(&vsock, port, sockets[1]);
    return sockets[0];
}

int host_connect(uint32_t guest_port)
{
    return join(vsock_connect, guest_port);
}

int host_accept(uint32_t host_port)
{
    return join(vsock_accept, host_port);
}

void host_pump(void)
{
    struct epoll_event event;
    for (unsigned count = 0; epoll_wait(vsock.epoll, &event, 1, 0) == 1; count++) {
        assert(count < 4 * VSOCK_MAX_STREAMS); /* or the monitor would spin */
        vsock_socket_event(&vsock, event.data.u64, event.events);
    }
}
