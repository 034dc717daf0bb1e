/* Checks a request to the monitor. */
#include "control.h"

#include <string.h>

static bool start_valid(const struct control_request *request, size_t fd_count)
{
    return (request->sources == 1 || request->sources == 2) && fd_count >= request->sources &&
           fd_count - request->sources <= MONITOR_MAX_DISKS && request->cpus >= 1 &&
           request->cpus <= MONITOR_MAX_CPUS && request->memory_bytes >= (1u << 20) &&
           request->memory_bytes <= MONITOR_MAX_MEMORY && request->memory_bytes % (1u << 20) == 0 &&
           memchr(request->command_line, '\0', sizeof(request->command_line));
}

bool control_request_valid(const struct control_request *request, size_t size, size_t fd_count)
{
    if (size != sizeof(*request) || request->version != CONTROL_VERSION)
        return false;
    switch (request->type) {
    case CONTROL_BOOT:
    case CONTROL_RESTORE:
        return start_valid(request, fd_count);
    case CONTROL_CONNECT:
    case CONTROL_ACCEPT:
    case CONTROL_SAVE:
    case CONTROL_SAVE_CHANGES:
    case CONTROL_COPY_CONSOLE:
    case CONTROL_LIST_WRITTEN:
        return fd_count == 1;
    case CONTROL_RESUME:
    case CONTROL_CONSOLE:
        return fd_count == 0;
    default:
        return false;
    }
}
