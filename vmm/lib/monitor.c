/* Starts, questions and ends a monitor. */
#include "monitor.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "channel.h"
#include "descriptors.h"
#include "emuhost.h"
#include "packet.h"
#include "paths.h"
#include "spawn.h"

#define INQUEST_TIMEOUT_MS 5000
#define LARGEST_ERRNO      133

#define OTHER_START_TIMEOUT_MS 600000 /* it may have an image to unpack */
#define TIDYING_TIMEOUT_MS     30000

/* --- Starting --- */

static const struct monitor no_monitor = {
    .control = -1, .process = -1, .lifeline = -1, .listening = PTHREAD_MUTEX_INITIALIZER};

/* Adds the control socket and the lifeline to what the program is given. */
static int launch(struct monitor *monitor, struct spawn program)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno("cannot make the monitor's socket");
    monitor->control = ends[0];
    SCOPED int control = ends[1];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno("cannot make the monitor's lifeline");
    monitor->lifeline = ends[1];
    SCOPED int lifeline = ends[0];

    program.fds[MONITOR_CONTROL_FD] = control;
    program.fds[MONITOR_LIFELINE_FD] = lifeline;
    monitor->process = spawn(&program);
    spawn_set_aside(&monitor->process);
    spawn_set_aside(&monitor->control);
    spawn_set_aside(&monitor->lifeline);
    return monitor->process < 0 ? monitor->process : 0;
}

static int start_here(struct monitor *monitor, const char *path, const struct shape *shape)
{
    SCOPED int kvm = open("/dev/kvm", O_RDWR | O_CLOEXEC);
    if (kvm < 0)
        return fail_errno("/dev/kvm");
    SCOPED int cgroup = -1;
    int error = host_cgroup_create(&monitor->cgroup, shape->cpus, shape->memory_bytes, &cgroup);
    if (error)
        return error;
    return launch(monitor, (struct spawn){
                               .path = path,
                               .argv = (const char *[]){"mayfly-vmm", NULL},
                               .env = (const char *[]){NULL},
                               .fds = {-1, -1, -1, [MONITOR_KVM_FD] = kvm},
                               .fd_count = MONITOR_LIFELINE_FD + 1,
                               .cgroup = cgroup,
                           });
}

int monitor_start(struct monitor *monitor, const struct shape *shape)
{
    *monitor = no_monitor;
    char path[PATH_MAX];
    int error = path_in_place(MAYFLY_INSTALLED, "mayfly-vmm", path);
    if (error)
        return error;
    if (shape->accel == MAYFLY_ACCEL_KVM)
        return start_here(monitor, path, shape);
    monitor->control = emuhost_start_monitor(path);
    return monitor->control < 0 ? monitor->control : 0;
}

static int await(struct monitor *monitor, uint32_t wanted, int timeout_ms);

int monitor_start_other(struct monitor *monitor, const char *const *argv, const int files[2])
{
    *monitor = no_monitor;
    monitor->tidies_up = true;
    char path[PATH_MAX];
    const char *env[SPAWN_MAX_SETTINGS];
    spawn_helper_environment(env);
    struct spawn program = {
        .path = path,
        .argv = argv,
        .env = env,
        .fds = {-1, -1, -1, -1, -1, -1, [MONITOR_FILES_FD] = files[0], files[1]},
        .fd_count = MONITOR_FILES_FD + 2,
        .cgroup = -1,
    };
    int error = path_in_place(MAYFLY_INSTALLED, argv[0], path);
    error = error ? error : launch(monitor, program);
    return error ? error : await(monitor, REPORT_RUNNING, OTHER_START_TIMEOUT_MS);
}

/* --- Listening. All of this holds `listening`. --- */

static const char *system_call_name(uint32_t number)
{
    static const char names[] =
#include "names.h"
        ;
    size_t at = 0;
    for (; at < sizeof(names) - 1 && number > 0; number--)
        at += strlen(names + at) + 1;
    return at < sizeof(names) - 1 ? names + at : "unknown";
}

static int code_of(const struct control_report *report)
{
    return report->code >= 1 && report->code <= LARGEST_ERRNO ? (int)report->code : EIO;
}

/* Remembers the failure that has just been worded, for everyone who asks later. */
static int record_ending(struct monitor *monitor, int error)
{
    monitor_kill(monitor);
    monitor->last_words = strdup(mayfly_error());
    return monitor->ending = error;
}

static int recall_ending(const struct monitor *monitor)
{
    return fail(-monitor->ending, "%s", monitor->last_words ? monitor->last_words : "it has ended");
}

static void keep_console(struct monitor *monitor, const char *text, size_t size)
{
    char *kept = realloc(monitor->console, size + 1);
    if (!kept)
        return;
    size_t length = 0;
    for (size_t i = 0; i < size; i++) {
        if (text[i] != '\r')
            kept[length++] = text[i];
    }
    make_printable(kept, length, "\n\t");
    kept[length] = '\0';
    monitor->console = kept;
}

static int receive_report(struct monitor *monitor, int timeout_ms, struct control_report *report)
{
    const ssize_t least = offsetof(struct control_report, console);
    int64_t deadline = monotonic_us() + timeout_ms * INT64_C(1000);
    ssize_t size;
    /* ECONNRESET says that a request went unread. The monitor's last words are still to come. */
    while ((size = recv(monitor->control, report, sizeof(*report), MSG_DONTWAIT)) < 0 &&
           (errno == EAGAIN || errno == ECONNRESET)) {
        int64_t left = deadline - monotonic_us();
        if (left <= 0)
            return fail(ETIMEDOUT, "the sandbox's monitor stopped answering");
        poll(&(struct pollfd){.fd = monitor->control, .events = POLLIN}, 1, (int)(left / 1000 + 1));
    }
    if (size <= 0)
        return fail(EPIPE, "the sandbox was killed");
    if (size < least || report->version != CONTROL_VERSION)
        return fail(EPROTO, "the sandbox's monitor sent a malformed report");
    report->message[sizeof(report->message) - 1] = '\0';
    if (report->type >= REPORT_CONSOLE)
        keep_console(monitor, report->console, size - least);
    return 0;
}

static int await(struct monitor *monitor, uint32_t wanted, int timeout_ms)
{
    struct control_report report;
    int error = receive_report(monitor, timeout_ms, &report);
    if (!error && report.type == wanted) {
        if (wanted == REPORT_RUNNING)
            monitor->layers = report.code;
        bool unsaved = wanted == REPORT_SAVED && report.code;
        return unsaved ? fail(code_of(&report), "cannot write %s", report.message) : 0;
    }
    if (error)
        return record_ending(monitor, error);

    if (report.type == REPORT_FAILED)
        error = fail(code_of(&report), "%s", report.message);
    else if (report.type == REPORT_GUEST_HALTED)
        error = fail(EPIPE, "%s", report.message);
    else if (report.type == REPORT_VIOLATION)
        error = fail(EPERM, "seccomp killed the monitor for the forbidden system call %s (%u)",
                     system_call_name(report.code), report.code);
    else
        error = fail(EPROTO, "the sandbox's monitor answered out of turn");
    return record_ending(monitor, error);
}

/* --- Talking --- */

static int send_request(const struct monitor *monitor, struct control_request request,
                        const int *fds, size_t fd_count)
{
    request.version = CONTROL_VERSION;
    return packet_send(monitor->control, &request, sizeof(request), fds, fd_count);
}

static bool means_gone(int error)
{
    return error == -EPIPE || error == -ECONNRESET || error == -ETIMEDOUT;
}

int monitor_ask_then(struct monitor *monitor, struct control_request request, const int *fds,
                     size_t fd_count, int timeout_ms, uint32_t then)
{
    uint32_t answer = request.type == CONTROL_CONSOLE   ? REPORT_CONSOLE
                      : request.type <= CONTROL_RESTORE ? REPORT_RUNNING
                                                        : REPORT_SAVED;
    pthread_mutex_lock(&monitor->listening);
    int error = monitor->ending ? 0 : send_request(monitor, request, fds, fd_count);
    if (!error && then)
        error = send_request(monitor, (struct control_request){.type = then}, NULL, 0);
    if (monitor->ending)
        error = recall_ending(monitor);
    else if (!error || means_gone(error))
        error = await(monitor, answer, timeout_ms);
    else
        error = fail(-error, "cannot reach the sandbox's monitor: %s", strerror(-error));
    pthread_mutex_unlock(&monitor->listening);
    return error;
}

int monitor_ask(struct monitor *monitor, struct control_request request, const int *fds,
                size_t fd_count, int timeout_ms)
{
    return monitor_ask_then(monitor, request, fds, fd_count, timeout_ms, 0);
}

int monitor_inquest(struct monitor *monitor, char console[CONSOLE_SIZE + 1])
{
    int error = monitor_ask(monitor, (struct control_request){.type = CONTROL_CONSOLE}, NULL, 0,
                            INQUEST_TIMEOUT_MS);
    pthread_mutex_lock(&monitor->listening);
    snprintf(console, CONSOLE_SIZE + 1, "%s", monitor->console ? monitor->console : "");
    pthread_mutex_unlock(&monitor->listening);
    return error;
}

int monitor_tell(struct monitor *monitor, struct control_request request, const int *fds,
                 size_t fd_count)
{
    char console[CONSOLE_SIZE + 1];
    int error = send_request(monitor, request, fds, fd_count);
    int ending = means_gone(error) ? monitor_inquest(monitor, console) : 0;
    if (!error || ending)
        return ending;
    return fail(-error, "cannot reach the sandbox's monitor: %s", strerror(-error));
}

int monitor_open_stream(struct monitor *monitor, enum control_request_type type, uint32_t port)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno("cannot make a socket");
    SCOPED int ours = ends[0];
    SCOPED int theirs = ends[1];

    /* With room for all that a guest may send ahead, the monitor need not copy it to a backlog. */
    setsockopt(theirs, SOL_SOCKET, SO_SNDBUF, &(int){STREAM_BUFFER_BYTES}, sizeof(int));
    int error =
        monitor_tell(monitor, (struct control_request){.type = type, .port = port}, &theirs, 1);
    return error ? error : take_fd(&ours);
}

/* --- Ending --- */

void monitor_kill(struct monitor *monitor)
{
    if (monitor->process >= 0 && !monitor->tidies_up)
        syscall(SYS_pidfd_send_signal, monitor->process, SIGKILL, NULL, 0);
    if (monitor->control >= 0)
        shutdown(monitor->control, SHUT_RDWR);
}

struct remains {
    int process;
    bool tidies_up;
    struct host_cgroup cgroup;
};

static void bury(struct remains *remains)
{
    if (remains->process >= 0 && remains->tidies_up)
        poll(&(struct pollfd){.fd = remains->process, .events = POLLIN}, 1, TIDYING_TIMEOUT_MS);
    if (remains->process >= 0)
        spawn_end(remains->process);
    host_cgroup_remove(&remains->cgroup);
}

static void *bury_and_free(void *remains)
{
    bury(remains);
    free(remains);
    return NULL;
}

/* KVM takes tens of milliseconds to destroy a machine. A thread that takes no signals waits. */
static bool bury_later(const struct remains *remains)
{
    struct remains *copy = malloc(sizeof(*copy));
    if (!copy)
        return false;
    *copy = *remains;
    sigset_t all;
    sigfillset(&all);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, 256 << 10);
    pthread_attr_setsigmask_np(&attributes, &all);
    pthread_t thread;
    bool started = pthread_create(&thread, &attributes, bury_and_free, copy) == 0;
    pthread_attr_destroy(&attributes);
    if (!started)
        free(copy);
    return started;
}

void monitor_free(struct monitor *monitor)
{
    monitor_kill(monitor);
    struct remains remains = {take_fd(&monitor->process), monitor->tidies_up, monitor->cgroup};
    if (remains.process < 0 || !bury_later(&remains))
        bury(&remains);
    close_fd(&monitor->control);
    close_fd(&monitor->lifeline);
    free(monitor->last_words);
    free(monitor->console);
    *monitor = no_monitor;
}
