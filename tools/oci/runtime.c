/* The runtime is run detached, so nothing of it stays in memory. Its orphans become our children.
 */
#include "runtime.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "descriptors.h"
#include "error.h"
#include "spawn.h"

#define PID_FILE   BUNDLE "/pid"
#define OUTPUT_MAX (256 << 10)

#define START_TIMEOUT_MS 120000

static int output = -1;

/* The overlay and the network are ours. One CPU is shown as two, which is the least it offers. */
static const char *const gvisor_flags[] = {"--network=none", "--overlay2=none",
                                           "--cpu-num-from-quota", "--net-raw", NULL};

static int run(const struct plan *plan, int input)
{
    const char *argv[16] = {plan->runtime, "--root=" BUNDLE "/state"};
    size_t count = 2;
    for (const char *const *flag = gvisor_flags; plan->gvisor && *flag; flag++)
        argv[count++] = *flag;
    argv[count++] = "run";
    argv[count++] = "--detach";
    argv[count++] = "--pid-file=" PID_FILE;
    argv[count] = plan->name;
    const char *env[] = {"PATH=/usr/sbin:/usr/bin:/sbin:/bin", NULL};
    return spawn(&(struct spawn){plan->runtime, argv, env, {input, output, output}, 3, -1});
}

/* Init inherits it, so it is a file that cannot grow. */
static int make_output(void)
{
    output = memfd_create("runtime-output", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (output < 0 || ftruncate(output, OUTPUT_MAX) < 0 ||
        fcntl(output, F_ADD_SEALS, F_SEAL_GROW) < 0)
        return fail_errno("cannot make a file for the runtime's output");
    return 0;
}

size_t runtime_output(char text[CONSOLE_SIZE])
{
    off_t end = lseek(output, 0, SEEK_CUR), start = end > CONSOLE_SIZE ? end - CONSOLE_SIZE : 0;
    ssize_t size = end > 0 ? pread(output, text, end - start, start) : 0;
    return size > 0 ? size : 0;
}

static int explain_failure(const struct plan *plan)
{
    char text[CONSOLE_SIZE + 1];
    size_t size = runtime_output(text);
    while (size > 0 && text[size - 1] == '\n')
        size--;
    text[size] = '\0';
    const char *line = strrchr(text, '\n') ? strrchr(text, '\n') + 1 : text;
    const char *gist = strstr(line, "msg="); /* runc's begins with a time and a level */
    return fail(EIO, "%s failed: %s", basename(plan->runtime),
                gist    ? gist + strlen("msg=")
                : *line ? line
                        : "it said nothing");
}

pid_t runtime_start(const struct plan *plan, int socket)
{
    int error = make_output();
    SCOPED int process = error ? error : run(plan, socket);
    if (process < 0)
        return process;
    siginfo_t ending;
    if (poll(&(struct pollfd){process, POLLIN, 0}, 1, START_TIMEOUT_MS) != 1)
        return fail(ETIMEDOUT, "%s did not start the sandbox in time", plan->runtime);
    char text[16] = "";
    SCOPED int file = open(PID_FILE, O_RDONLY | O_CLOEXEC);
    if (waitid(P_PIDFD, process, &ending, WEXITED) < 0 || ending.si_status != 0 || file < 0 ||
        read(file, text, sizeof(text) - 1) <= 0)
        return explain_failure(plan);
    return (pid_t)strtol(text, NULL, 10);
}
