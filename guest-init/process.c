/* Starts children, reaps whatever dies, and says why it did. */
#include "process.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "loop.h"
#include "tree.h"

#define FAILURE_FD 3

static struct process *processes;

static void finish(struct process *process, int status)
{
    struct verdict verdict = {.ending = ENDED_BY_EXIT, .code = WEXITSTATUS(status)};
    struct start_failure failure;
    if (read(process->failure_pipe, &failure, sizeof(failure)) == sizeof(failure)) {
        verdict.ending = NEVER_STARTED;
        verdict.code = failure.exit_code;
        verdict.message = failure.outcome.text;
    } else if (cgroup_got_overcrowded(process->cgroup)) {
        verdict.ending = ENDED_BY_SIGNAL;
        verdict.code = SIGKILL;
        verdict.message = "the command had more processes than its limit";
    } else if (cgroup_ran_out_of_memory(process->cgroup)) {
        verdict.ending = ENDED_BY_OOM;
        verdict.code = SIGKILL;
    } else if (WIFSIGNALED(status)) {
        verdict.ending = ENDED_BY_SIGNAL;
        verdict.code = WTERMSIG(status);
    }
    if (process->failure_pipe >= 0)
        close(process->failure_pipe);

    struct cgroup *cgroup = process->cgroup;
    process->pid = 0;
    process->ended(process, &verdict);
    cgroup_retire(cgroup);
}

static void reap(struct watch *signals)
{
    struct signalfd_siginfo signal;
    if (read(signals->fd, &signal, sizeof(signal)) < 0)
        return;
    int status;
    struct rusage usage;
    for (pid_t pid; (pid = wait4(-1, &status, WNOHANG | __WALL, &usage)) > 0;) {
        struct process **link = &processes;
        while (*link && (*link)->pid != pid)
            link = &(*link)->next;
        struct process *process = *link;
        if (process) {
            *link = process->next;
            cgroup_note_peak(process->cgroup, (uint64_t)usage.ru_maxrss << 10);
            finish(process, status);
        }
    }
    cgroups_sweep();
}

/* The rest are blocked and never read: Linux spares PID 1 their defaults, but gVisor does not. */
int processes_prepare(void)
{
    static struct watch signals = {.ready = reap};
    sigset_t all, wanted;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGCHLD);
    signals.fd = signalfd(-1, &wanted, SFD_CLOEXEC | SFD_NONBLOCK);
    watch_for(&signals, EPOLLIN);
    return signals.fd < 0 ? -1 : 0;
}

pid_t process_fork(struct process *process, uint64_t memory_bytes, uint32_t pids)
{
    process->failure_pipe = -1;
    process->cgroup = cgroup_create(memory_bytes, pids);
    if (!process->cgroup)
        return -1;
    pid_t pid = cgroup_fork(process->cgroup);
    if (pid < 0) {
        int cause = errno;
        cgroup_retire(process->cgroup);
        errno = cause;
    } else if (pid > 0) {
        process->pid = pid;
        process->next = processes;
        processes = process;
    }
    return pid;
}

/*
 * To close them at the exec would be too late. The child first follows paths that an earlier
 * payload may have linked to /proc/self/fd, where init's cgroups would be.
 */
int process_leave_init(const struct process *process, const int *kept, int count)
{
    if (cgroup_enter(process->cgroup) < 0)
        return -1;
    for (int fd = 0; fd < count; fd++) {
        if (kept[fd] >= 0 && dup2(kept[fd], fd) < 0)
            return -1;
    }
    return (int)syscall(SYS_close_range, count, INT_MAX, 0);
}

static _Noreturn void become_payload(const struct process *process, const struct command *command,
                                     const char *const *const *choices, const int streams[3],
                                     int failure_pipe)
{
    struct start_failure failure = {.exit_code = 125};
    int kept[] = {streams[0], streams[1], streams[2], [FAILURE_FD] = failure_pipe};
    if (process_leave_init(process, kept, FAILURE_FD + 1) < 0) {
        outcome_fail(&failure.outcome, errno, "cannot start the command", NULL);
    } else {
        fcntl(failure_pipe = FAILURE_FD, F_SETFD, FD_CLOEXEC);
        payload_exec(command, choices, streams, &failure);
    }
    write_fully(failure_pipe, &failure, sizeof(failure));
    _exit((int)failure.exit_code);
}

/* Init does not wait for the exec: the child may be frozen, or reading a FIFO called /etc/passwd.
 */
int process_start(struct process *process, const struct command *command,
                  const char *const *const *choices, const int streams[3])
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return -1;
    pid_t pid = process_fork(process, command->memory_bytes, command->pids);
    if (pid == 0)
        become_payload(process, command, choices, streams, ends[1]);
    int cause = errno;
    close(ends[1]);
    if (pid < 0)
        close(ends[0]);
    else
        process->failure_pipe = ends[0];
    errno = cause;
    return pid < 0 ? -1 : 0;
}

/* A process may be too young to have its own group, or to have joined its cgroup. */
void process_signal(const struct process *process, int signal)
{
    if (signal == SIGKILL)
        cgroup_kill(process->cgroup);
    if (signal == SIGKILL || kill(-process->pid, signal) < 0)
        kill(process->pid, signal);
}
