/*
 * Streams in both directions at once, with every step taken in a random order. Each byte must
 * arrive once and in order, each end must follow the last byte, and nothing may stall.
 *
 * The guest behaves as Linux does: it never asks for credit, and keeps within both windows.
 */
#include <sys/socket.h>

#include "unit.h"
#include "vsock_guest.h"

#define STREAMS 3

struct flow {
    size_t size, sent, received;
    bool shut, ended;
};

static struct connection {
    int host;
    uint32_t host_port; /* 0 until the guest has been called */
    uint32_t origin;    /* where all four counters start */
    uint32_t window, consumed, host_consumed;
    struct flow up, down; /* to the host, and to the guest */
    bool reset;
} connections[STREAMS];

static uint8_t bytes[LARGEST_DATA];

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* As often a few bytes as many thousands. */
static size_t random_size(size_t limit)
{
    return smaller(limit, 1 + random_below(random_below(4) ? LARGEST_DATA : 64));
}

static void tell(struct connection *connection, uint16_t operation, uint32_t size)
{
    struct virtio_vsock_hdr header =
        guest_header(connection - connections, connection->host_port, operation);
    connection->consumed = connection->down.received;
    header.len = size;
    header.flags = operation == VIRTIO_VSOCK_OP_SHUTDOWN ? VIRTIO_VSOCK_SHUTDOWN_SEND : 0;
    header.buf_alloc = connection->window;
    header.fwd_cnt = connection->origin + connection->consumed;
    guest_send(header, size, connection->up.sent);
}

static void guest_writes(struct connection *connection)
{
    struct flow *up = &connection->up;
    if (!connection->host_port || up->shut)
        return;
    size_t credit =
        smaller(VSOCK_WINDOW, connection->window) - (up->sent - connection->host_consumed);
    size_t size = random_size(smaller(credit, up->size - up->sent));
    up->shut = up->sent == up->size;
    if (size > 0 || up->shut)
        tell(connection, up->shut ? VIRTIO_VSOCK_OP_SHUTDOWN : VIRTIO_VSOCK_OP_RW, size);
    up->sent += size;
}

static void guest_gives_credit(struct connection *connection)
{
    if (!connection->down.ended && connection->consumed != connection->down.received)
        tell(connection, VIRTIO_VSOCK_OP_CREDIT_UPDATE, 0);
}

static void guest_takes(const struct virtio_vsock_hdr *header, const uint8_t *data)
{
    assert_in_range(header->dst_port, 0, STREAMS - 1);
    struct connection *connection = &connections[header->dst_port];
    struct flow *down = &connection->down;
    if (header->op == VIRTIO_VSOCK_OP_REQUEST) {
        connection->host_port = header->src_port;
        tell(connection, VIRTIO_VSOCK_OP_RESPONSE, 0);
    } else if (header->op == VIRTIO_VSOCK_OP_RST) {
        assert_true(connection->up.shut);
        connection->reset = down->ended = true;
    } else {
        assert_true(pattern_matches(data, header->len, down->received + 1));
        assert_false(down->ended && header->len > 0);
        down->received += header->len;
        assert_true(down->received - connection->consumed <= connection->window);
        down->ended |= header->flags & VIRTIO_VSOCK_SHUTDOWN_SEND;
        connection->host_consumed = header->fwd_cnt - connection->origin;
        assert_true(connection->host_consumed <= connection->up.sent);
    }
    assert_true(!down->ended || down->received == down->size);
}

static void guest_reads(struct connection *unused)
{
    (void)unused;
    struct virtio_vsock_hdr header;
    const uint8_t *data;
    for (unsigned left = random_below(40); left > 0 && (data = guest_receive(&header)); left--)
        guest_takes(&header, data);
}

static void guest_posts(struct connection *unused)
{
    (void)unused;
    bool any = false;
    for (unsigned left = random_below(40); left > 0; left--) {
        uint32_t size = HEADER_SIZE + random_size(BUFFER_SIZE - HEADER_SIZE);
        any |= guest_post_buffer(size, random_below(size + 1));
    }
    if (any)
        driver_kick(&vsock.device);
}

static void host_writes(struct connection *connection)
{
    struct flow *down = &connection->down;
    if (down->sent < down->size) {
        size_t size = random_size(down->size - down->sent);
        pattern_fill(bytes, size, down->sent + 1);
        ssize_t written = write(connection->host, bytes, size);
        assert_true(written > 0 || errno == EAGAIN);
        down->sent += written > 0 ? written : 0;
    } else if (!down->shut) {
        down->shut = shutdown(connection->host, SHUT_WR) == 0;
    }
}

static void host_reads(struct connection *connection)
{
    struct flow *up = &connection->up;
    ssize_t size = read(connection->host, bytes, random_size(sizeof(bytes)));
    if (size < 0) {
        assert_int_equal(errno, EAGAIN);
        return;
    }
    assert_true(pattern_matches(bytes, size, up->received));
    up->received += size;
    up->ended = size == 0;
    assert_true(!up->ended || up->received == up->size);
}

static void monitor_wakes(struct connection *unused)
{
    (void)unused;
    host_pump();
}

/* The counters start just short of 2^32, as they would be after 4 GiB. */
static void open_connection(unsigned index)
{
    static const uint32_t windows[] = {4096, 100000, VSOCK_WINDOW, 16u << 20};
    struct connection *connection = &connections[index];
    *connection = (struct connection){.host = host_connect(index)};
    connection->window = windows[random_below(COUNT(windows))];
    uint32_t largest = 4 * smaller(connection->window, VSOCK_WINDOW);
    connection->up.size = random_below(8) ? random_below(largest) : 0;
    connection->down.size = random_below(8) ? random_below(largest) : 0;
    connection->origin = -random_below(largest / 2);

    struct stream *stream = &vsock.streams[index];
    stream->sent = stream->received = connection->origin;
    stream->forwarded = stream->forwarded_told = connection->origin;
}

static bool all_finished(void)
{
    for (unsigned i = 0; i < STREAMS; i++) {
        if (!connections[i].reset || !connections[i].up.ended)
            return false;
    }
    return true;
}

TEST(every_byte_arrives_once_and_in_order)
{
    static void (*const steps[])(struct connection *) = {
        guest_writes, guest_gives_credit, guest_reads,   guest_posts,
        host_writes,  host_reads,         monitor_wakes,
    };
    for (int round = 0; round < 150; round++) {
        vsock_discard();
        int descriptors = open_descriptors();
        vsock_renew();
        guest_boot();
        for (unsigned i = 0; i < STREAMS; i++)
            open_connection(i);

        /* In each round, one party is much slower than the others. */
        size_t slow = round % COUNT(steps);
        for (unsigned count = 0; !all_finished(); count++) {
            assert_true(count < 1000000);
            size_t step = random_below(COUNT(steps));
            if (step != slow || random_below(10) == 0)
                steps[step](&connections[random_below(STREAMS)]);
        }
        for (unsigned i = 0; i < STREAMS; i++)
            close(connections[i].host);
        assert_int_equal(open_descriptors(), descriptors + 1 /* epoll */);
        assert_true(ram_changes_are_marked());
    }
}
