/*
 * Stands in for a monitor that its guest has taken over. The kernel that it is sent is a list of
 * packets, each after its size. It sends those, and then drops every request and descriptor.
 */
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "control.h"

int main(void)
{
    struct control_request request;
    union {
        struct cmsghdr header;
        char room[CMSG_SPACE(CONTROL_MAX_FDS * sizeof(int))];
    } rights;
    struct msghdr message = {
        .msg_iov = &(struct iovec){&request, sizeof(request)},
        .msg_iovlen = 1,
        .msg_control = &rights,
        .msg_controllen = sizeof(rights),
    };
    if (recvmsg(MONITOR_CONTROL_FD, &message, 0) <= 0)
        return 1;
    int script;
    memcpy(&script, rights.room + CMSG_LEN(0), sizeof(script));

    static char packet[2 * sizeof(struct control_report)];
    for (uint32_t size; read(script, &size, sizeof(size)) == sizeof(size);) {
        if (size > sizeof(packet) || read(script, packet, size) != size ||
            write(MONITOR_CONTROL_FD, packet, size) != size)
            return 1;
    }
    while (read(MONITOR_CONTROL_FD, &request, sizeof(request)) > 0)
        continue;
    return 0;
}
