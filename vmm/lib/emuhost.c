/* Finds or starts the emulated host's daemon, and asks it for a monitor. */
#include "emuhost.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "descriptors.h"
#include "error.h"
#include "packet.h"
#include "paths.h"
#include "spawn.h"

#define GREETING          "mayfly\0\1"
#define LAUNCH_TIMEOUT_MS 300000

/* Through /proc, since the directory's own path may be too long for a socket's address. */
static int greet(int directory, int executable)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/emuhost.sock",
             directory);
    SCOPED int control = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (control < 0 || TEMP_FAILURE_RETRY(connect(control, &address, sizeof(address))) < 0)
        return -errno;
    int error = packet_send(control, GREETING, sizeof(GREETING) - 1, &executable, 1);
    return error ? error : take_fd(&control);
}

int emuhost_start_monitor(const char *executable_path)
{
    char runtime[PATH_MAX], launcher[PATH_MAX];
    int error = path_of_runtime(runtime);
    if (error)
        return error;
    SCOPED int directory = open(runtime, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0)
        return fail_errno("%s", runtime);
    SCOPED int executable = open(executable_path, O_RDONLY | O_CLOEXEC);
    if (executable < 0)
        return fail_errno("%s", executable_path);

    int control = greet(directory, executable);
    if (control >= 0)
        return control;
    char complaint[400];
    if ((error = path_in_place(MAYFLY_INSTALLED, "mayfly-emuhost", launcher)) ||
        (error = spawn_and_wait((const char *[]){launcher, runtime, NULL}, -1, LAUNCH_TIMEOUT_MS,
                                complaint, sizeof(complaint))))
        return error;
    control = greet(directory, executable);
    if (control < 0)
        return fail(-control, "cannot start the emulated host: %s",
                    *complaint ? complaint : strerror(-control));
    return control;
}
