/* The daemon's life: boot, listen, serve, and leave when idle. */
#include "daemon.h"

#include "console.h"
#include "qemu.h"
#include "server.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

/* Deadlines are whole seconds, so looking at the clock this often is enough. */
#define TICK_MS 250

struct daemon {
    const struct home *home;
    const struct settings *settings;
    int epoll;
    struct qemu qemu;
    struct console console;
    struct server server;
    struct watch listener;
    struct watch stop_signals;
    int64_t pinged_at, used_at;
};

int64_t monotonic_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static bool has_passed(int64_t since_ms, unsigned seconds)
{
    return monotonic_ms() - since_ms >= seconds * 1000LL;
}

static int watch_stop_signals(struct daemon *daemon)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigprocmask(SIG_SETMASK, &signals, NULL);
    /* A broken link and an oversized file are errors to pass on. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    return watch_open(&daemon->stop_signals, daemon->epoll, signalfd(-1, &signals, SFD_CLOEXEC));
}

static void ping(struct daemon *daemon)
{
    if (daemon->server.awaiting_pong)
        return;
    daemon->pinged_at = monotonic_ms();
    server_ping(&daemon->server);
}

/* Does the work that there is. A failure is the end of the emulated host. */
static int step(struct daemon *daemon)
{
    int error = server_step(&daemon->server);
    if (error)
        return error;
    if (daemon->server.awaiting_pong &&
        has_passed(daemon->pinged_at, daemon->settings->timeout_seconds))
        return -ETIMEDOUT;
    console_step(&daemon->console);
    return daemon->stop_signals.readable ? -ECANCELED : 0;
}

static void await_work(struct daemon *daemon)
{
    bool busy = server_is_busy(&daemon->server) || daemon->console.watch.readable;
    watch_wait(daemon->epoll, busy ? 0 : TICK_MS);
}

/* Call it after qemu_kill, when QEMU's last words are all there to be read. */
static int explain(struct daemon *daemon, int error, struct failure *failure)
{
    daemon->console.watch.readable = true;
    while (daemon->console.watch.readable)
        console_step(&daemon->console);

    switch (error) {
    case -ECANCELED:
        return fail(failure, -error, "the emulated host was told to stop; start it again");
    case -ETIMEDOUT:
        return fail(failure, -error,
                    "the emulated host did not answer within %u s; see %s/" HOME_LOG
                    ", or raise MAYFLY_EMUHOST_TIMEOUT",
                    daemon->settings->timeout_seconds, daemon->home->path);
    case -EPIPE:
        return fail(failure, -error, "the emulated host stopped (%s); see %s/" HOME_LOG,
                    daemon->console.last_line, daemon->home->path);
    default:
        return fail(failure, -error, "the link to the emulated host failed: %s; run make",
                    strerror(-error));
    }
}

static int start(struct daemon *daemon, int log, struct report *report)
{
    struct failure *message = &report->message;
    struct machine machine;
    const struct settings *settings = daemon->settings;
    int error = machine_init(&machine, "agent", settings->cpus, settings->memory_mib, message);
    if (error)
        return error;

    struct failure reason;
    bool jailed = qemu_can_be_jailed(&machine, &reason);
    if (!jailed)
        fail(message, 0, "warning: only its own system call filter confines QEMU: %s", reason.text);

    daemon->epoll = epoll_create1(EPOLL_CLOEXEC);
    if (watch_stop_signals(daemon) < 0)
        return fail(message, EMFILE, "cannot watch for signals; raise the limit on open files");
    struct qemu *qemu = &daemon->qemu;
    error = qemu_start(qemu, &machine, jailed, message);
    if (error)
        return error;
    if (console_open(&daemon->console, daemon->epoll, qemu->console, log) < 0 ||
        server_open(&daemon->server, daemon->epoll, qemu->relay, qemu->files) < 0)
        return fail(message, ENOMEM, "cannot watch QEMU; free some memory");
    return 0;
}

static int listen_for_clients(struct daemon *daemon, struct failure *failure)
{
    int fd = home_listen(daemon->home, failure);
    if (fd < 0)
        return fd;
    if (watch_open(&daemon->listener, daemon->epoll, fd) < 0)
        return fail(failure, ENOMEM, "cannot watch the socket; free some memory");
    return 0;
}

static int boot(struct daemon *daemon, struct failure *failure)
{
    ping(daemon);
    int error;
    while (!(error = step(daemon)) && daemon->server.awaiting_pong)
        await_work(daemon);
    if (!error)
        return listen_for_clients(daemon, failure);
    qemu_kill(&daemon->qemu);
    return explain(daemon, error, failure);
}

/* When descriptors run out, the listener stays readable and a later tick tries again. */
static void accept_clients(struct daemon *daemon)
{
    while (daemon->listener.readable) {
        int fd = accept4(daemon->listener.fd, NULL, NULL, SOCK_CLOEXEC);
        if (fd < 0) {
            daemon->listener.readable = errno != EAGAIN;
            return;
        }
        server_adopt(&daemon->server, fd);
        /* Otherwise a steady flow of clients would keep a hung emulated host from going idle. */
        ping(daemon);
    }
}

/*
 * Stops listening, and returns false unless a client got in first. After the shutdown every
 * connect() either is already in the queue or is refused, so no client is accepted and then
 * dropped.
 */
static bool serves_latecomers(struct daemon *daemon)
{
    shutdown(daemon->listener.fd, SHUT_RD);
    daemon->listener.readable = true;
    accept_clients(daemon);
    watch_close(&daemon->listener);
    if (list_is_empty(&daemon->server.clients))
        return false;

    /* If this fails, the latecomers are still served, and the next idle time ends the daemon. */
    struct failure ignored;
    listen_for_clients(daemon, &ignored);
    return true;
}

static int serve(struct daemon *daemon)
{
    daemon->used_at = monotonic_ms();
    for (;;) {
        accept_clients(daemon);
        if (!list_is_empty(&daemon->server.clients))
            daemon->used_at = monotonic_ms();
        else if (has_passed(daemon->used_at, daemon->settings->idle_seconds) &&
                 !serves_latecomers(daemon))
            return 0;

        int error = step(daemon);
        if (error)
            return error;
        await_work(daemon);
    }
}

void daemon_run(const struct home *home, const struct settings *settings, int launcher)
{
    struct daemon daemon = {.home = home, .settings = settings};
    int log = openat(home->directory, HOME_LOG, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

    struct report report = {0};
    report.failed = start(&daemon, log, &report) < 0 || boot(&daemon, &report.message) < 0;
    if (report.message.text[0])
        dprintf(log, "%s\n", report.message.text);
    if (report.failed)
        qemu_kill(&daemon.qemu);
    if (write(launcher, &report, sizeof report) < 0)
        dprintf(log, "the launcher did not wait\n");
    close(launcher);
    if (report.failed)
        return;

    int error = serve(&daemon);
    home_remove_socket(home);
    watch_close(&daemon.listener);
    qemu_kill(&daemon.qemu);
    server_close(&daemon.server);
    if (error && error != -ECANCELED) {
        explain(&daemon, error, &report.message);
        dprintf(log, "%s\n", report.message.text);
    }
}
