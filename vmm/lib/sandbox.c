/* A sandbox's lifetime, and its connections to init. */
#include "sandbox.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <time.h>

#include "accel.h"
#include "descriptors.h"
#include "tier.h"

/* Half of what the monitor's vsock can carry. The rest is for the network. */
#define MAX_REQUESTS 256

static int allocate(const struct tier *tier, const struct shape *shape, mayfly_sandbox **sandbox)
{
    if (!(*sandbox = malloc(sizeof(**sandbox))))
        return fail_errno("cannot make a sandbox");
    **sandbox = (mayfly_sandbox){
        .tier = tier,
        .shape = *shape,
        .network = NETWORK_NONE,
        .image = -1,
        .disk = -1,
        .ancestor = -1,
        .references = 1,
        .copying = PTHREAD_MUTEX_INITIALIZER,
    };
    return 0;
}

int sandbox_new(const struct shape *shape, mayfly_sandbox **sandbox)
{
    int error = allocate(&tier_microvm, shape, sandbox);
    return error ? error : monitor_start(&(*sandbox)->monitor, shape);
}

int sandbox_new_in(const struct tier *tier, const struct shape *shape, const char *const *argv,
                   const int files[2], mayfly_sandbox **sandbox)
{
    int error = allocate(tier, shape, sandbox);
    if (error)
        return error;
    (*sandbox)->epoch = 1;
    return monitor_start_other(&(*sandbox)->monitor, argv, files);
}

static void release(mayfly_sandbox *sandbox)
{
    if (--sandbox->references > 0)
        return;
    network_free(&sandbox->network);
    monitor_free(&sandbox->monitor);
    free(sandbox);
}

void mayfly_destroy(mayfly_sandbox *sandbox)
{
    if (!sandbox)
        return;
    sandbox->destroyed = true;

    /* Closed first, so that it is the dying monitor that waits for a large disk to be freed. */
    close_fd(&sandbox->image);
    close_fd(&sandbox->disk);
    close_fd(&sandbox->ancestor);
    network_kill(&sandbox->network);
    monitor_kill(&sandbox->monitor);
    release(sandbox);
}

void mayfly_kill(mayfly_sandbox *sandbox)
{
    sandbox->destroyed = true;
    monitor_kill(&sandbox->monitor);
    pthread_mutex_lock(&sandbox->network.lock);
    close_fd(&sandbox->network.lifeline);
    pthread_mutex_unlock(&sandbox->network.lock);
}

bool mayfly_alive(const mayfly_sandbox *sandbox)
{
    struct pollfd hangup = {.fd = sandbox->monitor.control, .events = POLLRDHUP};
    return poll(&hangup, 1, 0) <= 0;
}

const char *mayfly_isolation(const mayfly_sandbox *sandbox)
{
    return sandbox->tier == &tier_microvm ? accel_name(sandbox->shape.accel) : sandbox->tier->name;
}

/* Any connection may be a clone's first, so each brings what a new clone needs. */
static int greet(struct request *request)
{
    struct hello hello = {.epoch = request->sandbox->epoch};
    struct timespec now;
    if (TEMP_FAILURE_RETRY(getrandom(hello.seed, sizeof(hello.seed), 0)) != sizeof(hello.seed))
        return fail_errno("cannot get random bytes for the guest");
    clock_gettime(CLOCK_REALTIME, &now);
    hello.time_ns = now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
    put_hello(&request->channel, &hello);
    return 0;
}

int request_open(struct request *request, mayfly_sandbox *sandbox)
{
    request->sandbox = sandbox;
    int socket =
        sandbox->references++ > MAX_REQUESTS
            ? fail(EBUSY, "a sandbox can have %d execs and files open at once", MAX_REQUESTS)
            : monitor_open_stream(&sandbox->monitor, CONTROL_CONNECT, INIT_PORT);
    channel_init(&request->channel, socket, FRAME_MAX, GUEST_PATIENCE_MS);
    int error = socket < 0 ? socket : greet(request);
    if (error)
        request_close(request);
    return error;
}

/* A child of the host program may hold a copy of the socket, so closing it is not enough. */
void request_close(struct request *request)
{
    if (!request->sandbox)
        return;
    if (request->channel.socket >= 0)
        shutdown(request->channel.socket, SHUT_RDWR);
    channel_close(&request->channel);
    release(request->sandbox);
    request->sandbox = NULL;
}

int request_broke(struct request *request, int error)
{
    mayfly_sandbox *sandbox = request->sandbox;
    char console[CONSOLE_SIZE + 1];
    if (sandbox->destroyed)
        return fail(EPIPE, "the sandbox was destroyed");
    if (error == -ENOMEM)
        return fail(ENOMEM, "the host has run out of memory");
    int ending = monitor_inquest(&sandbox->monitor, console);
    if (ending)
        return ending;
    if (error == -ETIMEDOUT)
        return fail(ETIMEDOUT, "the guest stopped answering");
    if (error != -EPROTO)
        return fail(EPIPE, "the guest dropped the request; it may be out of memory");
    monitor_kill(&sandbox->monitor);
    return fail(EPROTO, "the guest broke the protocol, and was killed");
}

int request_take_done(struct request *request, const struct frame *frame)
{
    struct outcome outcome;
    if (frame->type != FRAME_DONE || !get_done(frame->body, &outcome))
        return request_broke(request, -EPROTO);
    return outcome.code ? fail(outcome.code, "%s", outcome.text) : 0;
}

/* A guest that stops reading may have said why. */
int request_finish(struct request *request)
{
    struct frame frame;
    int error = channel_flush(&request->channel);
    if (!error || error == -EPIPE)
        error = channel_receive(&request->channel, &frame);
    return error ? request_broke(request, error) : request_take_done(request, &frame);
}

int request_simply(struct request *request, mayfly_sandbox *sandbox, enum frame_type type)
{
    int error = request_open(request, sandbox);
    if (error)
        return error;
    channel_put(&request->channel, type, NULL, 0);
    return request_finish(request);
}
