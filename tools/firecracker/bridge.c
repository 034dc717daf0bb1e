/*
 * Carries vsock connections, each on a thread of its own.
 *
 * The monitor joins sockets to connections and says nothing of how they fare, so this infers it:
 * see was_accepted() and stand_by().
 */
#include "bridge.h"

#include <dirent.h>
#include <libgen.h>
#include <limits.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/socket.h>

#include "descriptors.h"
#include "relay.h"
#include "sockets.h"
#include "values.h"

/* Each thread holds one of the monitor's 512 streams, and for a moment perhaps two. */
#define MOST_PORTS       32
#define STANDBY_PER_PORT 8
#define MOST_THREADS     (MOST_PORTS * STANDBY_PER_PORT + 120)

#define FIRST_HOST_PORT 0x40000000u /* the monitor numbers its calls from here */
#define NOBODYS_PORT    UINT32_MAX  /* VMADDR_PORT_ANY, which nothing can listen on */
#define ANSWER_MS       300000
#define FINISH_MS       5000

struct call {
    int socket;
    uint32_t port;
};

static struct {
    struct monitor *monitor;
    int listener, changes;
    const char *path;
    char directory[PATH_MAX];
    pthread_mutex_t starting; /* held until the ports pass to the thread that watches */
    uint32_t ports[MOST_PORTS];
    unsigned port_count;
    atomic_uint threads;
    pthread_mutex_t calling; /* keeps `calls` in step with the monitor's count */
    uint32_t calls;
} bridge = {.starting = PTHREAD_MUTEX_INITIALIZER, .calling = PTHREAD_MUTEX_INITIALIZER};

/* --- Either way --- */

struct errand {
    void (*carry)(struct call call);
    struct call call;
};

static void *run_errand(void *argument)
{
    struct errand *errand = argument;
    errand->carry(errand->call);
    close(errand->call.socket);
    free(errand);
    bridge.threads--;
    return NULL;
}

/* Takes the call's socket, which may be a negative errno. */
static bool carry_on_thread(void (*carry)(struct call call), struct call call)
{
    struct errand *errand = malloc(sizeof(*errand));
    pthread_t thread;
    if (errand)
        *errand = (struct errand){carry, call};
    if (++bridge.threads <= MOST_THREADS && errand && call.socket >= 0 &&
        pthread_create(&thread, NULL, run_errand, errand) == 0)
        return pthread_detach(thread) == 0;
    bridge.threads--;
    free(errand);
    close_fd(&call.socket);
    return false;
}

/* All relays share one pipe. A pump never waits, so the threads lose little by taking turns. */
static bool pump(struct relay *relay)
{
    static pthread_mutex_t pumping = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&pumping);
    bool can_pump = relays_prepare() == 0;
    if (can_pump)
        relay_pump(relay);
    pthread_mutex_unlock(&pumping);
    return can_pump && !relay_is_over(relay);
}

static void join(int first, int second)
{
    struct relay relay = {.sockets = {first, second}};
    while (pump(&relay)) {
        struct pollfd waits[2];
        for (int side = 0; side < 2; side++) {
            short events = relay_events(&relay, side);
            waits[side] = (struct pollfd){events ? relay.sockets[side] : -1, events, 0};
        }
        poll(waits, 2, -1);
    }
    relay_free(&relay);
}

static bool ended_in_silence(int stream)
{
    char byte;
    ssize_t size = recv(stream, &byte, 1, MSG_PEEK | MSG_DONTWAIT);
    return size == 0 || (size < 0 && errno != EAGAIN);
}

/* False if `other` hangs up first. It may be -1. */
static bool await_input(int stream, int other)
{
    struct pollfd waits[] = {{stream, POLLIN, 0}, {other, 0, 0}};
    return TEMP_FAILURE_RETRY(poll(waits, 2, -1)) > 0 && waits[0].revents;
}

/* --- From the host --- */

/* A byte at a time, as whatever follows the line is the guest's. */
static bool read_port(int caller, uint32_t *port)
{
    static const char verb[] = "CONNECT ";
    char line[32] = "";
    for (size_t length = 0; length < sizeof(line) - 1; length++) {
        if (!await_input(caller, -1) || read(caller, &line[length], 1) != 1 || !line[length])
            return false;
        if (line[length] == '\n')
            return strncasecmp(line, verb, strlen(verb)) == 0 &&
                   !parse_count(line + strlen(verb), port);
    }
    return false;
}

static int call_guest(uint32_t port, uint32_t *host_port)
{
    pthread_mutex_lock(&bridge.calling);
    int stream = monitor_open_stream(bridge.monitor, CONTROL_CONNECT, port);
    if (stream >= 0)
        *host_port = FIRST_HOST_PORT + bridge.calls++ % FIRST_HOST_PORT;
    pthread_mutex_unlock(&bridge.calling);
    return stream;
}

/*
 * A guest answers calls in order, so once a later call has been refused, this one has had its
 * answer. It takes two: calls that wait for the guest's driver reach it in any order.
 */
static bool was_accepted(int stream, int caller)
{
    for (int round = 0; round < 2; round++) {
        SCOPED int later = call_guest(NOBODYS_PORT, &(uint32_t){0});
        if (later < 0 || !await_input(later, caller))
            return false;
    }
    return !ended_in_silence(stream);
}

static void carry_to_guest(struct call call)
{
    uint32_t host_port = 0;
    if (!read_port(call.socket, &call.port))
        return;
    SCOPED int stream = call_guest(call.port, &host_port);
    if (stream < 0 || !was_accepted(stream, call.socket))
        return;
    dprintf(call.socket, "OK %u\n", host_port);
    join(call.socket, stream);
}

/* --- From the guest --- */

static void stand_by(struct call call);

static bool post_standby(uint32_t port)
{
    return carry_on_thread(
        stand_by, (struct call){monitor_open_stream(bridge.monitor, CONTROL_ACCEPT, port), port});
}

static bool monitor_lives(void)
{
    return monitor_ask(bridge.monitor, (struct control_request){.type = CONTROL_CONSOLE}, NULL, 0,
                       ANSWER_MS) == 0;
}

/*
 * Holds a stream that waits for the guest's next call. The call shows when the guest sends or
 * closes. With no room for a successor, the call is dropped and this thread stays at its post.
 */
static void stand_by(struct call call)
{
    SCOPED int replacement = -1;
    for (int stream = call.socket; stream >= 0 && await_input(stream, -1); stream = replacement) {
        bool lives = monitor_lives();
        if (!lives && ended_in_silence(stream))
            return;
        if (!lives || post_standby(call.port)) {
            char path[PATH_MAX];
            snprintf(path, sizeof(path), "%s_%u", bridge.path, call.port);
            SCOPED int host = socket_connect(path);
            if (host >= 0)
                join(stream, host);
            return;
        }
        shutdown(stream, SHUT_RDWR);
        close_fd(&replacement);
        replacement = monitor_open_stream(bridge.monitor, CONTROL_ACCEPT, call.port);
    }
}

static void open_port(uint32_t port)
{
    for (unsigned i = 0; i < bridge.port_count; i++) {
        if (bridge.ports[i] == port)
            return;
    }
    if (bridge.port_count == MOST_PORTS)
        return;
    bridge.ports[bridge.port_count++] = port;
    for (int i = 0; i < STANDBY_PER_PORT; i++)
        post_standby(port);
}

static void open_listed_ports(void)
{
    const char *name = strrchr(bridge.path, '/') ? strrchr(bridge.path, '/') + 1 : bridge.path;
    size_t length = strlen(name);
    DIR *directory = opendir(bridge.directory);
    for (struct dirent *entry; directory && (entry = readdir(directory));) {
        uint32_t port;
        if (strncmp(entry->d_name, name, length) == 0 && entry->d_name[length] == '_' &&
            !parse_count(entry->d_name + length + 1, &port))
            open_port(port);
    }
    if (directory)
        closedir(directory);
}

/* --- The bridge --- */

/* New ports come first: a caller may be about to tell the guest of one. */
static void *watch(void *unused)
{
    struct pollfd waits[] = {{bridge.changes, POLLIN, 0}, {bridge.listener, POLLIN, 0}};
    pthread_mutex_lock(&bridge.starting);
    pthread_mutex_unlock(&bridge.starting);
    while (TEMP_FAILURE_RETRY(poll(waits, 2, -1)) > 0) {
        char events[4096];
        if (read(bridge.changes, events, sizeof(events)) > 0)
            open_listed_ports();
        if (!waits[1].revents)
            continue;
        int caller = accept4(bridge.listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (!carry_on_thread(carry_to_guest, (struct call){.socket = caller}))
            usleep(10000); /* something has run out */
    }
    return unused;
}

int bridge_start(struct monitor *monitor, int listener, const char *path)
{
    char copy[PATH_MAX];
    snprintf(copy, sizeof(copy), "%s", path);
    snprintf(bridge.directory, sizeof(bridge.directory), "%s", dirname(copy));
    SCOPED int changes = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (changes < 0 || inotify_add_watch(changes, bridge.directory, IN_CREATE | IN_MOVED_TO) < 0)
        return fail_errno("cannot watch %s for sockets", bridge.directory);
    bridge.monitor = monitor;
    bridge.listener = listener;
    bridge.path = path;
    bridge.changes = changes;

    pthread_t thread;
    pthread_mutex_lock(&bridge.starting);
    int cause = pthread_create(&thread, NULL, watch, NULL);
    if (!cause) {
        take_fd(&changes);
        open_listed_ports();
    }
    pthread_mutex_unlock(&bridge.starting);
    return cause ? fail(cause, "cannot start a thread: %s", strerror(cause)) : 0;
}

void bridge_finish(void)
{
    for (int waited_ms = 0; bridge.threads > 0 && waited_ms < FINISH_MS; waited_ms++)
        usleep(1000);
}
