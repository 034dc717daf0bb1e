/*
 * Guests that send one bad vsock packet. Each answers the host's call and sends "before"; nothing
 * that it sends after that may reach the host.
 */
#include "vsock.h"

#define MOST_DATA (64 * KIB)

static const char after[] = "after";

static struct virtio_vsock_hdr open_stream(void)
{
    vsock_start();
    vsock_give_buffers();
    struct virtio_vsock_hdr stream = vsock_accept(PLENTY);
    vsock_send(stream, OP(RW), "before", 6);
    return stream;
}

static void expect_stopped(void)
{
    uint16_t served = outgoing.used.index;
    vsock_submit();
    CHECK(needs_reset(VSOCK) && outgoing.used.index == served);
}

static void expect_reset_of(struct virtio_vsock_hdr stream)
{
    const struct packet *answer = vsock_poll();
    CHECK(answer && answer->header.op == OP(RST) && answer->header.src_port == stream.dst_port &&
          answer->header.dst_port == stream.src_port);
    CHECK(!vsock_poll() && !needs_reset(VSOCK));
}

static void expect_closed(struct virtio_vsock_hdr stream)
{
    expect_reset_of(stream);
    vsock_send(stream, OP(RW), after, sizeof(after));
    expect_reset_of(stream);
}

/* --- What stops the device --- */

SCENARIO(short_header)
{
    vsock_prepare(open_stream(), OP(CREDIT_UPDATE), NULL, 0);
    outgoing.descriptors[0].len--;
    expect_stopped();
}

SCENARIO(length_beyond_the_chain)
{
    vsock_prepare(open_stream(), OP(RW), after, sizeof(after))->len++;
    expect_stopped();
}

SCENARIO(length_that_wraps_with_the_header)
{
    vsock_prepare(open_stream(), OP(RW), after, sizeof(after))->len =
        -(uint32_t)sizeof(struct virtio_vsock_hdr);
    expect_stopped();
}

SCENARIO(more_data_than_a_packet_may_hold)
{
    vsock_prepare(open_stream(), OP(RW), pointer_to(SPARE_RAM), MOST_DATA + 1);
    expect_stopped();
}

SCENARIO(data_that_runs_off_the_end_of_ram)
{
    vsock_prepare(open_stream(), OP(RW), pointer_to(ram_end() - 1), 2);
    expect_stopped();
}

/* The first buffer brought the host's call, so the second is next. */
static void expect_buffer_refused(struct virtio_vsock_hdr stream)
{
    vsock_send(stream, OP(CREDIT_REQUEST), NULL, 0);
    CHECK(needs_reset(VSOCK) && incoming.used.index == 1);
    CHECK(is_filled(pointer_to(incoming.descriptors[1].addr), 0, sizeof(stream)));
}

SCENARIO(buffer_too_small_for_a_header)
{
    struct virtio_vsock_hdr stream = open_stream();
    incoming.descriptors[1].len = sizeof(stream) - 1;
    expect_buffer_refused(stream);
}

SCENARIO(buffer_that_may_not_be_written)
{
    struct virtio_vsock_hdr stream = open_stream();
    incoming.descriptors[1].flags = 0;
    expect_buffer_refused(stream);
}

/* --- What ends only the stream --- */

SCENARIO(unknown_operation)
{
    struct virtio_vsock_hdr stream = open_stream();
    vsock_send(stream, 0xffff, after, sizeof(after));
    expect_closed(stream);
}

SCENARIO(second_answer_to_one_call)
{
    struct virtio_vsock_hdr stream = open_stream();
    vsock_send(stream, OP(RESPONSE), NULL, 0);
    expect_closed(stream);
}

SCENARIO(data_after_a_shutdown)
{
    struct virtio_vsock_hdr stream = open_stream();
    stream.flags = VIRTIO_VSOCK_SHUTDOWN_SEND;
    vsock_send(stream, OP(SHUTDOWN), NULL, 0);
    stream.flags = 0;
    vsock_send(stream, OP(SHUTDOWN), NULL, 0);
    vsock_send(stream, OP(RW), after, sizeof(after));
    expect_closed(stream);
}

SCENARIO(data_after_a_reset_of_the_device)
{
    struct virtio_vsock_hdr stream = open_stream();
    vsock_start();
    vsock_give_buffers();
    vsock_send(stream, OP(RW), after, sizeof(after));
    expect_reset_of(stream);
}

/* --- What is passed over. These end the stream themselves. --- */

SCENARIO(forged_addresses)
{
    struct virtio_vsock_hdr stream = open_stream();
    static const uint64_t pairs[][2] = {
        {HOST_CID, HOST_CID},
        {GUEST_CID, GUEST_CID},
        {GUEST_CID + (UINT64_C(1) << 32), HOST_CID},
        {GUEST_CID, HOST_CID + (UINT64_C(1) << 32)},
    };
    for (size_t i = 0; i < LENGTH(pairs); i++) {
        struct virtio_vsock_hdr forged = stream;
        forged.src_cid = pairs[i][0];
        forged.dst_cid = pairs[i][1];
        vsock_send(forged, OP(RW), after, sizeof(after));
        CHECK(!vsock_poll() && !needs_reset(VSOCK));
    }
    vsock_send(stream, OP(RST), NULL, 0);
}

SCENARIO(wrong_port_or_type)
{
    struct virtio_vsock_hdr stream = open_stream();
    struct virtio_vsock_hdr wrong[] = {stream, stream, stream};
    wrong[0].src_port++;
    wrong[1].dst_port++;
    wrong[2].type = VIRTIO_VSOCK_TYPE_SEQPACKET;
    for (size_t i = 0; i < LENGTH(wrong); i++) {
        vsock_send(wrong[i], OP(RW), after, sizeof(after));
        expect_reset_of(wrong[i]);
        vsock_send(wrong[i], OP(RST), NULL, 0);
        CHECK(!vsock_poll());
    }
    vsock_send(stream, OP(RST), NULL, 0);
}
