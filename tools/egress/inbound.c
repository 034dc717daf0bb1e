/* This process binds nothing itself, so it can listen only where its owner chose. */
#include "inbound.h"

#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "tunnel.h"

static struct listener {
    int socket;
    uint16_t guest_port;
} listeners[MAX_PUBLISHED];
static size_t listener_count;

static void take_listener(void *context, int owner, short events)
{
    (void)context, (void)events;
    struct listener listener;
    union {
        struct cmsghdr header;
        char room[CMSG_SPACE(sizeof(int))];
    } rights = {0};
    struct msghdr message = {
        .msg_iov = &(struct iovec){&listener.guest_port, sizeof(listener.guest_port)},
        .msg_iovlen = 1,
        .msg_control = &rights,
        .msg_controllen = sizeof(rights),
    };
    if (recvmsg(owner, &message, 0) != sizeof(listener.guest_port) ||
        rights.header.cmsg_type != SCM_RIGHTS || listener_count == MAX_PUBLISHED)
        _exit(0);
    memcpy(&listener.socket, rights.room + CMSG_LEN(0), sizeof(int));
    listeners[listener_count++] = listener;
}

static void take_caller(void *context, int socket, short events)
{
    (void)events;
    const struct listener *listener = context;
    int caller = tunnels_have_room() ? accept4(socket, NULL, NULL, SOCK_NONBLOCK) : -1;
    if (caller < 0)
        return;
    tunnel_reserve();
    tunnel_start(caller, TUNNEL_INBOUND, listener->guest_port, 0);
}

/* With no room for a tunnel, callers wait in the listener's backlog. */
void inbound_add_waits(struct waits *waits)
{
    waits_add(waits, (struct pollfd){EGRESS_OWNER_FD, POLLIN, 0}, NEVER, take_listener, NULL);
    for (size_t i = 0; i < listener_count && tunnels_have_room(); i++)
        waits_add(waits, (struct pollfd){listeners[i].socket, POLLIN, 0}, NEVER, take_caller,
                  &listeners[i]);
}
