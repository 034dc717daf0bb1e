/*
 * Stands in for the kernel and init, and says to the library whatever a script tells it to. The
 * script comes as the initramfs; tests/e2e/lies.py writes it.
 */
#include "vsock.h"

#define READY_PORT 1
#define MOST_DATA  (64 * KIB)

enum action {
    FINISH,
    CALL,     /* the host's port for news of a boot */
    ANSWER,   /* the host's next call, with `number` as the window */
    SEND,     /* the bytes, `number` times or until the host hangs up */
    RECEIVE,  /* until the stream has brought `number` bytes */
    SHUTDOWN, /* with `number` as the flags */
    HANG_UP,
    PRINT,
    CRASH,
};

struct step {
    uint32_t action;
    uint32_t number;
    uint32_t pause_ms; /* after the step, or after each sending */
    uint32_t size;
    uint8_t bytes[]; /* padded to a multiple of four */
};

static struct {
    struct virtio_vsock_hdr header;
    uint32_t sent, allowed, received;
    bool closed;
} stream;

/* A call that came while the last stream was still in use. */
static struct virtio_vsock_hdr caller;

static void take_packet(void)
{
    const struct packet *packet = vsock_wait();
    if (packet->header.op == OP(REQUEST)) {
        caller = vsock_reply_to(packet);
    } else if (packet->header.src_port == stream.header.dst_port) {
        stream.allowed = packet->header.fwd_cnt + packet->header.buf_alloc;
        stream.received += packet->header.len;
        stream.closed |=
            packet->header.op == OP(RST) || (packet->header.flags & VIRTIO_VSOCK_SHUTDOWN_RCV);
    }
}

static void open_stream(struct virtio_vsock_hdr header, uint16_t operation)
{
    memset(&stream, 0, sizeof(stream));
    stream.header = header;
    vsock_send(header, operation, NULL, 0);
}

static void answer(uint32_t window)
{
    while (!caller.dst_cid)
        take_packet();
    caller.buf_alloc = window;
    open_stream(caller, OP(RESPONSE));
    caller.dst_cid = 0;
}

/* It keeps to its credit, as it is the library that it means to reach. */
static void send(const uint8_t *bytes, uint32_t size)
{
    while (size > 0 && !stream.closed) {
        uint32_t piece = size < MOST_DATA ? size : MOST_DATA;
        if (stream.allowed - stream.sent < piece) {
            if (stream.allowed == 0)
                vsock_send(stream.header, OP(CREDIT_REQUEST), NULL, 0);
            take_packet();
            continue;
        }
        vsock_send(stream.header, OP(RW), bytes, piece);
        stream.sent += piece;
        bytes += piece;
        size -= piece;
    }
}

static void perform(const struct step *step)
{
    switch (step->action) {
    case CALL:
        open_stream(vsock_header(1024, READY_PORT), OP(REQUEST));
        take_packet();
        CHECK(!stream.closed);
        break;
    case ANSWER:
        answer(step->number);
        break;
    case SEND:
        for (uint32_t left = step->number; left > 1 && !stream.closed; left--) {
            send(step->bytes, step->size);
            sleep_ms(step->pause_ms);
        }
        send(step->bytes, step->size);
        break;
    case RECEIVE:
        while (stream.received < step->number)
            take_packet();
        break;
    case SHUTDOWN:
        stream.header.flags = step->number;
        vsock_send(stream.header, OP(SHUTDOWN), NULL, 0);
        break;
    case HANG_UP:
        vsock_send(stream.header, OP(RST), NULL, 0);
        break;
    case PRINT:
        for (uint32_t i = 0; i < step->size; i++)
            put_byte(step->bytes[i]);
        break;
    default:
        triple_fault();
    }
    sleep_ms(step->pause_ms);
}

SCENARIO(follow_the_script)
{
    vsock_start();
    vsock_give_buffers();
    for (const struct step *step = initramfs(); step->action != FINISH;
         step = (const void *)(step->bytes + (step->size + 3) / 4 * 4))
        perform(step);
    sleep_for_good();
}
