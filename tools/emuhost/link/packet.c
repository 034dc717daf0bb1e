/*
 * The socket calls behind a channel. A client's descriptor shares its flags with the client's own
 * copy, so each call asks not to block rather than setting O_NONBLOCK.
 */
#include "packet.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

union control {
    struct cmsghdr header;
    char space[CMSG_SPACE(PACKET_MAX_DESCRIPTORS * sizeof(int))];
};

int descriptors_take(struct descriptors *descriptors, size_t index)
{
    int fd = descriptors->fds[index];
    descriptors->fds[index] = -1;
    return fd;
}

void descriptors_close(struct descriptors *descriptors)
{
    for (size_t i = 0; i < descriptors->count; i++)
        if (descriptors->fds[i] >= 0)
            close(descriptors->fds[i]);
    descriptors->count = 0;
}

int socket_hangups(int socket)
{
    struct pollfd state = {.fd = socket, .events = POLLRDHUP};
    poll(&state, 1, 0);
    return state.revents & (POLLRDHUP | POLLHUP);
}

static int unread_bytes(int socket)
{
    int count = 0;
    ioctl(socket, FIONREAD, &count);
    return count;
}

int packet_receive(int socket, struct packet *packet)
{
    union control control;
    struct msghdr message = {
        .msg_iov = &(struct iovec){packet->bytes, sizeof packet->bytes},
        .msg_iovlen = 1,
        .msg_control = &control,
        .msg_controllen = sizeof control,
    };
    packet->descriptors.count = 0;

    /* A peer that closes with packets unread causes one ECONNRESET, ahead of what it sent. */
    ssize_t length;
    do
        length = recvmsg(socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    while (length < 0 && errno == ECONNRESET);
    if (length < 0)
        return errno == EAGAIN ? -EAGAIN : -EPIPE;
    packet->length = length;

    const struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    if (header && header->cmsg_level == SOL_SOCKET && header->cmsg_type == SCM_RIGHTS) {
        packet->descriptors.count = (header->cmsg_len - CMSG_LEN(0)) / sizeof(int);
        memcpy(packet->descriptors.fds, CMSG_DATA(header), packet->descriptors.count * sizeof(int));
    }
    if (message.msg_flags & (MSG_TRUNC | MSG_CTRUNC)) {
        descriptors_close(&packet->descriptors);
        return -EMSGSIZE;
    }

    /* An empty packet reads just as the end does. */
    bool empty = length == 0 && packet->descriptors.count == 0;
    return empty && socket_hangups(socket) && unread_bytes(socket) == 0 ? -EPIPE : 0;
}

ssize_t packet_send(int socket, const void *bytes, size_t length,
                    const struct descriptors *descriptors)
{
    union control control = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){(void *)bytes, length}, .msg_iovlen = 1};
    if (descriptors->count > 0) {
        size_t size = descriptors->count * sizeof(int);
        control.header.cmsg_len = CMSG_LEN(size);
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        memcpy(control.space + CMSG_LEN(0), descriptors->fds, size);
        message.msg_control = &control;
        message.msg_controllen = CMSG_SPACE(size);
    }
    ssize_t sent = sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
    return sent < 0 ? -errno : sent;
}

void socket_refuse_input(int socket)
{
    shutdown(socket, SHUT_RD);

    /* Left unread, it would turn the peer's end of file into ECONNRESET when we close. */
    char discarded[PACKET_MAX_LENGTH];
    while (unread_bytes(socket) > 0)
        if (recv(socket, discarded, sizeof discarded, MSG_DONTWAIT) < 0 && errno != ECONNRESET)
            break;
}
