/* Moves packets, and will not wait for ever on a peer that has stopped reading. */
#include "packet.h"

#include <errno.h>
#include <poll.h>
#include <stdbool.h>
#include <string.h>
#include <sys/socket.h>

#define PATIENCE_MS 60000

union rights {
    struct cmsghdr header;
    char room[CMSG_SPACE(PACKET_MAX_FDS * sizeof(int))];
};

int packet_send(int socket, const void *data, size_t size, const int *fds, size_t fd_count)
{
    union rights rights = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){(void *)data, size}, .msg_iovlen = 1};
    if (fd_count > 0) {
        message.msg_control = &rights;
        message.msg_controllen = CMSG_SPACE(fd_count * sizeof(int));
        rights.header.cmsg_len = CMSG_LEN(fd_count * sizeof(int));
        rights.header.cmsg_level = SOL_SOCKET;
        rights.header.cmsg_type = SCM_RIGHTS;
        memcpy(rights.room + CMSG_LEN(0), fds, fd_count * sizeof(int));
    }
    while (sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL) < 0) {
        if (errno != EAGAIN)
            return -errno;
        if (poll(&(struct pollfd){.fd = socket, .events = POLLOUT}, 1, PATIENCE_MS) == 0)
            return -ETIMEDOUT;
    }
    return 0;
}

static ssize_t receive(int socket, void *data, size_t size, int *fds, size_t *fd_count, int flags)
{
    union rights rights = {0};
    struct msghdr message = {
        .msg_iov = &(struct iovec){data, size},
        .msg_iovlen = 1,
        .msg_control = &rights,
        .msg_controllen = *fd_count ? CMSG_LEN(*fd_count * sizeof(int)) : 0,
    };
    ssize_t received = recvmsg(socket, &message, flags | MSG_CMSG_CLOEXEC);
    bool has_rights = received >= 0 && rights.header.cmsg_type == SCM_RIGHTS;
    *fd_count = has_rights ? (rights.header.cmsg_len - CMSG_LEN(0)) / sizeof(int) : 0;
    if (has_rights)
        memcpy(fds, rights.room + CMSG_LEN(0), *fd_count * sizeof(int));
    return received < 0 ? -errno : received;
}

ssize_t packet_take(int socket, void *data, size_t size, int *fds, size_t *fd_count)
{
    return receive(socket, data, size, fds, fd_count, MSG_DONTWAIT);
}

ssize_t packet_await(int socket, void *data, size_t size, int *fds, size_t *fd_count)
{
    return receive(socket, data, size, fds, fd_count, 0);
}
