/* posix_spawn() can give neither a pidfd nor a cgroup, so this does what it does, with both. */
#include "spawn.h"

#include <fcntl.h>
#include <linux/sched.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "arch.h"
#include "channel.h"
#include "descriptors.h"
#include "error.h"
#include "paths.h"

#define STACK_SIZE  (64u << 10)
#define CLONE_FLAGS (CLONE_VM | CLONE_FILES | CLONE_VFORK | CLONE_PIDFD)

struct child {
    const struct spawn *what;
    bool has_handlers; /* the parent's */
    int failure;       /* an errno; the parent sees it, as they share memory */
};

/*
 * The child starts on its parent's table, and copies only as much of it as it needs. With a
 * thousand sandboxes alive, copying and closing the rest would slow every start.
 */
static int take_own_table(const struct spawn *what)
{
    int highest = STDERR_FILENO;
    for (int i = 0; i < what->fd_count; i++)
        highest = what->fds[i] > highest ? what->fds[i] : highest;
    return close_range(highest + 1, ~0u, CLOSE_RANGE_UNSHARE) == 0 ? 0 : unshare(CLONE_FILES);
}

/* Each is first copied out of the way, since one's source may be another's target. */
static int place_descriptors(const struct spawn *what)
{
    int moved[SPAWN_MAX_FDS], null = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int i = 0; i < what->fd_count; i++) {
        int source = what->fds[i] >= 0 ? what->fds[i] : null;
        if ((moved[i] = fcntl(source, F_DUPFD_CLOEXEC, SPAWN_MAX_FDS)) < 0)
            return -1;
    }
    for (int i = 0; i < what->fd_count; i++) {
        if (dup2(moved[i], i) < 0)
            return -1;
    }
    closefrom(what->fd_count);
    return 0;
}

/* This runs in the parent's memory, so none of the parent's handlers may get a turn. */
__attribute__((no_sanitize("address", "thread"))) static int become(void *argument)
{
    struct child *child = argument;
    const uint64_t default_action[4] = {0}, no_signals = 0;
    setsid();

    /* One that is ignored stays so, and a helper must be able to wait and to be stopped. */
    syscall(SYS_rt_sigaction, SIGCHLD, default_action, NULL, sizeof(no_signals));
    syscall(SYS_rt_sigaction, SIGTERM, default_action, NULL, sizeof(no_signals));
    for (int signal = 1; signal < NSIG && child->has_handlers; signal++)
        syscall(SYS_rt_sigaction, signal, default_action, NULL, sizeof(no_signals));
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &no_signals, NULL, sizeof(no_signals));
    if (take_own_table(child->what) == 0 && place_descriptors(child->what) == 0)
        syscall(SYS_execve, child->what->path, child->what->argv, child->what->env);
    child->failure = errno;
    return (int)syscall(SYS_exit, 127);
}

/*
 * Moving a process into a cgroup takes a host-wide lock and milliseconds; being born there takes
 * neither. Only clone3 can do that, or clear every handler at once, and libc has no wrapper for it.
 */
static long clone_anew(struct child *child, char *stack, int *process)
{
    bool in_cgroup = child->what->cgroup >= 0;
    struct clone_args arguments = {
        .flags = CLONE_FLAGS | CLONE_CLEAR_SIGHAND | (in_cgroup ? CLONE_INTO_CGROUP : 0),
        .pidfd = (uintptr_t)process,
        .exit_signal = SIGCHLD,
        .stack = (uintptr_t)stack,
        .stack_size = STACK_SIZE,
        .cgroup = in_cgroup ? child->what->cgroup : 0,
    };
    long result = arch_clone3(&arguments, become, child);
    errno = result < 0 ? (int)-result : 0;
    return result;
}

int spawn(const struct spawn *what)
{
    char *stack =
        mmap(NULL, STACK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (stack == MAP_FAILED)
        return fail_errno("cannot start %s", what->path);

    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    struct child child = {.what = what};
    int process = -1;
    long pid = clone_anew(&child, stack, &process);

    /* Some containers hide clone3. */
    if (pid < 0 && (errno == ENOSYS || errno == EPERM) && what->cgroup < 0) {
        child.has_handlers = true;
        pid = clone(become, stack + STACK_SIZE, CLONE_FLAGS | SIGCHLD, &child, &process);
    }
    int cause = pid < 0 ? errno : child.failure;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    munmap(stack, STACK_SIZE);

    if (!cause)
        return process;
    if (pid > 0)
        spawn_end(process);
    errno = cause;
    if (pid < 0 && what->cgroup >= 0 && cause == EACCES)
        return fail(EACCES,
                    "cannot start %s in its cgroup; only a process that is itself within "
                    "the delegated cgroup may",
                    what->path);
    return fail_errno("cannot start %s%s", what->path,
                      pid < 0 && what->cgroup >= 0 ? " in its cgroup" : "");
}

void spawn_set_aside(int *fd)
{
    const int crowded = 48, aside = 128;
    int moved = *fd >= crowded && *fd < aside ? fcntl(*fd, F_DUPFD_CLOEXEC, aside) : -1;
    if (moved >= 0) {
        close(*fd);
        *fd = moved;
    }
}

void spawn_end(int process)
{
    siginfo_t ending;
    syscall(SYS_pidfd_send_signal, process, SIGKILL, NULL, 0);
    while (waitid((idtype_t)P_PIDFD, process, &ending, WEXITED) < 0 && errno == EINTR)
        continue;
    close(process);
}

void spawn_helper_environment(const char *env[SPAWN_MAX_SETTINGS])
{
    int count = 0;
    env[count++] = "PATH=/usr/local/bin:/usr/bin:/bin";
    for (char **setting = environ; setting && *setting && count < SPAWN_MAX_SETTINGS - 1;
         setting++) {
        if (strncmp(*setting, "MAYFLY_", strlen("MAYFLY_")) == 0)
            env[count++] = *setting;
    }
    env[count] = NULL;
}

int spawn_and_wait(const char *const *argv, int fd, int timeout_ms, char *line, size_t size)
{
    SCOPED int output = memfd_create("helper-output", MFD_CLOEXEC);
    if (output < 0)
        return fail_errno("cannot start %s", argv[0]);
    const char *env[SPAWN_MAX_SETTINGS];
    spawn_helper_environment(env);
    int process = spawn(&(struct spawn){argv[0], argv, env, {-1, output, output, fd}, 4, -1});
    if (process < 0)
        return process;

    struct pollfd ended = {.fd = process, .events = POLLIN};
    int64_t deadline = monotonic_us() + timeout_ms * INT64_C(1000);
    for (int64_t left; !ended.revents && (left = deadline - monotonic_us()) > 0;)
        poll(&ended, 1, (int)(left / 1000 + 1));
    spawn_end(process);

    ssize_t length = pread(output, line, size - 1, 0);
    line[length > 0 ? length : 0] = '\0';
    line[strcspn(line, "\n")] = '\0';
    return ended.revents ? 0 : fail(ETIMEDOUT, "%s did not finish in time", argv[0]);
}

bool spawn_find(const char *name, char path[PATH_MAX])
{
    static const char *const directories[] = {"/usr/local/sbin", "/usr/local/bin", "/usr/sbin",
                                              "/usr/bin"};
    if (name[0] == '/')
        return path_format(path, "%s", name) == 0 && access(path, X_OK) == 0;
    for (size_t i = 0; i < sizeof(directories) / sizeof(directories[0]); i++) {
        if (path_format(path, "%s/%s", directories[i], name) == 0 && access(path, X_OK) == 0)
            return true;
    }
    return false;
}
