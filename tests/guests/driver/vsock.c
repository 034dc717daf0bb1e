/* Keeps the vsock device's two queues fed. */
#include "vsock.h"

struct queue incoming, outgoing;

static struct packet buffers[LARGEST_QUEUE];
static uint16_t taken;
static const struct packet *lent;

void vsock_start(void)
{
    negotiate(VSOCK);
    place_queue(VSOCK, 0, empty_queue(&incoming, VSOCK, LARGEST_QUEUE));
    place_queue(VSOCK, 1, empty_queue(&outgoing, VSOCK, LARGEST_QUEUE));
    taken = 0;
    lent = NULL;
    set_driver_ok(VSOCK);
}

void vsock_give_buffers(void)
{
    for (uint16_t i = 0; i < LARGEST_QUEUE; i++) {
        describe(&incoming, i, &buffers[i], sizeof(buffers[i]), WRITE);
        offer(&incoming, i);
    }
    kick(&incoming);
}

const struct packet *vsock_poll(void)
{
    if (lent) {
        offer(&incoming, lent - buffers);
        kick(&incoming);
    }
    lent = NULL;
    if (taken == incoming.used.index)
        return NULL;
    barrier();
    struct vring_used_elem used = incoming.used.entries[taken++ % LARGEST_QUEUE];
    CHECK(used.id < LARGEST_QUEUE);
    lent = &buffers[used.id];
    CHECK(lent->header.len <= PACKET_ROOM && used.len == sizeof(lent->header) + lent->header.len);
    CHECK(lent->header.src_cid == HOST_CID && lent->header.dst_cid == GUEST_CID);
    return lent;
}

const struct packet *vsock_wait(void)
{
    const struct packet *packet;
    while (!(packet = vsock_poll()))
        wait_for_interrupt();
    return packet;
}

struct virtio_vsock_hdr vsock_header(uint32_t guest_port, uint32_t host_port)
{
    return (struct virtio_vsock_hdr){
        .src_cid = GUEST_CID,
        .dst_cid = HOST_CID,
        .src_port = guest_port,
        .dst_port = host_port,
        .type = VIRTIO_VSOCK_TYPE_STREAM,
        .buf_alloc = PLENTY,
    };
}

struct virtio_vsock_hdr vsock_reply_to(const struct packet *packet)
{
    return vsock_header(packet->header.dst_port, packet->header.src_port);
}

struct virtio_vsock_hdr vsock_accept(uint32_t window)
{
    const struct packet *packet;
    while ((packet = vsock_wait())->header.op != OP(REQUEST))
        continue;
    struct virtio_vsock_hdr header = vsock_reply_to(packet);
    header.buf_alloc = window;
    vsock_send(header, OP(RESPONSE), NULL, 0);
    return header;
}

volatile struct virtio_vsock_hdr *vsock_prepare(struct virtio_vsock_hdr header, uint16_t operation,
                                                const void *data, uint32_t size)
{
    static struct virtio_vsock_hdr shared;
    shared = header;
    shared.op = operation;
    shared.len = size;
    describe(&outgoing, 0, &shared, sizeof(shared), size ? NEXT : 0);
    describe(&outgoing, 1, data, size, 0);
    return &shared;
}

void vsock_submit(void)
{
    offer(&outgoing, 0);
    kick(&outgoing);
}

void vsock_send(struct virtio_vsock_hdr header, uint16_t operation, const void *data, uint32_t size)
{
    vsock_prepare(header, operation, data, size);
    vsock_submit();
}
