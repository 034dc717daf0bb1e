/* The only part of init that knows of vsock. */
#include "host.h"

#include <sys/socket.h>
#include <unistd.h>

#include <linux/vm_sockets.h>

#define BACKLOG 256

int host_listen(struct watch *listener, uint32_t port)
{
    struct sockaddr_vm any = {.svm_family = AF_VSOCK, .svm_cid = VMADDR_CID_ANY, .svm_port = port};
    listener->fd = socket(AF_VSOCK, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener->fd < 0 || bind(listener->fd, (struct sockaddr *)&any, sizeof(any)) < 0 ||
        listen(listener->fd, BACKLOG) < 0)
        return -1;
    watch_for(listener, EPOLLIN);
    return 0;
}

int host_accept(const struct watch *listener, int flags)
{
    struct sockaddr_vm peer = {0};
    int stream = accept4(listener->fd, (struct sockaddr *)&peer, &(socklen_t){sizeof(peer)},
                         SOCK_CLOEXEC | flags);
    if (stream < 0 || peer.svm_cid == VMADDR_CID_HOST)
        return stream;
    close(stream);
    return -1;
}

int host_call(uint32_t port)
{
    struct sockaddr_vm host = {
        .svm_family = AF_VSOCK, .svm_cid = VMADDR_CID_HOST, .svm_port = port};
    int stream = socket(AF_VSOCK, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (stream < 0 || connect(stream, (struct sockaddr *)&host, sizeof(host)) == 0)
        return stream;
    close(stream);
    return -1;
}
