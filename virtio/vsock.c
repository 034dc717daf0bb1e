/* Moves vsock packets between the guest's queues and the streams that they belong to. */
#include "vsock.h"

#include <string.h>
#include <unistd.h>

/* The third queue is for events, and we have none to send. */
enum {
    TO_GUEST,
    FROM_GUEST,
    QUEUE_COUNT = 3
};

#define HOST_CID        2u
#define GUEST_CID       3u /* the same in every guest: no two share a device */
#define HEADER_SIZE     sizeof(struct virtio_vsock_hdr)
#define MAX_DATA        (64u << 10)
#define FIRST_CALL_PORT 0x40000000u

/* --- From the guest --- */

static struct stream *find_stream(struct vsock *vsock, const struct virtio_vsock_hdr *header)
{
    struct stream *listener = NULL;
    for (unsigned i = 0; i < vsock->streams_used; i++) {
        struct stream *stream = &vsock->streams[i];
        if (stream->host_port != header->dst_port || stream->state == STREAM_FREE ||
            stream->state == STREAM_DRAINING)
            continue;
        if (stream->state == STREAM_LISTENING)
            listener = stream;
        else if (stream->guest_port == header->src_port)
            return stream;
    }
    return header->op == VIRTIO_VSOCK_OP_REQUEST ? listener : NULL;
}

/* A RST is never answered, or two confused ends would talk for ever. */
static void refuse(struct vsock *vsock, const struct virtio_vsock_hdr *header)
{
    if (header->op == VIRTIO_VSOCK_OP_RST || vsock->refusal_count == VSOCK_MAX_REFUSALS)
        return;
    vsock->refusals[vsock->refusal_count].host_port = header->dst_port;
    vsock->refusals[vsock->refusal_count].guest_port = header->src_port;
    vsock->refusal_count++;
}

static bool receive_packet(struct vsock *vsock, const struct buffers *packet)
{
    struct virtio_vsock_hdr header;
    if (!buffers_read(packet, 0, &header, HEADER_SIZE) || header.len > MAX_DATA ||
        header.len > packet->size - HEADER_SIZE)
        return false;

    /* Any program in the guest can address another CID. There is nobody there to answer. */
    if (header.src_cid != GUEST_CID || header.dst_cid != HOST_CID)
        return true;

    struct stream *stream = find_stream(vsock, &header);
    if (stream && header.type == VIRTIO_VSOCK_TYPE_STREAM)
        stream_receive(stream, &header, packet, HEADER_SIZE);
    else
        refuse(vsock, &header);
    return true;
}

/* Never waits for the other queue or for a socket: the guest has credit for all that it sends. */
static void receive_all(struct vsock *vsock)
{
    struct virtio_device *device = &vsock->device;
    struct virtq_chain *chain = &vsock->batch[0];
    for (unsigned i = 0; i < VIRTQ_MAX_SIZE && virtio_pop(device, FROM_GUEST, chain); i++) {
        if (receive_packet(vsock, &chain->readable))
            virtq_push(&device->queues[FROM_GUEST], chain, 0);
        else
            virtio_break(device);
    }
}

/* --- To the guest. Each function returns how many packets it sent. --- */

static bool pop_buffer(struct vsock *vsock, struct virtq_chain *chain)
{
    if (!virtio_pop(&vsock->device, TO_GUEST, chain))
        return false;
    if (chain->writable.size > HEADER_SIZE)
        return true;
    virtio_break(&vsock->device);
    return false;
}

static void push_packet(struct vsock *vsock, const struct virtq_chain *chain,
                        struct virtio_vsock_hdr *header)
{
    header->src_cid = HOST_CID;
    header->dst_cid = GUEST_CID;
    header->type = VIRTIO_VSOCK_TYPE_STREAM;
    buffers_write(&chain->writable, 0, header, HEADER_SIZE);
    virtq_push(&vsock->device.queues[TO_GUEST], chain, HEADER_SIZE + header->len);
}

static unsigned send_refusals(struct vsock *vsock)
{
    unsigned count = 0;
    for (; vsock->refusal_count > 0 && pop_buffer(vsock, &vsock->batch[0]); count++) {
        vsock->refusal_count--;
        struct virtio_vsock_hdr header = {
            .src_port = vsock->refusals[vsock->refusal_count].host_port,
            .dst_port = vsock->refusals[vsock->refusal_count].guest_port,
            .op = VIRTIO_VSOCK_OP_RST,
        };
        push_packet(vsock, &vsock->batch[0], &header);
    }
    return count;
}

static unsigned send_owed(struct vsock *vsock, struct stream *stream)
{
    uint16_t operation = stream_owed(stream);
    if (!operation || !pop_buffer(vsock, &vsock->batch[0]))
        return 0;
    struct virtio_vsock_hdr header;
    stream_stamp(stream, operation, 0, &header);
    push_packet(vsock, &vsock->batch[0], &header);
    return 1;
}

static size_t data_room(const struct virtq_chain *chain, size_t limit)
{
    size_t room = chain->writable.size - HEADER_SIZE;
    room = room < MAX_DATA ? room : MAX_DATA;
    return room < limit ? room : limit;
}

/* Linux posts buffers of a page each, so one read fills a batch of them. The rest go back. */
static unsigned send_data(struct vsock *vsock, struct stream *stream)
{
    size_t credit = stream_sendable(stream);
    if (credit == 0)
        return 0;

    struct iovec pieces[VSOCK_BATCH + BUFFERS_MAX];
    int piece_count = 0;
    unsigned popped = 0;
    size_t capacity = 0;
    /* Each buffer adds at least one piece, so the first test bounds `popped` as well. */
    while (piece_count < VSOCK_BATCH && capacity < credit &&
           pop_buffer(vsock, &vsock->batch[popped])) {
        const struct virtq_chain *chain = &vsock->batch[popped++];
        size_t room = data_room(chain, credit - capacity);
        piece_count += buffers_slice(&chain->writable, HEADER_SIZE, room, pieces + piece_count);
        capacity += room;
    }
    /* A bad buffer breaks the device, and that frees every stream. */
    if (popped == 0 || stream->state != STREAM_OPEN)
        return 0;

    unsigned count = 0;
    for (size_t left = stream_read(stream, pieces, piece_count, capacity); left > 0; count++) {
        size_t size = data_room(&vsock->batch[count], left);
        struct virtio_vsock_hdr header;
        stream_stamp(stream, VIRTIO_VSOCK_OP_RW, size, &header);
        push_packet(vsock, &vsock->batch[count], &header);
        left -= size;
    }
    virtq_unpop(&vsock->device.queues[TO_GUEST], popped - count);
    return count;
}

/*
 * Streams take turns until a whole round sends nothing. A ringful is the most that can be due:
 * buffers beyond that were added since we began, and come with a kick of their own.
 */
static void send_all(struct vsock *vsock)
{
    unsigned total = send_refusals(vsock);
    unsigned turn = vsock->next_turn;
    for (unsigned idle = 0; idle < vsock->streams_used && total < VIRTQ_MAX_SIZE; turn++) {
        struct stream *stream = &vsock->streams[turn % vsock->streams_used];
        unsigned count = send_data(vsock, stream);
        count += send_owed(vsock, stream);
        total += count;
        idle = count ? 0 : idle + 1;
        if (count)
            vsock->next_turn = (turn + 1) % vsock->streams_used;
    }
}

/* --- The device --- */

static void notify(struct virtio_device *device)
{
    receive_all((struct vsock *)device);
    send_all((struct vsock *)device);
}

/* A driver resets the device as it starts, so streams that it has yet to hear of are kept. */
static void stop(struct virtio_device *device)
{
    struct vsock *vsock = (struct vsock *)device;
    vsock->refusal_count = 0;
    for (unsigned i = 0; i < vsock->streams_used; i++) {
        struct stream *stream = &vsock->streams[i];
        if (stream->state != STREAM_LISTENING && stream->state != STREAM_CALLING)
            stream_free(stream);
    }
}

void vsock_init(struct vsock *vsock, const struct guest_memory *memory, int epoll)
{
    static const struct virtio_kind kind = {VIRTIO_ID_VSOCK, QUEUE_COUNT, notify, stop};
    vsock->device = (struct virtio_device){.kind = &kind, .memory = memory};
    vsock->epoll = epoll;
    struct virtio_vsock_config config = {.guest_cid = GUEST_CID};
    memcpy(vsock->device.config, &config, sizeof(config));
}

static void add_stream(struct vsock *vsock, struct stream stream)
{
    unsigned index = 0;
    while (index < vsock->streams_used && vsock->streams[index].state != STREAM_FREE)
        index++;
    if (index == VSOCK_MAX_STREAMS) {
        close(stream.socket);
        return;
    }
    if (index == vsock->streams_used)
        vsock->streams_used++;

    /* The token holds the index and counts its uses, so that a late event finds no stream. */
    uint64_t previous = vsock->streams[index].token;
    stream.token = (previous ? previous : index) + VSOCK_MAX_STREAMS;
    stream.epoll = vsock->epoll;
    stream.backlog = vsock->backlogs[index];
    vsock->streams[index] = stream;
    if (stream_open(&vsock->streams[index]))
        send_all(vsock);
}

void vsock_connect(struct vsock *vsock, uint32_t port, int socket)
{
    add_stream(vsock, (struct stream){
                          .state = STREAM_CALLING,
                          .socket = socket,
                          .host_port = FIRST_CALL_PORT + vsock->calls++ % FIRST_CALL_PORT,
                          .guest_port = port,
                      });
}

void vsock_accept(struct vsock *vsock, uint32_t port, int socket)
{
    add_stream(vsock,
               (struct stream){.state = STREAM_LISTENING, .socket = socket, .host_port = port});
}

void vsock_socket_event(struct vsock *vsock, uint64_t token, uint32_t events)
{
    struct stream *stream = &vsock->streams[token % VSOCK_MAX_STREAMS];
    if (stream->token != token)
        return;
    stream_socket_event(stream, events);
    send_all(vsock);
}
