/* The inner half of run.sh: runs one command on the outer machine's files and reports on it. */
#include "boot.h"
#include "roles.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

/* cache=loose assumes that nobody else changes the files, and in return caches and maps them. */
#define SHARE_OPTIONS "trans=virtio,version=9p2000.L,msize=512000,cache=loose"

enum {
    OUTPUTS = 2, /* standard output and standard error */
    EXIT_NOT_EXECUTABLE = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_SIGNAL_BASE = 128,
};

/* The command gets a pipe and not the file, which `>/dev/stdout` would truncate. */
struct output {
    int pipe[2];
    int file;
};

struct job {
    char **directory;
    char **arguments;
    char **environment;
    struct output outputs[OUTPUTS];
    int status_file;
};

/* Reads a file of NUL-terminated strings into a NULL-terminated array. */
static char **read_list(const char *path)
{
    FILE *file = fopen(path, "re");
    if (!file)
        boot_fail("cannot read %s: %m", path);

    char **list = NULL;
    for (size_t count = 0;; count++) {
        list = reallocarray(list, count + 1, sizeof *list);
        if (!list)
            boot_fail("out of memory");
        list[count] = NULL;
        if (getdelim(&list[count], &(size_t){0}, '\0', file) < 0) {
            free(list[count]);
            list[count] = NULL;
            fclose(file);
            return list;
        }
    }
}

static int open_result(const char *path)
{
    return must(open(path, O_WRONLY | O_CLOEXEC), "open a file of the job");
}

static struct job read_job(void)
{
    /* Not cached, so a write has reached run.sh when it returns. */
    boot_mount("job", "/job", "9p", 0, "trans=virtio,msize=512000");
    return (struct job){
        .directory = read_list("/job/directory"),
        .arguments = read_list("/job/arguments"),
        .environment = read_list("/job/environment"),
        .outputs = {{.file = open_result("/job/stdout")}, {.file = open_result("/job/stderr")}},
        .status_file = open_result("/job/status"),
    };
}

/* The first directory is the current one. The others must stay in sight, even if they are in /tmp.
 */
static void mount_files(char *const *directories)
{
    boot_mount("root", "/share", "9p", MS_RDONLY, SHARE_OPTIONS);
    boot_enter_root("/share");
    int covered = must(open("/tmp", O_PATH | O_CLOEXEC), "open /tmp");
    boot_mount("tmp", "/tmp", "tmpfs", 0, "size=90%");
    for (char *const *kept = directories + 1; *kept; kept++) {
        char source[PATH_MAX];
        if (strncmp(*kept, "/tmp/", strlen("/tmp/")) != 0)
            continue;
        snprintf(source, sizeof source, "/proc/self/fd/%d%s", covered, *kept + strlen("/tmp"));
        boot_mount(source, *kept, NULL, MS_BIND, NULL);
    }
    close(covered);
    boot_mount("run", "/run", "tmpfs", 0, "mode=755");
    boot_mount("cgroup", "/sys/fs/cgroup", "cgroup2", 0, NULL);
    boot_write_file("/sys/fs/cgroup/cgroup.subtree_control", "+cpu +memory +pids");
    boot_mount("directory", directories[0], "9p", 0, SHARE_OPTIONS);
    must(chdir(directories[0]), "enter the current directory");
}

static _Noreturn void become_command(const struct job *job)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setsid();
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    for (int i = 0; i < OUTPUTS; i++)
        dup2(job->outputs[i].pipe[1], STDOUT_FILENO + i);

    environ = job->environment;
    execvp(job->arguments[0], job->arguments);
    int status = errno == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_EXECUTABLE;
    fprintf(stderr, "run.sh: cannot run %s: %m\n", job->arguments[0]);
    _exit(status);
}

/* Moves what one read yields to the file, and returns how much that was. */
static ssize_t forward(const struct output *output)
{
    static char buffer[64 * 1024];
    ssize_t length = read(output->pipe[0], buffer, sizeof buffer);
    for (ssize_t done = 0; done < length;)
        done += must(write(output->file, buffer + done, length - done), "pass on output");
    return length;
}

/* Forwards output and reaps orphans until the command ends. Returns its status as a shell would. */
static int supervise(pid_t command, int child_signals, const struct output *outputs)
{
    struct pollfd events[] = {
        {.fd = outputs[0].pipe[0], .events = POLLIN},
        {.fd = outputs[1].pipe[0], .events = POLLIN},
        {.fd = child_signals, .events = POLLIN},
    };
    for (;;) {
        poll(events, OUTPUTS + 1, -1);
        for (int i = 0; i < OUTPUTS; i++)
            if (events[i].revents)
                forward(&outputs[i]);
        if (!events[OUTPUTS].revents)
            continue;

        struct signalfd_siginfo signal;
        must(read(child_signals, &signal, sizeof signal), "read a signal");
        int status;
        for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
            if (pid == command)
                return WIFEXITED(status) ? WEXITSTATUS(status)
                                         : EXIT_SIGNAL_BASE + WTERMSIG(status);
    }
}

void run_command(void)
{
    struct job job = read_job();
    if (!job.directory[0] || !job.arguments[0])
        boot_fail("the job lacks a directory or a command");
    mount_files(job.directory);

    struct output *outputs = job.outputs;
    for (int i = 0; i < OUTPUTS; i++)
        must(pipe2(outputs[i].pipe, O_CLOEXEC), "make a pipe");
    int child_signals = boot_watch_children();
    pid_t command = must(fork(), "fork");
    if (command == 0)
        become_command(&job);
    int status = supervise(command, child_signals, outputs);

    /* With every other writer dead, the pipes end after their last byte. */
    kill(-1, SIGKILL);
    for (int i = 0; i < OUTPUTS; i++) {
        close(outputs[i].pipe[1]);
        while (forward(&outputs[i]) > 0)
            continue;
    }
    sync();
    dprintf(job.status_file, "%d\n", status);
    boot_stop();
}
