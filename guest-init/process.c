/* Starts children, reaps whatever dies, and says why it did. */
#include "process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "loop.h"
#include "tree.h"

static struct process *processes;

static void finish(struct process *process, int status)
{
    struct verdict verdict = {.ending = ENDED_BY_EXIT, .code = WEXITSTATUS(status)};
    struct start_failure failure;
    if (read(process->failure_pipe, &failure, sizeof(failure)) == sizeof(failure)) {
        verdict.ending = NEVER_STARTED;
        verdict.code = failure.exit_code;
        verdict.message = failure.outcome.text;
    } else if (WIFSIGNALED(status)) {
        bool oom = WTERMSIG(status) == SIGKILL && cgroup_ran_out_of_memory(process->cgroup);
        verdict.ending = oom ? ENDED_BY_OOM : ENDED_BY_SIGNAL;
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
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0;) {
        struct process **link = &processes;
        while (*link && (*link)->pid != pid)
            link = &(*link)->next;
        struct process *process = *link;
        if (process) {
            *link = process->next;
            finish(process, status);
        }
    }
    cgroups_sweep();
}

/* Every other signal is left at its default, which for PID 1 is to be ignored. */
int processes_prepare(void)
{
    static struct watch signals = {.ready = reap};
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGCHLD);
    sigprocmask(SIG_BLOCK, &wanted, NULL);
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

/* Init does not wait for the exec: the child may be frozen, or reading a FIFO called /etc/passwd.
 */
int process_start(struct process *process, const struct command *command,
                  const char *const *const *choices, const int streams[3])
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return -1;
    pid_t pid = process_fork(process, command->memory_bytes, command->pids);
    if (pid == 0) {
        struct start_failure failure = {0};
        payload_exec(command, choices, streams, &failure);
        write_fully(ends[1], &failure, sizeof(failure));
        _exit((int)failure.exit_code);
    }
    int cause = errno;
    close(ends[1]);
    if (pid < 0)
        close(ends[0]);
    else
        process->failure_pipe = ends[0];
    errno = cause;
    return pid < 0 ? -1 : 0;
}

void process_signal(const struct process *process, int signal)
{
    if (signal == SIGKILL)
        cgroup_kill(process->cgroup);
    else if (kill(-process->pid, signal) < 0)
        kill(process->pid, signal); /* it is too young to have its own group */
}
