/* virtio-vsock, packet by packet: connections, credit, closing, and a guest that breaks the rules.
 */
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "unit.h"
#include "vsock_guest.h"

#define PORT      1234
#define BOTH_WAYS (VIRTIO_VSOCK_SHUTDOWN_RCV | VIRTIO_VSOCK_SHUTDOWN_SEND)

static int host = -1;
static struct virtio_vsock_hdr ours, theirs; /* what the guest sends next, and last received */
static size_t sent;
static uint8_t bytes[2 * VSOCK_WINDOW];

static void start(void)
{
    close(host);
    host = -1;
    vsock_renew();
    guest_boot();
    guest_refill();
}

static const uint8_t *expect(uint16_t operation)
{
    host_pump();
    const uint8_t *data = guest_receive(&theirs);
    assert_non_null(data);
    assert_int_equal(theirs.op, operation);
    return data;
}

static void expect_nothing(void)
{
    host_pump();
    assert_null(guest_receive(&theirs));
}

static void say(uint16_t operation, uint32_t flags)
{
    ours.op = operation;
    ours.flags = flags;
    ours.len = 0;
    guest_send(ours, 0, 0);
}

static void send_data(size_t size)
{
    ours.op = VIRTIO_VSOCK_OP_RW;
    for (; size > 0; size -= ours.len, sent += ours.len) {
        ours.len = size < LARGEST_DATA ? size : LARGEST_DATA;
        guest_send(ours, ours.len, sent);
    }
}

static void call_guest(uint32_t window)
{
    host = host_connect(PORT);
    expect(VIRTIO_VSOCK_OP_REQUEST);
    ours = guest_header(theirs.dst_port, theirs.src_port, 0);
    ours.buf_alloc = window;
    sent = 0;
}

static void start_open(uint32_t window)
{
    start();
    call_guest(window);
    say(VIRTIO_VSOCK_OP_RESPONSE, 0);
}

/* Reads the pattern up to end-of-file, and returns how much there was. */
static size_t host_reads_to_end(void)
{
    size_t total = 0;
    for (ssize_t size = 1; size > 0; total += size) {
        host_pump();
        size = read(host, bytes + total, sizeof(bytes) - total);
        assert_true(size >= 0);
    }
    assert_true(pattern_matches(bytes, total, 0));
    return total;
}

static bool host_is_open(void)
{
    return recv(host, bytes, 1, MSG_PEEK) != 0;
}

/* --- Connecting --- */

TEST(the_host_calls_and_early_bytes_wait_for_the_answer)
{
    start();
    call_guest(100);
    assert_true(theirs.dst_port == PORT && theirs.buf_alloc == VSOCK_WINDOW);
    assert_int_equal(write(host, "early", 5), 5);
    expect_nothing();
    say(VIRTIO_VSOCK_OP_RESPONSE, 0);
    assert_memory_equal(expect(VIRTIO_VSOCK_OP_RW), "early", 5);
    assert_true(virtio_take_interrupt(&vsock.device) && ram_changes_are_marked());
}

TEST(a_refused_call_closes_the_socket)
{
    start();
    call_guest(100);
    say(VIRTIO_VSOCK_OP_RST, 0);
    assert_false(host_is_open());
    expect_nothing();
}

TEST(a_listener_takes_one_call_and_only_on_its_port)
{
    start();
    host = host_accept(PORT);
    static const uint32_t calls[][3] = {{7, PORT + 1, VIRTIO_VSOCK_OP_RST},
                                        {8, PORT, VIRTIO_VSOCK_OP_RESPONSE},
                                        {9, PORT, VIRTIO_VSOCK_OP_RST}};
    for (size_t i = 0; i < COUNT(calls); i++) {
        guest_send(guest_header(calls[i][0], calls[i][1], VIRTIO_VSOCK_OP_REQUEST), 0, 0);
        expect(calls[i][2]);
        assert_true(theirs.dst_port == calls[i][0] && theirs.src_port == calls[i][1]);
    }
    assert_true(host_is_open());
}

TEST(a_listener_that_the_host_closed_takes_no_call)
{
    start();
    close(host_accept(PORT));
    host_pump();
    guest_send(guest_header(7, PORT, VIRTIO_VSOCK_OP_REQUEST), 0, 0);
    expect(VIRTIO_VSOCK_OP_RST);
}

TEST(a_call_made_before_the_driver_starts_survives_its_reset)
{
    vsock_renew();
    int early = host_connect(PORT);
    guest_boot();
    guest_refill();
    expect(VIRTIO_VSOCK_OP_REQUEST);
    close(early);
}

TEST(a_late_event_does_not_reach_the_next_stream_in_the_slot)
{
    start_open(100);
    uint64_t old_token = vsock.streams[0].token;
    uint32_t old_port = ours.dst_port;
    say(VIRTIO_VSOCK_OP_RST, 0);
    close(host);
    call_guest(100);
    assert_true(vsock.streams_used == 1 && ours.dst_port != old_port);
    say(VIRTIO_VSOCK_OP_RESPONSE, 0);
    vsock_socket_event(&vsock, old_token, EPOLLHUP);
    expect_nothing();
}

TEST(a_stream_beyond_the_limit_is_closed)
{
    struct rlimit limit;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &limit), 0);
    limit.rlim_cur = limit.rlim_max;
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &limit), 0);

    start();
    int hosts[VSOCK_MAX_STREAMS + 1];
    for (size_t i = 0; i < COUNT(hosts); i++)
        hosts[i] = host_accept(PORT);
    for (size_t i = 0; i < COUNT(hosts); i++) {
        assert_int_equal(read(hosts[i], bytes, 1), i < VSOCK_MAX_STREAMS ? -1 : 0);
        close(hosts[i]);
    }
}

/* --- Credit --- */

TEST(the_guest_gets_no_more_than_its_credit)
{
    start_open(4);
    assert_int_equal(write(host, "0123456789", 10), 10);
    assert_memory_equal(expect(VIRTIO_VSOCK_OP_RW), "0123", 4);
    expect_nothing();

    /* A window that has shrunk below what is in flight gives none. */
    ours.buf_alloc = 2;
    say(VIRTIO_VSOCK_OP_CREDIT_UPDATE, 0);
    expect_nothing();

    /* Nor does a claim to have consumed what was never sent. */
    ours.fwd_cnt = 5;
    say(VIRTIO_VSOCK_OP_CREDIT_UPDATE, 0);
    expect_nothing();

    ours.fwd_cnt = 3;
    say(VIRTIO_VSOCK_OP_CREDIT_UPDATE, 0);
    assert_memory_equal(expect(VIRTIO_VSOCK_OP_RW), "4", 1);
    assert_int_equal(theirs.len, 1);
}

TEST(credit_is_given_only_for_what_the_socket_took)
{
    start_open(UINT32_MAX);
    send_data(VSOCK_WINDOW);
    say(VIRTIO_VSOCK_OP_CREDIT_REQUEST, 0);
    expect(VIRTIO_VSOCK_OP_CREDIT_UPDATE);
    assert_int_equal(theirs.fwd_cnt, read(host, bytes, sizeof(bytes)));
    assert_in_range(theirs.fwd_cnt, 1, VSOCK_WINDOW / 4);
}

TEST(one_byte_over_the_window_resets_the_stream)
{
    start_open(UINT32_MAX);
    send_data(VSOCK_WINDOW);
    send_data(vsock.streams[0].forwarded);
    expect_nothing();
    send_data(1);
    expect(VIRTIO_VSOCK_OP_RST);
    assert_false(device_is_broken(&vsock.device));
}

TEST(a_packet_is_no_larger_than_linux_takes)
{
    start_open(UINT32_MAX);
    struct ring *ring = &vsock_rings[RECEIVE_RING];
    ring->offered = ring->collected;
    assert_int_equal(write(host, bytes, LARGEST_DATA + 1), LARGEST_DATA + 1);
    ring_offer(ring, &WRITABLE(HIGH_ADDRESS, REGION_SIZE), 1);
    host_pump();
    struct vring_used_elem used;
    assert_true(ring_collect(ring, &used));
    assert_int_equal(used.len, HEADER_SIZE + LARGEST_DATA);
}

TEST(a_busy_stream_does_not_starve_another)
{
    start_open(UINT32_MAX);
    int busy = host;
    call_guest(100);
    say(VIRTIO_VSOCK_OP_RESPONSE, 0);
    vsock_rings[RECEIVE_RING].offered = vsock_rings[RECEIVE_RING].collected;
    guest_post_buffer(BUFFER_SIZE, 0);
    assert_int_equal(write(busy, bytes, LARGEST_DATA), LARGEST_DATA);
    expect(VIRTIO_VSOCK_OP_RW);

    assert_int_equal(write(host, "x", 1), 1);
    guest_post_buffer(BUFFER_SIZE, 0);
    expect(VIRTIO_VSOCK_OP_RW);
    assert_int_equal(theirs.src_port, ours.dst_port);
    close(busy);
}

/* --- Closing --- */

TEST(the_hosts_half_close_follows_its_data_and_leaves_the_other_way_open)
{
    start_open(100);
    assert_true(write(host, "last", 4) == 4 && shutdown(host, SHUT_WR) == 0);
    expect(VIRTIO_VSOCK_OP_RW);
    expect(VIRTIO_VSOCK_OP_SHUTDOWN);
    assert_int_equal(theirs.flags, VIRTIO_VSOCK_SHUTDOWN_SEND);
    send_data(10);
    say(VIRTIO_VSOCK_OP_SHUTDOWN, VIRTIO_VSOCK_SHUTDOWN_SEND);
    expect(VIRTIO_VSOCK_OP_RST);
    assert_int_equal(host_reads_to_end(), 10);
}

TEST(the_guests_half_close_leaves_the_other_way_open)
{
    start_open(100);
    say(VIRTIO_VSOCK_OP_SHUTDOWN, VIRTIO_VSOCK_SHUTDOWN_SEND);
    assert_false(host_is_open());
    assert_int_equal(write(host, "reply", 5), 5);
    assert_memory_equal(expect(VIRTIO_VSOCK_OP_RW), "reply", 5);
}

TEST(a_half_closed_stream_lets_the_monitor_sleep)
{
    start_open(100);
    say(VIRTIO_VSOCK_OP_SHUTDOWN, VIRTIO_VSOCK_SHUTDOWN_SEND);
    assert_int_equal(write(host, bytes, 200), 200);
    expect(VIRTIO_VSOCK_OP_RW);
    assert_int_equal(epoll_wait(vsock.epoll, &(struct epoll_event){0}, 1, 0), 0);
}

TEST(a_guest_that_will_not_receive_fails_the_hosts_writes)
{
    start_open(100);
    say(VIRTIO_VSOCK_OP_SHUTDOWN, VIRTIO_VSOCK_SHUTDOWN_RCV);
    assert_true(write(host, "x", 1) < 0 && errno == EPIPE);
    expect_nothing();
}

TEST(a_backlog_is_delivered_however_the_guest_ends)
{
    static const uint32_t endings[][2] = {{VIRTIO_VSOCK_OP_SHUTDOWN, VIRTIO_VSOCK_SHUTDOWN_SEND},
                                          {VIRTIO_VSOCK_OP_SHUTDOWN, BOTH_WAYS},
                                          {VIRTIO_VSOCK_OP_RST, 0}};
    for (size_t i = 0; i < COUNT(endings); i++) {
        start_open(UINT32_MAX);
        send_data(VSOCK_WINDOW);
        say(endings[i][0], endings[i][1]);
        assert_int_equal(host_reads_to_end(), VSOCK_WINDOW);
    }
}

/* A host that writes before it reads would otherwise wait for ever, and so would the backlog. */
TEST(a_reset_fails_the_hosts_writes_while_the_backlog_drains)
{
    start_open(0);
    send_data(VSOCK_WINDOW);
    say(VIRTIO_VSOCK_OP_RST, 0);
    assert_true(write(host, "x", 1) < 0 && errno == EPIPE);
    assert_int_equal(host_reads_to_end(), VSOCK_WINDOW);
}

TEST(a_host_that_closes_still_has_its_last_words_delivered)
{
    start_open(0);
    send_data(1);
    expect(VIRTIO_VSOCK_OP_CREDIT_UPDATE);
    assert_true(write(host, "last", 4) == 4 && close(host) == 0);
    host = -1;
    expect(VIRTIO_VSOCK_OP_SHUTDOWN);
    assert_int_equal(theirs.flags, VIRTIO_VSOCK_SHUTDOWN_RCV);
    ours.buf_alloc = 100;
    say(VIRTIO_VSOCK_OP_CREDIT_UPDATE, 0);
    assert_memory_equal(expect(VIRTIO_VSOCK_OP_RW), "last", 4);
    expect(VIRTIO_VSOCK_OP_RST);
    assert_int_equal(vsock.streams[0].state, STREAM_FREE);
}

TEST(resetting_the_device_closes_its_streams)
{
    start_open(100);
    guest_boot();
    guest_refill();
    assert_false(host_is_open());
    send_data(1);
    expect(VIRTIO_VSOCK_OP_RST);
}

/* --- Breaking the rules --- */

TEST(a_packet_out_of_turn_resets_its_stream)
{
    static const uint16_t operations[] = {VIRTIO_VSOCK_OP_INVALID, VIRTIO_VSOCK_OP_REQUEST,
                                          VIRTIO_VSOCK_OP_RESPONSE, UINT16_MAX};
    for (size_t i = 0; i < COUNT(operations); i++) {
        start_open(100);
        say(operations[i], 0);
        expect(VIRTIO_VSOCK_OP_RST);
        assert_false(host_is_open());
    }
    start();
    call_guest(100);
    send_data(1);
    expect(VIRTIO_VSOCK_OP_RST);
    assert_int_equal(host_reads_to_end(), 0);

    start_open(100);
    say(VIRTIO_VSOCK_OP_SHUTDOWN, VIRTIO_VSOCK_SHUTDOWN_SEND);
    send_data(1);
    expect(VIRTIO_VSOCK_OP_RST);
}

TEST(a_reset_and_a_packet_for_another_cid_get_no_answer)
{
    start_open(100);
    guest_send(guest_header(1, 1, VIRTIO_VSOCK_OP_RST), 0, 0);
    ours.dst_cid += UINT64_C(1) << 32;
    say(VIRTIO_VSOCK_OP_INVALID, 0);
    expect_nothing();
    assert_true(host_is_open());
}

TEST(a_flood_of_calls_with_no_room_for_answers_is_bounded)
{
    vsock_renew();
    guest_boot();
    for (uint32_t port = 0; port < 20 * VSOCK_MAX_REFUSALS; port++)
        guest_send(guest_header(port, PORT, VIRTIO_VSOCK_OP_REQUEST), 0, 0);
    for (unsigned i = 0; i < VSOCK_MAX_REFUSALS; i++) {
        guest_refill();
        expect(VIRTIO_VSOCK_OP_RST);
    }
    guest_refill();
    expect_nothing();
    assert_int_equal(vsock.streams_used, 0);
}

TEST(a_false_length_breaks_the_device)
{
    static const uint32_t claimed_and_real[][2] = {
        {11, 10}, {UINT32_MAX, 10}, {LARGEST_DATA + 1, LARGEST_DATA + 1}};
    for (size_t i = 0; i < COUNT(claimed_and_real); i++) {
        start_open(100);
        ours.op = VIRTIO_VSOCK_OP_RW;
        ours.len = claimed_and_real[i][0];
        guest_send(ours, claimed_and_real[i][1], 0);
        assert_true(device_is_broken(&vsock.device));
        assert_int_equal(host_reads_to_end(), 0);
    }
}

TEST(a_buffer_with_no_room_for_data_breaks_the_device_in_mid_batch)
{
    start_open(UINT32_MAX);
    vsock_rings[RECEIVE_RING].offered = vsock_rings[RECEIVE_RING].collected;
    guest_post_buffer(BUFFER_SIZE, 0);
    guest_post_buffer(HEADER_SIZE, 0);
    assert_int_equal(write(host, "x", 1), 1);
    expect_nothing();
    assert_true(device_is_broken(&vsock.device));
    assert_int_equal(vsock.streams[0].state, STREAM_FREE);
}

TEST(buffers_of_many_small_pieces_do_not_overfill_a_batch)
{
    start_open(UINT32_MAX);
    struct ring *ring = &vsock_rings[RECEIVE_RING];
    ring->offered = ring->collected;
    struct vring_desc chain[VIRTQ_MAX_CHAIN];
    for (unsigned i = 0; i < VIRTQ_MAX_CHAIN; i++)
        chain[i] = WRITABLE(HIGH_ADDRESS + i * 64, HEADER_SIZE + 1);
    ring_offer(ring, chain, VSOCK_BATCH - 1);
    ring_offer(ring, chain, VIRTQ_MAX_CHAIN);
    assert_int_equal(write(host, bytes, 10000), 10000);
    host_pump();
    struct vring_used_elem used;
    assert_true(ring_collect(ring, &used) && ring_collect(ring, &used));
    assert_int_equal(used.len, VIRTQ_MAX_CHAIN * (HEADER_SIZE + 1));
}
