/* Guests that lie about credit, or try to make the monitor hold more and more. */
#include "vsock.h"

#define MOST_DATA     (64 * KIB)
#define MOST_REFUSALS 256
#define MOST_STREAMS  512
#define OPEN_PORT     7

static void start(void)
{
    vsock_start();
    vsock_give_buffers();
}

/* --- Credit. The host sends without end. --- */

/* Whatever credit allows is sent during a kick, so a moment's quiet after one is for good. */
static uint32_t receive_with(struct virtio_vsock_hdr stream, uint32_t window, uint32_t consumed,
                             uint32_t due)
{
    uint32_t received = 0;
    stream.buf_alloc = window;
    stream.fwd_cnt = consumed;
    vsock_send(stream, OP(CREDIT_UPDATE), NULL, 0);
    for (const struct packet *packet; (packet = received < due ? vsock_wait() : vsock_poll());)
        received += packet->header.len;
    return received;
}

SCENARIO(false_credit)
{
    start();
    struct virtio_vsock_hdr stream = vsock_accept(0);
    CHECK(receive_with(stream, 100, 0, 100) == 100);
    CHECK(receive_with(stream, 10, 0, 0) == 0);         /* a window below what is in flight */
    CHECK(receive_with(stream, 100, 101, 0) == 0);      /* more consumed than was sent */
    CHECK(receive_with(stream, 100, 1u << 31, 0) == 0); /* much more */
    CHECK(receive_with(stream, 151, -1, 50) == 50);     /* a count that has gone backwards */
    CHECK(receive_with(stream, 5000, 150, 5000) == 5000);
}

SCENARIO(endless_credit_and_no_buffers)
{
    start();
    vsock_accept(UINT32_MAX);
    while (incoming.used.index != incoming.available.index)
        wait_for_interrupt();
}

/* --- The host reads nothing. --- */

static void overrun_window(struct virtio_vsock_hdr stream)
{
    for (unsigned sent = 0;; sent++) {
        CHECK(sent < 64 * MIB / MOST_DATA);
        vsock_send(stream, OP(RW), pointer_to(SPARE_RAM), MOST_DATA);
        for (const struct packet *packet; (packet = vsock_poll());) {
            if (packet->header.op == OP(RST))
                return;
        }
    }
}

SCENARIO(overrun_the_window)
{
    start();
    overrun_window(vsock_accept(PLENTY));
    CHECK(!needs_reset(VSOCK));
}

/* Each stream is filled to the edge of its credit, and then abandoned with that unsent. */
SCENARIO(fill_every_stream)
{
    start();
    for (unsigned filled = 1;; filled++) {
        struct virtio_vsock_hdr stream = vsock_accept(PLENTY);
        for (uint32_t sent = 0;;) {
            vsock_send(stream, OP(CREDIT_REQUEST), NULL, 0);
            const struct packet *answer = vsock_wait();
            CHECK(answer->header.op == OP(CREDIT_UPDATE));
            uint32_t credit = answer->header.buf_alloc - (sent - answer->header.fwd_cnt);
            if (credit == 0)
                break;
            credit = credit < MOST_DATA ? credit : MOST_DATA;
            vsock_send(stream, OP(RW), pointer_to(SPARE_RAM), credit);
            sent += credit;
            while (vsock_poll())
                continue;
        }
        vsock_send(stream, OP(RST), NULL, 0);
        print_number(filled);
        print(" filled\n");
    }
}

/* --- Connections --- */

static void call_many_times(uint32_t port)
{
    for (uint32_t round = 0; round < 200; round++) {
        vsock_prepare(vsock_header(round, port), OP(REQUEST), NULL, 0);
        outgoing.available.index += LARGEST_QUEUE;
        kick(&outgoing);
        CHECK(outgoing.used.index == outgoing.available.index);
    }
}

/* It takes no answers until it has made 51,200 calls, and then gets only so many. */
SCENARIO(call_a_closed_port_without_end)
{
    vsock_start();
    call_many_times(OPEN_PORT + 1);
    vsock_give_buffers();
    unsigned refusals = 0;
    for (const struct packet *packet; (packet = vsock_poll()); refusals++)
        CHECK(packet->header.op == OP(RST));
    CHECK(refusals == MOST_REFUSALS);
}

SCENARIO(call_an_open_port_without_end)
{
    start();
    for (uint32_t port = 0; port < 500; port++) {
        vsock_send(vsock_header(port, OPEN_PORT), OP(REQUEST), NULL, 0);
        CHECK(vsock_wait()->header.op == (port == 0 ? OP(RESPONSE) : OP(RST)));
    }
    vsock_send(vsock_header(0, OPEN_PORT), OP(RW), "first", 5);
}

/* Breaking the device comes last, since it would free whatever the other ways had leaked. */
SCENARIO(spoil_every_stream)
{
    start();
    for (unsigned turn = 0;; turn++) {
        struct virtio_vsock_hdr stream = vsock_accept(PLENTY);
        vsock_send(stream, OP(RW), "x", 1);
        if (turn > 4 * MOST_STREAMS + 40) {
            vsock_prepare(stream, OP(RW), NULL, 0)->len = 1;
            vsock_submit();
            CHECK(needs_reset(VSOCK));
            start();
        } else {
            static const uint16_t endings[] = {OP(INVALID), OP(REQUEST), OP(RST), OP(SHUTDOWN)};
            stream.flags = -1;
            vsock_send(stream, endings[turn % LENGTH(endings)], NULL, 0);
        }
    }
}

/* --- The console --- */

SCENARIO(print_without_end)
{
    for (uint64_t line = 0;; line++) {
        print_number(line);
        print(" ------------------------------------------------------------\n");
    }
}
