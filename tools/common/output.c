/* Shows a person what a command printed, and what went wrong with it. */
#include "output.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "say.h"

/* Whoever shares the descriptor may have made it non-blocking. */
bool write_whole(int fd, const char *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = write(fd, data + done, size - done);
        if (written >= 0)
            done += written;
        else if (errno == EAGAIN || errno == EINTR)
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        else
            return false;
    }
    return true;
}

/* If SIGPIPE is only being held back, it will speak for itself. */
int write_output(int fd, const char *data, size_t size)
{
    sigset_t pending;
    if (write_whole(fd, data, size))
        return 0;
    if (sigpending(&pending) == 0 && sigismember(&pending, SIGPIPE))
        return EXIT_MAYFLY_FAILED;
    return say("cannot write the command's output: %m");
}

/* The program saw only "connection refused". Each destination is explained once. */
static void explain_connections(const struct mayfly_connection *first)
{
    unsigned said = 0;
    for (const struct mayfly_connection *each = first; each && said < 10; each = each->next) {
        const struct mayfly_connection *earliest = first;
        while (earliest != each &&
               (!earliest->reason || strcmp(earliest->destination, each->destination) != 0))
            earliest = earliest->next;
        if (each->reason && earliest == each) {
            say("a connection to %s %s%s: %s", each->destination,
                strcmp(each->verdict, "refused") == 0 ? "was " : "", each->verdict, each->reason);
            said++;
        }
    }
}

void explain_result(const struct mayfly_result *result)
{
    explain_connections(result->connections);
    if (result->out.truncated)
        say("stdout was cut short by --max-output; it had %" PRIu64 " bytes",
            result->out.total_bytes);
    if (result->err.truncated)
        say("stderr was cut short by --max-output; it had %" PRIu64 " bytes",
            result->err.total_bytes);
    if (result->message)
        say("%s", result->message);
    if (result->console)
        fprintf(stderr, "The guest's console ended with:\n%s\n", result->console);
}
