/*
 * Runs the making of an image in a worker process, and the tools that it needs under the worker.
 *
 * The worker may be stopped at any instruction, because its parent owns the workspace and cleans
 * up. So no other code looks for signals. The worker leads a process group of its own, which lets
 * it interrupt a tool together with everything that the tool started.
 */
#include "process.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "report.h"
#include "util.h"

/* Of the signals that end a program, this is the one on which every tool cleans up. */
#define STOP_SIGNAL SIGINT

static sigset_t held;
static volatile sig_atomic_t stopping, tool_running;

void signals_hold(void)
{
    static const int endings[] = {SIGINT, SIGTERM, SIGHUP};
    sigemptyset(&held);
    sigaddset(&held, SIGCHLD);
    signal(SIGCHLD, SIG_DFL);
    for (size_t i = 0; i < COUNT(endings); i++) {
        struct sigaction action;
        if (sigaction(endings[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&held, endings[i]);
    }
    sigprocmask(SIG_BLOCK, &held, NULL);
}

void signals_release(void)
{
    sigprocmask(SIG_UNBLOCK, &held, NULL);
}

/* With a tool running, the worker stays to read its output, and keeps the workspace locked. */
static void stop_worker(int number)
{
    if (!tool_running)
        _exit(EXIT_MAYFLY);
    if (!stopping) {
        stopping = true;
        kill(0, number);
    }
}

static _Noreturn void become_worker(pid_t parent, int report, int (*work)(void *), void *argument)
{
    struct sigaction action = {.sa_handler = stop_worker, .sa_flags = SA_RESTART};
    sigaction(STOP_SIGNAL, &action, NULL);
    if (setsid() < 0 || prctl(PR_SET_PDEATHSIG, STOP_SIGNAL) < 0 || getppid() != parent)
        _exit(EXIT_MAYFLY);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);

    int error = work(argument);
    if (error)
        dprintf(report, "%s", failure());
    _exit(error ? EXIT_MAYFLY : 0);
}

/* Returns the signal that interrupted the wait, or 0. */
static int await_worker(pid_t worker, int *status)
{
    int interruption = 0;
    while (waitpid(worker, status, WNOHANG) == 0) {
        int number = sigwaitinfo(&held, NULL);
        if (number > 0 && number != SIGCHLD) {
            interruption = number;
            kill(worker, STOP_SIGNAL);
        }
    }
    return interruption;
}

int worker_run(int (*work)(void *), void *argument)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return fail_errno("cannot make a pipe");
    CLEANUP(close_fd) int reading = ends[0];
    CLEANUP(close_fd) int writing = ends[1];

    /* Even if the signal is ignored here, the worker must not miss it while it sets itself up. */
    sigset_t stop, before;
    sigemptyset(&stop);
    sigaddset(&stop, STOP_SIGNAL);
    sigprocmask(SIG_BLOCK, &stop, &before);
    pid_t parent = getpid(), worker = fork();
    if (worker == 0)
        become_worker(parent, writing, work, argument);
    sigprocmask(SIG_SETMASK, &before, NULL);
    if (worker < 0)
        return fail_errno("cannot start a process");

    int status = 0, interruption = await_worker(worker, &status);
    if (interruption) {
        raise(interruption); /* it stays pending until signals_release() */
        return fail(EINTR, "interrupted");
    }
    if (WIFSIGNALED(status))
        return fail(EIO, "the making of the image ended early: %s", strsignal(WTERMSIG(status)));
    if (WEXITSTATUS(status) == 0)
        return 0;
    char cause[1024] = "";
    return fail(EIO, "%s", read(reading, cause, sizeof(cause) - 1) > 0 ? cause : "interrupted");
}

void tool_log_cause(struct tool_log *log, const char *cause)
{
    if (!log->certain)
        snprintf(log->cause, sizeof(log->cause), "%s", cause);
    log->certain = true;
}

static int spawn(const struct tool *tool, int messages, pid_t *child)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    if (tool->input)
        posix_spawn_file_actions_adddup2(&actions, tool->input, STDIN_FILENO);
    else
        posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, tool->output ? tool->output : messages,
                                     STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, messages, STDERR_FILENO);
    posix_spawn_file_actions_addfchdir_np(&actions, tool->directory);

    sigset_t all;
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);

    const char *name = tool->argv[0];
    int code = posix_spawnp(child, name, &actions, &attributes, (char **)tool->argv, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    if (code == ENOENT)
        return fail(ENOENT, "%s is not installed; install the package of that name", name);
    return code ? fail(code, "cannot run %s: %s", name, strerror(code)) : 0;
}

static void read_messages(const struct tool *tool, FILE *messages, struct tool_log *log)
{
    char buffer[4096];
    while (fgets(buffer, sizeof(buffer), messages)) {
        char *line = trim(buffer);
        if (!*line || stopping)
            continue;
        if (!log->certain)
            snprintf(log->cause, sizeof(log->cause), "%.500s", line);
        if (tool->read)
            tool->read(line, log);
    }
}

int tool_run(const struct tool *tool)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno("cannot make a pipe");
    CLEANUP(close_stream) FILE *messages = fdopen(ends[0], "r");

    tool_running = true;
    pid_t child = -1;
    int error = messages ? spawn(tool, ends[1], &child) : fail_memory();
    close(ends[1]);
    struct tool_log log = {.cause = "it gave no reason"};
    int status = 0;
    if (!error) {
        if (stopping) /* perhaps before the tool was there to be told */
            kill(0, STOP_SIGNAL);
        read_messages(tool, messages, &log);
        waitpid(child, &status, 0);
    }
    tool_running = false;

    if (stopping)
        _exit(EXIT_MAYFLY);
    if (WIFSIGNALED(status))
        return fail(EIO, "%s was killed: %s", tool->argv[0], strsignal(WTERMSIG(status)));
    return WEXITSTATUS(status) ? fail(EIO, "%s", log.cause) : error;
}
