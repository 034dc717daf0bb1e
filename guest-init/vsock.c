/* The only part of init that knows of vsock. */
#include "vsock.h"

#include <sys/socket.h>
#include <unistd.h>

#include <linux/vm_sockets.h>

#define BACKLOG 256

static void accept_from_host(struct watch *watch)
{
    const struct listener *listener = CONTAINER(watch, struct listener, watch);
    struct sockaddr_vm peer = {0};
    int stream = accept4(watch->fd, (struct sockaddr *)&peer, &(socklen_t){sizeof(peer)},
                         SOCK_CLOEXEC | listener->flags);
    if (stream >= 0 && peer.svm_cid == VMADDR_CID_HOST)
        listener->take(stream);
    else if (stream >= 0)
        close(stream);
}

int vsock_listen(struct listener *listener)
{
    struct sockaddr_vm any = {
        .svm_family = AF_VSOCK, .svm_cid = VMADDR_CID_ANY, .svm_port = listener->port};
    int fd = socket(AF_VSOCK, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&any, sizeof(any)) < 0 || listen(fd, BACKLOG) < 0)
        return -1;
    listener->watch = (struct watch){.fd = fd, .ready = accept_from_host};
    watch_for(&listener->watch, EPOLLIN);
    return 0;
}

int vsock_announce(const struct outcome *outcome)
{
    struct sockaddr_vm host = {
        .svm_family = AF_VSOCK, .svm_cid = VMADDR_CID_HOST, .svm_port = READY_PORT};
    struct channel channel;
    channel_init(&channel, socket(AF_VSOCK, SOCK_STREAM | SOCK_CLOEXEC, 0), 0, PATIENCE_UNLIMITED);
    put_done(&channel, outcome);
    bool failed = connect(channel.socket, (struct sockaddr *)&host, sizeof(host)) < 0 ||
                  channel_flush(&channel);
    channel_close(&channel);
    return failed ? -1 : 0;
}
