/* Speaks to init directly, so that every monitor's guest is asked the same thing in the same way.
 */
#include "machine.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "paths.h"
#include "probe.h"
#include "sandbox.h"
#include "spawn.h"

const struct parts *machine_parts(void)
{
    static struct parts parts;
    if (!*parts.kernel) {
        must(path_in_place(MAYFLY_INSTALLED, "vmlinux", parts.kernel));
        must(path_in_place(MAYFLY_INSTALLED, "initramfs", parts.initramfs));
        must(path_in_place(MAYFLY_IMAGES, "default", parts.image));
        must(path_of_cache(parts.scratch));
    }
    return &parts;
}

bool machine_find(const char *name, char path[PATH_MAX])
{
    for (const char *rest = getenv("PATH"); rest && *rest; rest += *rest == ':') {
        int length = (int)strcspn(rest, ":");
        if (path_format(path, "%.*s/%s", length, rest, name) == 0 && access(path, X_OK) == 0)
            return true;
        rest += length;
    }
    return false;
}

void machine_await_init(int stream)
{
    struct channel channel;
    struct frame frame;
    struct outcome outcome = {0};
    channel_init(&channel, stream, FRAME_MAX, TIME_LIMIT_MS);
    if (channel_receive(&channel, &frame) || !get_done(frame.body, &outcome) || outcome.code)
        die("a peer's guest did not boot: %s", outcome.text);
    channel_close(&channel);
}

bool machine_begin(const struct machine *machine, const char *const *argv, struct channel *channel)
{
    channel_init(channel, machine->call(machine, INIT_PORT), FRAME_MAX, TIME_LIMIT_MS);
    const mayfly_sandbox *ours = machine->process < 0 ? machine->context : NULL;
    put_hello(channel, &(struct hello){.epoch = ours ? ours->epoch : 1,
                                       .time_ns = time(NULL) * UINT64_C(1000000000)});
    put_command(channel,
                &(struct command){.argv = argv, .timeout_ms = TIME_LIMIT_MS, .pids = 1024});
    return channel->socket >= 0 && channel_flush(channel) == 0;
}

/* A restored QEMU resets vsock, and may drop a new stream without a word until it is used again. */
static int await_verdict(struct channel *channel, struct frame *frame)
{
    struct pollfd answer = {.fd = channel->socket, .events = POLLIN};
    for (int patience_ms = 20; poll(&answer, 1, patience_ms) == 0 && patience_ms < 60000;) {
        channel_put(channel, FRAME_PING, NULL, 0);
        channel_flush(channel);
        patience_ms *= 8;
    }
    return channel_receive(channel, frame);
}

void machine_run(const struct machine *machine, const char *const *argv)
{
    double deadline = now_ms() + 60000;
    for (bool done = false; !done;) {
        struct channel channel;
        struct frame frame;
        struct verdict verdict;
        done = machine_begin(machine, argv, &channel) && await_verdict(&channel, &frame) == 0;
        if (done ? frame.type != FRAME_VERDICT || !get_verdict(frame.body, &verdict) || verdict.code
                 : now_ms() > deadline)
            die("%s failed in a guest", argv[0]);
        channel_close(&channel);
    }
}

void machine_stop(struct machine *machine)
{
    if (machine->process >= 0)
        spawn_end(machine->process);
    else
        mayfly_destroy(machine->context);
    settle();
}

static int call_ours(const struct machine *machine, uint32_t port)
{
    mayfly_sandbox *sandbox = machine->context;
    int stream = must(monitor_open_stream(&sandbox->monitor, CONTROL_CONNECT, port));
    fcntl(stream, F_SETFL, 0);
    return stream;
}

void mayfly_machine(struct machine *machine, const char *const *allow)
{
    *machine = (struct machine){call_ours, -1, create((struct mayfly_options){.allow = allow})};
}
