/* The daemon's agent inside the emulated host: starts monitors and hands them their descriptors. */
#include "boot.h"
#include "file_server.h"
#include "relay.h"
#include "roles.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

struct agent {
    struct relay relay;
    struct watch child_signals;
    struct list monitors;
    pid_t file_server;
    int null, kvm;
};

/* It lasts until the connection is closed, which is after the process has gone. */
struct monitor {
    struct channel connection;
    struct list in_agent;
    pid_t pid;    /* 0 once reaped */
    int lifeline; /* the writing end of the monitor's descriptor 5 */
};

static void free_monitor(struct monitor *monitor)
{
    if (monitor->pid > 0)
        kill(monitor->pid, SIGKILL);
    if (monitor->lifeline >= 0)
        close(monitor->lifeline);
    channel_close_connection(&monitor->connection);
    list_remove(&monitor->in_agent);
    free(monitor);
}

static struct monitor *find_monitor(struct agent *agent, uint64_t id)
{
    struct channel *connection = relay_find_connection(&agent->relay, id);
    return connection ? CONTAINER_OF(connection, struct monitor, connection) : NULL;
}

/* Gives up on a connection. The client sees only its end, so the reason goes to the log. */
static void abandon(struct agent *agent, uint64_t id, int error)
{
    /* ESTALE means that the daemon has closed the connection first. */
    if (error != -ESTALE)
        fprintf(stderr, "agent: gave up on a monitor: %s\n", strerror(-error));
    link_send(&agent->relay.link, FRAME_CLOSE, id, NULL, 0);
    struct monitor *monitor = find_monitor(agent, id);
    if (monitor)
        free_monitor(monitor);
}

static enum verdict inspect(struct channel *connection, struct packet *packet)
{
    (void)connection;
    return packet->descriptors.count == 0 ? PACKET_FORWARD : PACKET_INVALID;
}

static void review(struct channel *connection)
{
    if (connection->broken)
        abandon(CONTAINER_OF(connection->relay, struct agent, relay), connection->id, -EBADMSG);
}

static const struct connection_hooks HOOKS = {.inspect = inspect, .review = review};

static int spawn(const struct agent *agent, struct monitor *monitor, uint64_t executable,
                 int control)
{
    int lifeline[2];
    if (pipe2(lifeline, O_CLOEXEC) < 0)
        return -errno;
    monitor->lifeline = lifeline[1];

    /* By position. Init filled its own low numbers at boot, so no source is also a target. */
    const int inherited[] = {agent->null, agent->null, agent->null,
                             control,     agent->kvm,  lifeline[0]};
    posix_spawn_file_actions_t actions;
    int error = posix_spawn_file_actions_init(&actions);
    for (size_t fd = 0; fd < sizeof inherited / sizeof *inherited && !error; fd++)
        error = posix_spawn_file_actions_adddup2(&actions, inherited[fd], fd);

    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);

    struct file_path path = file_server_path(executable);
    if (!error)
        error = posix_spawn(&monitor->pid, path.text, &actions, &attributes,
                            (char *[]){"mayfly-vmm", NULL}, (char *[]){NULL});
    posix_spawn_file_actions_destroy(&actions);
    close(lifeline[0]);
    return -error;
}

static int start_monitor(struct agent *agent, uint64_t id, uint64_t executable)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return -errno;
    struct monitor *monitor = calloc(1, sizeof *monitor);
    if (!monitor)
        boot_fail("out of memory");

    int error = channel_open_connection(&monitor->connection, &agent->relay, id, ends[0], &HOOKS);
    if (error) {
        free(monitor);
    } else {
        monitor->lifeline = -1;
        list_append(&agent->monitors, &monitor->in_agent);
        error = spawn(agent, monitor, executable, ends[1]);
    }
    close(ends[1]);
    return error;
}

static int attach_stream(struct monitor *monitor, uint64_t id)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) < 0)
        return -errno;
    int error = channel_open_stream(&monitor->connection, id, ends[0]);
    if (!error)
        return channel_attach(&monitor->connection, ends[1]);
    close(ends[1]);
    return error;
}

static int attach_file(struct monitor *monitor, struct attachment file)
{
    struct file_path path = file_server_path(file.id);
    int fd = open(path.text, (int)file.access | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    /* A writable id is attached only once. */
    if (file_is_writable(file.id))
        unlink(path.text);
    return channel_attach(&monitor->connection, fd);
}

static int handle_attachment(struct agent *agent, const struct frame *frame)
{
    struct attachment attachment;
    if (frame_unpack(frame, &attachment, sizeof attachment) < 0)
        return -EPROTO;

    struct monitor *monitor = find_monitor(agent, frame->id);
    int error = 0;
    if (frame->type == FRAME_START)
        error = start_monitor(agent, frame->id, attachment.id);
    else if (monitor && frame->type == FRAME_ATTACH_STREAM)
        error = attach_stream(monitor, attachment.id);
    else if (monitor)
        error = attach_file(monitor, attachment);
    if (error)
        abandon(agent, frame->id, error);
    return 0;
}

static int handle(struct relay *relay, const struct frame *frame)
{
    struct agent *agent = CONTAINER_OF(relay, struct agent, relay);
    switch (frame->type) {
    case FRAME_PING:
        link_send(&relay->link, FRAME_PONG, FRAME_VERSION, NULL, 0);
        return 0;
    case FRAME_FORGET: {
        struct file_path path = file_server_path(frame->id);
        unlink(path.text);
        return 0;
    }
    case FRAME_START:
    case FRAME_ATTACH_STREAM:
    case FRAME_ATTACH_FILE:
        return handle_attachment(agent, frame);
    case FRAME_CLOSE: {
        struct monitor *monitor = find_monitor(agent, frame->id);
        if (monitor)
            free_monitor(monitor);
        return 0;
    }
    default:
        return -EPROTO;
    }
}

static void report_exit(struct agent *agent, pid_t pid)
{
    if (pid == agent->file_server)
        boot_fail("the file server died");
    LIST_EACH (node, &agent->monitors) {
        struct monitor *monitor = CONTAINER_OF(node, struct monitor, in_agent);
        if (monitor->pid == pid) {
            monitor->pid = 0;
            link_send(&agent->relay.link, FRAME_EXITED, monitor->connection.id, NULL, 0);
        }
    }
}

static void reap(struct agent *agent)
{
    struct signalfd_siginfo signal;
    while (read(agent->child_signals.fd, &signal, sizeof signal) > 0)
        continue;
    agent->child_signals.readable = false;
    for (pid_t pid; (pid = waitpid(-1, NULL, WNOHANG)) > 0;)
        report_exit(agent, pid);
}

void run_agent(void)
{
    static struct agent agent;
    boot_mount("root", "/tmpfs", "tmpfs", 0, "mode=755");
    boot_enter_root("/tmpfs");
    boot_mount("tmp", "/tmp", "tmpfs", 0, NULL);

    int child_signals = boot_watch_children();
    agent.file_server = file_server_start();
    boot_raise_priority();
    list_init(&agent.monitors);
    agent.null = must(open("/dev/null", O_RDWR | O_CLOEXEC), "open /dev/null");
    agent.kvm = must(open("/dev/kvm", O_RDWR | O_CLOEXEC), "open /dev/kvm");
    int epoll = must(epoll_create1(EPOLL_CLOEXEC), "create an epoll");
    must(watch_open(&agent.child_signals, epoll, child_signals), "watch for signals");
    must(relay_open(&agent.relay, epoll, boot_open_port(PORT_RELAY, O_NONBLOCK), handle),
         "open the link");

    int error = 0;
    while (!error) {
        watch_wait(epoll, relay_is_busy(&agent.relay) ? 0 : -1);
        if (agent.child_signals.readable)
            reap(&agent);
        error = relay_step(&agent.relay);
    }
    boot_fail("lost the daemon: %s", strerror(-error));
}
