/* Answers the library and the egress process. No byte of a stream passes through here. */
#include "owner.h"

#include <poll.h>
#include <stdio.h>

#include "descriptors.h"
#include "mayfly.h"
#include "packet.h"
#include "runtime.h"

#define DYING_MS 2000

void owner_report(enum control_report_type type, uint32_t code)
{
    struct control_report report = {.version = CONTROL_VERSION, .type = type, .code = code};
    snprintf(report.message, sizeof(report.message), "%s", mayfly_error());
    size_t size = type == REPORT_RUNNING ? 0 : runtime_output(report.console);
    packet_send(MONITOR_CONTROL_FD, &report, offsetof(struct control_report, console) + size, NULL,
                0);
}

/* A stream that init has no room for is closed, as one would be that a guest did not accept. */
static bool take_request(int init, int sandbox_process)
{
    struct control_request request;
    SCOPED int stream = -1;
    size_t count = 1;
    ssize_t size = packet_take(MONITOR_CONTROL_FD, &request, sizeof(request), &stream, &count);
    if (size <= 0 || !control_request_valid(&request, size, count))
        return size == -EAGAIN;

    /* A dying sandbox's streams close a moment before it is seen to have ended. */
    if (request.type == CONTROL_CONSOLE &&
        !poll(&(struct pollfd){sandbox_process, POLLIN, 0}, 1, DYING_MS))
        owner_report(REPORT_CONSOLE, 0);
    else if (request.type == CONTROL_CONNECT && poll(&(struct pollfd){init, POLLOUT, 0}, 1, 0) == 1)
        packet_send(init, &request.port, sizeof(request.port), &stream, 1);
    return true;
}

bool owner_serve(int init, int sandbox_process)
{
    struct pollfd waits[] = {
        {sandbox_process, POLLIN, 0},
        {MONITOR_LIFELINE_FD, POLLIN, 0},
        {MONITOR_CONTROL_FD, POLLIN | POLLRDHUP, 0},
    };
    for (;;) {
        if (poll(waits, 3, -1) < 0)
            continue;
        if (waits[0].revents)
            return true;
        if (waits[1].revents || (waits[2].revents & ~POLLIN) ||
            !take_request(init, sandbox_process))
            return false;
    }
}
