/* Guests that keep every rule: the control for all that do not. */
#include "disk.h"
#include "vsock.h"

SCENARIO(hello)
{
    print("hello\n");
}

SCENARIO(stop)
{
    print("stopping\n");
    triple_fault();
}

SCENARIO(read_and_write)
{
    disk_start(READ_ONLY_DISK, LARGEST_QUEUE);
    disk_expect_working();
    disk_start(DISK, LARGEST_QUEUE);
    disk_prepare(VIRTIO_BLK_T_OUT, 1);
    disk_submit();
    wait_for_interrupt();
    CHECK(MMIO(DISK, INTERRUPT_STATUS) == VIRTIO_MMIO_INT_VRING);
    CHECK(request.status == VIRTIO_BLK_S_OK && disk_written() == 1);
}

/* Sends back what any stream brings, and closes it when the host has no more to send. */
SCENARIO(echo)
{
    vsock_start();
    vsock_give_buffers();
    for (;;) {
        const struct packet *packet = vsock_wait();
        struct virtio_vsock_hdr reply = vsock_reply_to(packet);
        if (packet->header.op == OP(REQUEST))
            vsock_send(reply, OP(RESPONSE), NULL, 0);
        else if (packet->header.op == OP(RW))
            vsock_send(reply, OP(RW), packet->data, packet->header.len);
        else if (packet->header.op == OP(SHUTDOWN))
            vsock_send(reply, OP(RST), NULL, 0);
    }
}

SCENARIO(call_the_host)
{
    vsock_start();
    vsock_give_buffers();
    vsock_send(vsock_header(1024, 7), OP(REQUEST), NULL, 0);
    CHECK(vsock_wait()->header.op == OP(RESPONSE));
    vsock_send(vsock_header(1024, 7), OP(RW), "hello", 5);
}

/* Between disk reads and the console, so that a pause finds it in the middle of anything. */
static void keep_busy(unsigned number)
{
    if (number == 1)
        disk_start(READ_ONLY_DISK, LARGEST_QUEUE);
    for (uint64_t round = 0;; round++) {
        static volatile uint64_t rounds[64];
        CHECK(rounds[number]++ == round);
        if (number == 1)
            disk_expect_working();
        else if (number == 2)
            put_byte('.');
        else
            CHECK(MMIO(VSOCK, DEVICE_ID) == VIRTIO_ID_VSOCK);
    }
}

SCENARIO(echo_on_four_busy_processors)
{
    start_processors(3, keep_busy);
    echo();
}
