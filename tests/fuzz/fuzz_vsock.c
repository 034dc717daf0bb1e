/*
 * virtio-vsock between a guest that says anything and a host that does anything. Whatever bytes get
 * through must be the right ones in the right order, the monitor must be able to sleep, and no
 * socket may be lost or closed twice.
 */
#include <signal.h>
#include <sys/socket.h>

#include "../unit/vsock_guest.h"
#include "input.h"

/* Each has a port of its own on both sides, and both directions carry the pattern. */
static struct connection {
    int host;
    uint32_t guest_port, host_port;
    size_t host_wrote, host_read, guest_read;
} connections[3];

static uint32_t ports_used;
static uint8_t bytes[LARGEST_DATA];

static struct stream stream_of(const struct connection *connection)
{
    for (unsigned i = 0; i < vsock.streams_used; i++) {
        const struct stream *stream = &vsock.streams[i];
        if (stream->state != STREAM_FREE && stream->host_port == connection->host_port)
            return *stream;
    }
    return (struct stream){0};
}

static uint32_t take_size(void)
{
    static const uint32_t units[] = {1, LARGEST_DATA / 128, LARGEST_DATA / 128};
    uint32_t unit = TAKE_ONE_OF(units);
    return unit * (128 - take_below(129));
}

static void guest_says(struct connection *connection, uint16_t operation)
{
    struct virtio_vsock_hdr header =
        guest_header(connection->guest_port, connection->host_port, operation);
    uint32_t size = header.len = operation == VIRTIO_VSOCK_OP_RW ? take_size() : 0;
    header.flags = take_below(4);
    header.buf_alloc = take_usually(VSOCK_WINDOW >> take_below(20));
    header.fwd_cnt = take_usually(connection->guest_read);
    if (take_rarely())
        take_damage(&header, sizeof(header));
    const struct connection addressee = {.host_port = header.dst_port};
    guest_send(header, size, stream_of(&addressee).received);
}

static void guest_writes(struct connection *connection)
{
    for (unsigned left = 1 + take_below(5); left > 0; left--)
        guest_says(connection, VIRTIO_VSOCK_OP_RW);
}

static void guest_signals(struct connection *connection)
{
    guest_says(connection, take_below(VIRTIO_VSOCK_OP_CREDIT_REQUEST + 2));
}

static void guest_reads_and_posts(struct connection *unused)
{
    (void)unused;
    struct virtio_vsock_hdr header;
    for (const uint8_t *data; (data = guest_receive(&header));) {
        for (struct connection *each = connections; each < connections + COUNT(connections);
             each++) {
            if (each->host_port == header.src_port) {
                assert(pattern_matches(data, header.len, each->guest_read));
                each->guest_read += header.len;
                assert(each->guest_read <= each->host_wrote);
            }
        }
    }
    uint32_t size = take_usually(BUFFER_SIZE) % (BUFFER_SIZE + 1), split = take_below(size + 1);
    for (unsigned left = take_below(40); left > 0; left--)
        guest_post_buffer(size, split);
    driver_kick(&vsock.device);
}

static void host_opens(struct connection *connection)
{
    close(connection->host);
    ports_used++;
    *connection = (struct connection){.guest_port = ports_used, .host_port = ports_used};
    bool calling = take_below(2);
    connection->host = calling ? host_connect(ports_used) : host_accept(ports_used);
    for (unsigned i = 0; calling && i < vsock.streams_used; i++) {
        const struct stream *stream = &vsock.streams[i];
        bool new = stream->state == STREAM_CALLING || stream->state == STREAM_CONNECTING;
        if (new && stream->guest_port == ports_used)
            connection->host_port = stream->host_port;
    }
    if (!take_rarely())
        guest_says(connection, calling ? VIRTIO_VSOCK_OP_RESPONSE : VIRTIO_VSOCK_OP_REQUEST);
}

static void host_writes(struct connection *connection)
{
    size_t size = take_size();
    pattern_fill(bytes, size, connection->host_wrote);
    ssize_t written = write(connection->host, bytes, size);
    connection->host_wrote += written > 0 ? written : 0;
}

static void host_reads(struct connection *connection)
{
    ssize_t size = read(connection->host, bytes, take_size());
    assert(size <= 0 || pattern_matches(bytes, size, connection->host_read));
    connection->host_read += size > 0 ? size : 0;
}

static void host_shuts(struct connection *connection)
{
    shutdown(connection->host, take_below(SHUT_RDWR + 1));
}

/* After this the rings cannot be relied on, so the guest starts again. */
static void guest_runs_wild(void)
{
    for (unsigned left = take_below(8); left > 0; left--) {
        take_ring_mischief(&vsock_rings[take_below(2)]);
        driver_kick(&vsock.device);
        host_pump();
    }
    guest_boot();
    guest_refill();
    for (size_t i = 0; i < COUNT(connections); i++)
        host_opens(&connections[i]);
}

static void check_bounds(void)
{
    assert(vsock.refusal_count <= VSOCK_MAX_REFUSALS);
    for (unsigned i = 0; i < vsock.streams_used; i++)
        assert(vsock.streams[i].received - vsock.streams[i].forwarded <= VSOCK_WINDOW);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static void (*const moves[])(struct connection *) = {
        host_opens,  guest_writes, guest_signals, guest_reads_and_posts,
        host_writes, host_reads,   host_shuts,
    };
    signal(SIGPIPE, SIG_IGN);
    input_begin(data, size);
    int descriptors = open_descriptors();
    vsock_renew();
    guest_boot();
    guest_refill();
    ports_used = 0;
    for (size_t i = 0; i < COUNT(connections); i++)
        connections[i] = (struct connection){.host = -1};

    for (int count = 0; count < 48 && input_left(); count++) {
        struct connection *connection = &TAKE_ONE_OF(connections);
        if (take_rarely())
            guest_runs_wild();
        else
            (connection->host < 0 ? host_opens : TAKE_ONE_OF(moves))(connection);
        if (!take_rarely())
            host_pump();
        check_bounds();
    }

    for (size_t i = 0; i < COUNT(connections); i++)
        assert(connections[i].host < 0 || close(connections[i].host) == 0);
    vsock_discard();
    assert(open_descriptors() == descriptors && ram_changes_are_marked());
    return 0;
}
