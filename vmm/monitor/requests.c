/* Waits for the library and for sockets, and does what each asks. */
#include "requests.h"

#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "failure.h"
#include "report.h"
#include "snapshot.h"

#define CONTROL_TOKEN 0
#define EVENT_BATCH   16

int request_receive(struct request *request, int flags)
{
    union {
        struct cmsghdr header;
        char room[CMSG_SPACE(sizeof(request->fds))];
    } rights;
    struct msghdr message = {
        .msg_iov = &(struct iovec){&request->body, sizeof(request->body)},
        .msg_iovlen = 1,
        .msg_control = &rights,
        .msg_controllen = sizeof(rights),
    };
    ssize_t size = recvmsg(MONITOR_CONTROL_FD, &message, flags);
    if (size == 0 || (size < 0 && errno == ECONNRESET))
        return -EPIPE;
    if (size < 0)
        return errno == EAGAIN ? -EAGAIN : fail_errno("cannot read a request");

    request->fd_count = 0;
    if (message.msg_controllen > 0 && rights.header.cmsg_type == SCM_RIGHTS) {
        request->fd_count = (rights.header.cmsg_len - CMSG_LEN(0)) / sizeof(int);
        memcpy(request->fds, rights.room + CMSG_LEN(0), request->fd_count * sizeof(int));
    }
    if ((message.msg_flags & (MSG_TRUNC | MSG_CTRUNC)) ||
        !control_request_valid(&request->body, size, request->fd_count))
        return fail(EPROTO, "the monitor got a request that it does not understand");
    return 0;
}

static void save(struct machine *machine, uint32_t type, int file)
{
    vcpus_pause(&machine->vcpus);
    int error = type == CONTROL_LIST_WRITTEN ? snapshot_list_written(machine, file)
                                             : snapshot_save(machine, file, type == CONTROL_SAVE);
    close(file);
    report(REPORT_SAVED, -error);
}

static int obey(struct machine *machine, const struct request *request)
{
    switch (request->body.type) {
    case CONTROL_CONNECT:
        vsock_connect(bus_take_vsock(&machine->bus), request->body.port, request->fds[0]);
        bus_release_vsock(&machine->bus);
        return 0;
    case CONTROL_ACCEPT:
        vsock_accept(bus_take_vsock(&machine->bus), request->body.port, request->fds[0]);
        bus_release_vsock(&machine->bus);
        return 0;
    case CONTROL_SAVE:
    case CONTROL_SAVE_CHANGES:
    case CONTROL_LIST_WRITTEN:
        save(machine, request->body.type, request->fds[0]);
        return 0;
    case CONTROL_RESUME:
        vcpus_resume(&machine->vcpus);
        return 0;
    case CONTROL_CONSOLE:
        report(REPORT_CONSOLE, 0);
        return 0;
    case CONTROL_COPY_CONSOLE:
        turn_take(&machine->bus.serial_lock);
        serial_copy_to(&machine->bus.serial, request->fds[0]);
        turn_finish(&machine->bus.serial_lock);
        return 0;
    default:
        return fail(EPROTO, "the monitor was asked to start twice");
    }
}

static int obey_waiting(struct machine *machine)
{
    struct request request;
    int error;
    while (!(error = request_receive(&request, MSG_DONTWAIT)) && !(error = obey(machine, &request)))
        continue;
    return error == -EAGAIN ? 0 : error;
}

int requests_watch(const struct machine *machine)
{
    struct epoll_event event = {.events = EPOLLIN, .data.u64 = CONTROL_TOKEN};
    if (epoll_ctl(machine->epoll, EPOLL_CTL_ADD, MONITOR_CONTROL_FD, &event) < 0)
        return fail_errno("cannot watch the control socket");
    return 0;
}

int requests_serve(struct machine *machine)
{
    int error = 0;
    while (!error) {
        struct epoll_event events[EVENT_BATCH];
        int count = epoll_pwait(machine->epoll, events, EVENT_BATCH, -1, NULL);
        if (count < 0 && errno != EINTR)
            return fail_errno("epoll_pwait");
        for (int i = 0; i < count && !error; i++) {
            if (events[i].data.u64 == CONTROL_TOKEN) {
                error = obey_waiting(machine);
            } else {
                vsock_socket_event(bus_take_vsock(&machine->bus), events[i].data.u64,
                                   events[i].events);
                bus_release_vsock(&machine->bus);
            }
        }
    }
    return error;
}
