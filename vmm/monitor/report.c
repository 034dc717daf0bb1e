/* Sends reports. The monitor writes no log and has no terminal; this is all that it says. */
#include "report.h"

#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "failure.h"

static const struct serial *console;

void report_console_from(const struct serial *serial)
{
    console = serial;
}

/* The console is read without its lock, which a dying thread may hold. At worst it is garbled. */
void report(enum control_report_type type, uint32_t code)
{
    struct control_report packet = {.version = CONTROL_VERSION, .type = type, .code = code};
    const char *message = failure_message();
    memcpy(packet.message, message, strnlen(message, sizeof(packet.message) - 1));
    size_t size = offsetof(struct control_report, console);
    if (console && type >= REPORT_CONSOLE)
        size += serial_tail(console, packet.console);

    /* If the library has gone, the lifeline is about to end us. */
    while (writev(MONITOR_CONTROL_FD, &(struct iovec){&packet, size}, 1) < 0 && errno == EINTR)
        continue;
}

void report_and_exit(enum control_report_type type, uint32_t code)
{
    report(type, code);
    _exit(1);
}
