/* Starts QEMU in a jail that has no network and no file of the user's. */
#include "qemu.h"

#include "frame.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* QEMU's descriptors after the standard three, as its command line names them. */
enum {
    QEMU_RELAY = 3,
    QEMU_FILES,
    QEMU_DESCRIPTORS,
};
_Static_assert(PORT_RELAY == 1 && PORT_FILES == 2, "the command line names the ports");

/* Where distributions and `make install` put QEMU's libraries and firmware. */
static const char *const SYSTEM_PATHS[] = {
    "/lib",
    "/lib64",
    "/usr/lib",
    "/usr/lib64",
    "/usr/local/lib",
    "/etc/ld.so.cache",
    "/usr/share/qemu",
    "/usr/share/seabios",
    "/usr/local/share/qemu",
};

static int describe_jail(const struct machine *machine, char bwrap[PATH_MAX],
                         struct command_line *line)
{
    if (find_program("bwrap", bwrap) < 0)
        return -ENOENT;
    /* With QEMU as its PID 1, the jail has no other process that could outlive it. */
    COMMAND_LINE_ADD(line, bwrap, "--unshare-all", "--cap-drop", "ALL", "--as-pid-1",
                     "--die-with-parent", "--new-session");
    for (size_t i = 0; i < sizeof SYSTEM_PATHS / sizeof *SYSTEM_PATHS; i++)
        COMMAND_LINE_ADD(line, "--ro-bind-try", SYSTEM_PATHS[i], SYSTEM_PATHS[i]);
    COMMAND_LINE_ADD(line, "--ro-bind", machine->qemu, machine->qemu);
    COMMAND_LINE_ADD(line, "--ro-bind", machine->kernel, machine->kernel);
    COMMAND_LINE_ADD(line, "--ro-bind", machine->initramfs, machine->initramfs);
    COMMAND_LINE_ADD(line, "--remount-ro", "/", "--");
    return 0;
}

/* Runs the command with an empty environment. It inherits fds[n] as descriptor n, and no other. */
static pid_t spawn(const struct command_line *line, const int *fds, int count)
{
    pid_t parent = getpid();
    pid_t pid = fork();
    if (pid != 0)
        return pid;

    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent)
        _exit(1);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);

    /* In two steps, because a source may have the number of a target. */
    int lifted[QEMU_DESCRIPTORS];
    for (int fd = 0; fd < count; fd++)
        lifted[fd] = fcntl(fds[fd], F_DUPFD_CLOEXEC, count);
    for (int fd = 0; fd < count; fd++)
        dup2(lifted[fd], fd);
    execve(line->words[0], (char *const *)line->words, (char *[]){NULL});
    dprintf(STDERR_FILENO, "cannot run %s: %m\n", line->words[0]);
    _exit(1);
}

bool qemu_can_be_jailed(const struct machine *machine, struct failure *reason)
{
    char bwrap[PATH_MAX];
    struct command_line line = {0};
    if (describe_jail(machine, bwrap, &line) < 0)
        return !fail(reason, ENOENT, "bwrap is not on PATH; install the package bubblewrap");
    COMMAND_LINE_ADD(&line, machine->qemu, "-version");

    int errors[2];
    if (pipe2(errors, O_CLOEXEC | O_NONBLOCK) < 0)
        return !fail(reason, errno, "cannot make a pipe: %m");
    pid_t pid = spawn(&line, (int[]){STDIN_FILENO, STDOUT_FILENO, errors[1]}, 3);
    int status = -1;
    if (pid > 0)
        waitpid(pid, &status, 0);

    char message[200] = "";
    if (read(errors[0], message, sizeof message - 1) > 0)
        message[strcspn(message, "\n")] = '\0';
    close(errors[0]);
    close(errors[1]);
    if (status != 0)
        fail(reason, EPERM, "bubblewrap failed (%s); let it create user namespaces", message);
    return status == 0;
}

/* Makes a connected pair, of which *ours does not block. */
static int connect_pair(int *ours, int *theirs)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return -1;
    *ours = ends[0];
    *theirs = ends[1];
    return fcntl(*ours, F_SETFL, O_NONBLOCK);
}

int qemu_start(struct qemu *qemu, const struct machine *machine, bool jailed,
               struct failure *failure)
{
    char bwrap[PATH_MAX];
    struct command_line line = {0};
    if (jailed && describe_jail(machine, bwrap, &line) < 0)
        return fail(failure, ENOENT, "bwrap has gone; install the package bubblewrap");
    machine_describe(machine, &line);
    COMMAND_LINE_ADD(&line, "-device", "virtio-serial-device,max_ports=3");
    COMMAND_LINE_ADD(&line, "-chardev", "socket,id=relay,fd=3");
    COMMAND_LINE_ADD(&line, "-device", "virtserialport,chardev=relay,nr=1");
    COMMAND_LINE_ADD(&line, "-chardev", "socket,id=files,fd=4");
    COMMAND_LINE_ADD(&line, "-device", "virtserialport,chardev=files,nr=2");

    int fds[QEMU_DESCRIPTORS] = {STDIN_FILENO};
    if (connect_pair(&qemu->console, &fds[STDOUT_FILENO]) < 0 ||
        connect_pair(&qemu->relay, &fds[QEMU_RELAY]) < 0 ||
        connect_pair(&qemu->files, &fds[QEMU_FILES]) < 0)
        return fail(failure, errno,
                    "cannot make sockets for QEMU: %m; raise the limit on open files");
    fds[STDERR_FILENO] = fds[STDOUT_FILENO];

    /* When bubblewrap is killed, QEMU becomes our child, so that we can wait for it too. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    qemu->pid = spawn(&line, fds, QEMU_DESCRIPTORS);
    if (qemu->pid < 0)
        return fail(failure, errno, "cannot start QEMU: %m; raise the limit on processes");
    close(fds[STDOUT_FILENO]);
    close(fds[QEMU_RELAY]);
    close(fds[QEMU_FILES]);
    return 0;
}

void qemu_kill(struct qemu *qemu)
{
    if (qemu->pid > 0)
        kill(qemu->pid, SIGKILL);
    qemu->pid = 0;
    while (wait(NULL) > 0)
        continue;
}
