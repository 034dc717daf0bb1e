/* Carries one vsock connection's bytes to and from its host socket. */
#include "vsock_stream.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#define WILL_NOT_RECEIVE VIRTIO_VSOCK_SHUTDOWN_RCV
#define WILL_NOT_SEND    VIRTIO_VSOCK_SHUTDOWN_SEND
#define BOTH_WAYS        (WILL_NOT_RECEIVE | WILL_NOT_SEND)

static uint32_t smaller(uint32_t a, uint32_t b)
{
    return a < b ? a : b;
}

static uint32_t backlog_size(const struct stream *stream)
{
    return stream->received - stream->forwarded;
}

/* Edge-triggered, so a socket that we cannot serve yet does not make us spin. */
static bool watch(const struct stream *stream, int operation)
{
    struct epoll_event event = {
        .events = EPOLLET | EPOLLIN | EPOLLRDHUP | (backlog_size(stream) ? EPOLLOUT : 0),
        .data.u64 = stream->token,
    };
    return epoll_ctl(stream->epoll, operation, stream->socket, &event) == 0;
}

bool stream_open(struct stream *stream)
{
    if (watch(stream, EPOLL_CTL_ADD))
        return true;
    stream_free(stream);
    return false;
}

void stream_free(struct stream *stream)
{
    if (stream->state != STREAM_FREE && stream->state != STREAM_CLOSING) {
        /* Whoever passed us the socket may have left a copy in some child process. */
        shutdown(stream->socket, SHUT_RDWR);
        close(stream->socket);
    }
    stream->state = STREAM_FREE;
}

/* A RST does not discard what the guest has already received, so it serves as a clean end too. */
static void close_and_reset(struct stream *stream)
{
    stream_free(stream);
    stream->state = STREAM_CLOSING;
}

/* Only once: each shutdown() is an event on our own socket, and each event would bring us here. */
static void pass_on_end(struct stream *stream)
{
    if (!stream->end_forwarded)
        shutdown(stream->socket, SHUT_WR);
    stream->end_forwarded = true;
}

/* Passes on each direction's end once its data has gone, and closes when both have. */
static void settle(struct stream *stream)
{
    if (stream->host_shutdown & WILL_NOT_RECEIVE)
        stream->forwarded = stream->received;
    if (backlog_size(stream) > 0)
        return;

    bool guest_finished = stream->guest_shutdown & WILL_NOT_SEND;
    bool inbound_over = guest_finished || (stream->host_shutdown & WILL_NOT_RECEIVE);
    bool outbound_over =
        (stream->host_shutdown & WILL_NOT_SEND) || (stream->guest_shutdown & WILL_NOT_RECEIVE);
    if (stream->state == STREAM_DRAINING)
        stream_free(stream);
    else if (inbound_over && outbound_over)
        close_and_reset(stream);
    else if (guest_finished)
        pass_on_end(stream);
}

static void forward(struct stream *stream, const struct iovec *pieces, int count)
{
    ssize_t written = writev(stream->socket, pieces, count);
    if (written >= 0)
        stream->forwarded += written;
    else if (errno != EAGAIN && errno != EINTR)
        stream->host_shutdown |= WILL_NOT_RECEIVE;
}

/* Describes `size` bytes of the ring from the counter `position`. They may wrap. */
static void backlog_pieces(const struct stream *stream, uint32_t position, uint32_t size,
                           struct iovec pieces[2])
{
    uint32_t start = position % VSOCK_WINDOW;
    uint32_t first = smaller(size, VSOCK_WINDOW - start);
    pieces[0] = (struct iovec){stream->backlog + start, first};
    pieces[1] = (struct iovec){stream->backlog, size - first};
}

/* Data goes from guest RAM to the socket; only what the socket will not take is copied. */
static void receive_data(struct stream *stream, const struct buffers *packet, size_t offset,
                         uint32_t size)
{
    bool was_empty = backlog_size(stream) == 0;
    if (size > VSOCK_WINDOW - backlog_size(stream) || (stream->guest_shutdown & WILL_NOT_SEND)) {
        close_and_reset(stream);
        return;
    }

    struct iovec pieces[BUFFERS_MAX];
    stream->received += size;
    if (was_empty)
        forward(stream, pieces, buffers_slice(packet, offset, size, pieces));

    uint32_t left = smaller(size, backlog_size(stream));
    offset += size - left;
    backlog_pieces(stream, stream->received - left, left, pieces);
    buffers_read(packet, offset, pieces[0].iov_base, pieces[0].iov_len);
    buffers_read(packet, offset + pieces[0].iov_len, pieces[1].iov_base, pieces[1].iov_len);
    if (was_empty && left > 0)
        watch(stream, EPOLL_CTL_MOD);
    settle(stream);
}

static void receive_when_open(struct stream *stream, const struct virtio_vsock_hdr *header,
                              const struct buffers *packet, size_t offset)
{
    switch (header->op) {
    case VIRTIO_VSOCK_OP_RW:
        receive_data(stream, packet, offset, header->len);
        break;
    case VIRTIO_VSOCK_OP_CREDIT_REQUEST:
        stream->credit_requested = true;
        break;
    case VIRTIO_VSOCK_OP_CREDIT_UPDATE:
        break;
    case VIRTIO_VSOCK_OP_SHUTDOWN:
        stream->guest_shutdown |= header->flags & BOTH_WAYS;
        if (header->flags & WILL_NOT_RECEIVE)
            shutdown(stream->socket, SHUT_RD);
        settle(stream);
        break;
    default:
        close_and_reset(stream);
    }
}

void stream_receive(struct stream *stream, const struct virtio_vsock_hdr *header,
                    const struct buffers *packet, size_t offset)
{
    stream->guest_window = header->buf_alloc;
    stream->guest_consumed = header->fwd_cnt;

    if (header->op == VIRTIO_VSOCK_OP_RST && stream->state == STREAM_OPEN) {
        /* A host that is blocked in a write would never come to read the backlog. */
        shutdown(stream->socket, SHUT_RD);
        stream->state = STREAM_DRAINING;
        settle(stream);
    } else if (header->op == VIRTIO_VSOCK_OP_RST) {
        stream_free(stream);
    } else if (stream->state == STREAM_OPEN) {
        receive_when_open(stream, header, packet, offset);
    } else if (stream->state == STREAM_LISTENING && header->op == VIRTIO_VSOCK_OP_REQUEST) {
        stream->guest_port = header->src_port;
        stream->state = STREAM_ANSWERING;
    } else if (stream->state == STREAM_CONNECTING && header->op == VIRTIO_VSOCK_OP_RESPONSE) {
        stream->state = STREAM_OPEN;
    } else {
        close_and_reset(stream);
    }
}

void stream_socket_event(struct stream *stream, uint32_t events)
{
    if (stream->state == STREAM_FREE || stream->state == STREAM_CLOSING)
        return;
    if (events & ~EPOLLOUT)
        stream->readable = true;
    if (events & (EPOLLRDHUP | EPOLLHUP | EPOLLERR))
        stream->host_done = true;
    if (events & (EPOLLHUP | EPOLLERR))
        stream->host_shutdown |= WILL_NOT_RECEIVE;

    if (stream->state == STREAM_LISTENING && (events & EPOLLHUP)) {
        stream_free(stream);
    } else if (stream->state == STREAM_OPEN || stream->state == STREAM_DRAINING) {
        if (backlog_size(stream) > 0) {
            struct iovec pieces[2];
            backlog_pieces(stream, stream->forwarded, backlog_size(stream), pieces);
            forward(stream, pieces, 2);
            if (backlog_size(stream) == 0)
                watch(stream, EPOLL_CTL_MOD);
        }
        settle(stream);
    }
}

uint16_t stream_owed(const struct stream *stream)
{
    if (stream->state == STREAM_CALLING)
        return VIRTIO_VSOCK_OP_REQUEST;
    if (stream->state == STREAM_ANSWERING)
        return VIRTIO_VSOCK_OP_RESPONSE;
    if (stream->state == STREAM_CLOSING)
        return VIRTIO_VSOCK_OP_RST;
    if (stream->state != STREAM_OPEN)
        return 0;
    if (stream->host_shutdown != stream->host_shutdown_told)
        return VIRTIO_VSOCK_OP_SHUTDOWN;

    /* Linux never asks for credit, and sends no further ahead than its own window. */
    uint32_t untold = stream->forwarded - stream->forwarded_told;
    if (stream->credit_requested || untold > smaller(VSOCK_WINDOW, stream->guest_window) / 4)
        return VIRTIO_VSOCK_OP_CREDIT_UPDATE;
    return 0;
}

/* A guest that lies about its credit (5.10.6.3) gets at worst more than it has room for. */
size_t stream_sendable(const struct stream *stream)
{
    if (stream->state != STREAM_OPEN || !stream->readable ||
        (stream->host_shutdown & WILL_NOT_SEND) || (stream->guest_shutdown & WILL_NOT_RECEIVE))
        return 0;
    uint32_t in_flight = stream->sent - stream->guest_consumed;
    return in_flight < stream->guest_window ? stream->guest_window - in_flight : 0;
}

size_t stream_read(struct stream *stream, struct iovec *pieces, int count, size_t capacity)
{
    struct msghdr message = {.msg_iov = pieces, .msg_iovlen = count};
    ssize_t size = recvmsg(stream->socket, &message, MSG_DONTWAIT);
    if (size > 0) {
        /* A short read has emptied the socket, and epoll will tell us when that changes. */
        stream->readable = (size_t)size == capacity || stream->host_done;
        return size;
    }
    stream->readable = false;
    if (size == 0 || errno != EAGAIN) {
        stream->host_shutdown |= WILL_NOT_SEND;
        settle(stream);
    }
    return 0;
}

void stream_stamp(struct stream *stream, uint16_t operation, uint32_t size,
                  struct virtio_vsock_hdr *header)
{
    *header = (struct virtio_vsock_hdr){
        .src_port = stream->host_port,
        .dst_port = stream->guest_port,
        .len = size,
        .op = operation,
        .buf_alloc = VSOCK_WINDOW,
        .fwd_cnt = stream->forwarded,
    };
    stream->sent += size;
    stream->forwarded_told = stream->forwarded;
    stream->credit_requested = false;

    if (operation == VIRTIO_VSOCK_OP_SHUTDOWN)
        header->flags = stream->host_shutdown_told = stream->host_shutdown;
    else if (operation == VIRTIO_VSOCK_OP_REQUEST)
        stream->state = STREAM_CONNECTING;
    else if (operation == VIRTIO_VSOCK_OP_RESPONSE)
        stream->state = STREAM_OPEN;
    else if (operation == VIRTIO_VSOCK_OP_RST)
        stream->state = STREAM_FREE;
}
