/* A running command: moves its frames without ever blocking, and knows when to give up on it. */
#include "exec.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "command.h"
#include "connections.h"
#include "descriptors.h"
#include "overtime.h"
#include "sandbox.h"
#include "sized.h"
#include "tier.h"
#include "transcript.h"

#define AT_ONCE        1 /* as a time to be woken at */
#define LARGEST_SIGNAL 64

struct mayfly_exec {
    pthread_mutex_t lock;
    struct request request;
    struct transcript transcript;
    struct overtime overtime;
    int64_t started_us;
    uint64_t connections_before;

    /* The caller's one descriptor: the socket, and an alarm for all work that is not the socket's.
     */
    int epoll, alarm;
    uint32_t socket_events;
    int64_t alarm_us;

    struct byte_queue input; /* what the guest has no credit for yet */
    bool stdin_open, end_owed, writable_owed;
};

static void set_alarm(mayfly_exec *exec, int64_t when_us)
{
    struct itimerspec when = {0};
    if (when_us != NO_DEADLINE)
        when.it_value = (struct timespec){when_us / 1000000, when_us % 1000000 * 1000};
    if (when_us != exec->alarm_us)
        timerfd_settime(exec->alarm, TFD_TIMER_ABSTIME, &when, NULL);
    exec->alarm_us = when_us;
}

static size_t stdin_room(const mayfly_exec *exec)
{
    return STDIN_WINDOW - exec->transcript.stdin_owed;
}

/* A guest that has stopped reading gets no more. Whether it has gone is for receiving to say. */
static void send_pending(mayfly_exec *exec)
{
    struct channel *channel = &exec->request.channel;
    while (exec->input.size > 0 && stdin_room(exec) > 0 && channel->out.size < STDIN_WINDOW) {
        size_t size = exec->input.size < stdin_room(exec) ? exec->input.size : stdin_room(exec);
        size = size < FRAME_MAX ? size : FRAME_MAX;
        channel_put(channel, FRAME_STDIN, queue_front(&exec->input), size);
        queue_drop(&exec->input, size);
        exec->transcript.stdin_owed += size;
    }
    if (exec->end_owed && exec->input.size == 0) {
        channel_put(channel, FRAME_END, NULL, 0);
        exec->end_owed = false;
    }
    int error = channel_try_flush(channel);
    bool more = error == -EAGAIN || (!error && exec->input.size && stdin_room(exec));
    uint32_t events = EPOLLIN | (more ? EPOLLOUT : 0);
    if (events != exec->socket_events)
        epoll_ctl(exec->epoll, EPOLL_CTL_MOD, channel->socket,
                  &(struct epoll_event){.events = events});
    exec->socket_events = events;
}

/* --- Starting --- */

static int make_descriptor(mayfly_exec *exec)
{
    struct epoll_event readable = {.events = exec->socket_events = EPOLLIN};
    if ((exec->epoll = epoll_create1(EPOLL_CLOEXEC)) < 0 ||
        (exec->alarm = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC)) < 0 ||
        epoll_ctl(exec->epoll, EPOLL_CTL_ADD, exec->alarm, &readable) < 0 ||
        epoll_ctl(exec->epoll, EPOLL_CTL_ADD, exec->request.channel.socket, &readable) < 0)
        return fail_errno("cannot make an exec's descriptor");
    return 0;
}

static int start(mayfly_exec *exec, mayfly_sandbox *sandbox, const struct mayfly_command *given)
{
    struct command command;
    int error;
    if ((error = command_translate(given, &command)) ||
        (error = tier_check_command(sandbox->tier, &command)) ||
        (error = request_open(&exec->request, sandbox)) || (error = make_descriptor(exec)))
        return error;
    put_command(&exec->request.channel, &command);
    if (exec->request.channel.out.size > COMMAND_MAX)
        return fail(E2BIG, "a command can be %u MiB, with its arguments and environment",
                    COMMAND_MAX >> 20);
    queue_append(&exec->input, given->input, given->input_size);
    if (exec->input.failed || exec->request.channel.out.failed)
        return fail(ENOMEM, "there is no memory for the command");

    exec->stdin_open = given->open_stdin;
    exec->end_owed = !given->open_stdin && (given->input_size || given->terminal);
    exec->transcript = (struct transcript){
        .timeout_ms = command.timeout_ms,
        .cpu_time_ms = command.cpu_time_ms,
        .max_output_bytes = command.max_output_bytes,
        .expects_value = given->language == MAYFLY_PYTHON,
        .result.isolation = mayfly_isolation(sandbox),
    };
    exec->started_us = monotonic_us();
    exec->connections_before = connections_mark(sandbox->network.log);
    exec->overtime = overtime_from(exec->started_us, command.timeout_ms,
                                   sandbox->shape.accel == MAYFLY_ACCEL_EMULATED);
    send_pending(exec);
    set_alarm(exec, overtime_begin_wait(&exec->overtime, exec->started_us));
    return 0;
}

int mayfly_exec_start(mayfly_sandbox *sandbox, const struct mayfly_command *given,
                      mayfly_exec **out)
{
    struct mayfly_command command;
    *out = NULL;
    int error = read_sized(&command, sizeof(command), given, "mayfly_command");
    if (error)
        return error;
    mayfly_exec *exec = malloc(sizeof(*exec));
    if (!exec)
        return fail_errno("cannot make an exec");
    *exec = (mayfly_exec){
        .lock = PTHREAD_MUTEX_INITIALIZER, .epoll = -1, .alarm = -1, .alarm_us = NO_DEADLINE};
    if ((error = start(exec, sandbox, &command)))
        mayfly_exec_free(exec);
    else
        *out = exec;
    return error;
}

void mayfly_exec_free(mayfly_exec *exec)
{
    if (!exec)
        return;
    request_close(&exec->request);
    close_fd(&exec->epoll);
    close_fd(&exec->alarm);
    queue_free(&exec->input);
    result_free_parts(&exec->transcript.result);
    free(exec);
}

/* --- Events --- */

/* A guest that cannot even end a command on time is of no more use, so all of it goes. */
static void give_up(mayfly_exec *exec, int error)
{
    mayfly_sandbox *sandbox = exec->request.sandbox;
    char console[CONSOLE_SIZE + 1];
    int ending = monitor_inquest(&sandbox->monitor, console);
    enum mayfly_status status = ending == -EDQUOT ? MAYFLY_OOM : MAYFLY_ERROR;
    if (!ending && error == -ETIMEDOUT) {
        status = MAYFLY_TIMEOUT;
        monitor_kill(&sandbox->monitor);
        error_set("the guest gave no verdict after the timeout, and was killed");
    } else {
        request_broke(&exec->request, error);
    }
    transcript_cut_short(&exec->transcript, status, console);
    exec->transcript.result.wall_ms = (monotonic_us() - exec->started_us) / 1000;
}

/* Returns 1 with output, 0 after any other frame, or a negative errno. */
static int receive(mayfly_exec *exec, struct mayfly_event *event, int64_t now)
{
    struct frame frame;
    int error = channel_try_receive(&exec->request.channel, &frame);
    if (error == -EAGAIN && overtime_is_up(&exec->overtime))
        return -ETIMEDOUT;
    if (error)
        return error;
    if (overtime_spend_bytes(&exec->overtime, now, FRAME_HEADER_SIZE + frame.body.size))
        return -ETIMEDOUT;
    return transcript_take(&exec->transcript, &frame, event);
}

static bool can_write(const mayfly_exec *exec)
{
    return exec->input.size == 0 && stdin_room(exec) > 0;
}

/* Takes at most one frame, so that no guest can keep it from returning. */
static bool step(mayfly_exec *exec, struct mayfly_event *event)
{
    int64_t now = monotonic_us();
    int received = 0;
    if (!exec->transcript.done) {
        if (!exec->request.sandbox->paused)
            overtime_end_wait(&exec->overtime, now);
        received = receive(exec, event, now);
        if (received < 0 && received != -EAGAIN)
            give_up(exec, received);
        if (exec->transcript.done)
            connections_collect(exec->request.sandbox->network.log, exec->connections_before,
                                &exec->transcript.result);
        send_pending(exec);
    }

    bool writable = exec->writable_owed && can_write(exec);
    if (exec->transcript.done) {
        *event = (struct mayfly_event){.type = MAYFLY_DONE, .result = &exec->transcript.result};
    } else if (received <= 0 && writable) {
        *event = (struct mayfly_event){.type = MAYFLY_WRITABLE};
        exec->writable_owed = false;
    }
    set_alarm(exec, received == -EAGAIN ? overtime_begin_wait(&exec->overtime, now) : AT_ONCE);
    return exec->transcript.done || received > 0 || writable;
}

int mayfly_exec_next(mayfly_exec *exec, struct mayfly_event *event, int timeout_ms)
{
    int64_t until = monotonic_us() + timeout_ms * INT64_C(1000);
    for (;;) {
        pthread_mutex_lock(&exec->lock);
        bool found = step(exec, event);
        pthread_mutex_unlock(&exec->lock);
        int64_t left = until - monotonic_us();
        if (found || (timeout_ms >= 0 && left <= 0))
            return found;
        poll(&(struct pollfd){.fd = exec->epoll, .events = POLLIN}, 1,
             timeout_ms < 0 ? -1 : (int)((left + 999) / 1000));
    }
}

struct mayfly_result exec_take_result(mayfly_exec *exec)
{
    struct mayfly_result taken = exec->transcript.result;
    exec->transcript.result = (struct mayfly_result){0};
    return taken;
}

int mayfly_exec_fd(const mayfly_exec *exec)
{
    return exec->epoll;
}

/* --- Talking to the command --- */

static ssize_t take_input(mayfly_exec *exec, const void *data, size_t size)
{
    if (!exec->stdin_open || exec->transcript.done)
        return fail(EPIPE, "the command's stdin is closed");
    exec->writable_owed = size > 0 && !can_write(exec);
    if (exec->writable_owed)
        return fail(EAGAIN, "the command has yet to read what it was sent");
    size = size < stdin_room(exec) ? size : stdin_room(exec);
    queue_append(&exec->input, data, size);
    if (exec->input.failed)
        return fail(ENOMEM, "there is no memory for the command's input");
    send_pending(exec);
    return (ssize_t)size;
}

ssize_t mayfly_exec_write(mayfly_exec *exec, const void *data, size_t size)
{
    pthread_mutex_lock(&exec->lock);
    ssize_t taken = take_input(exec, data, size);
    pthread_mutex_unlock(&exec->lock);
    return taken;
}

int mayfly_exec_close_stdin(mayfly_exec *exec)
{
    pthread_mutex_lock(&exec->lock);
    exec->end_owed |= exec->stdin_open;
    exec->stdin_open = exec->writable_owed = false;
    send_pending(exec);
    pthread_mutex_unlock(&exec->lock);
    return 0;
}

static int send_numbers(mayfly_exec *exec, enum frame_type type, uint32_t first, uint32_t second)
{
    struct channel *channel = &exec->request.channel;
    pthread_mutex_lock(&exec->lock);
    bool done = exec->transcript.done;
    if (!done) {
        wire_put_u32(channel_begin(channel, type), first);
        if (type == FRAME_RESIZE)
            wire_put_u32(&channel->out, second);
        channel_end(channel);
        send_pending(exec);
    }
    pthread_mutex_unlock(&exec->lock);
    return done ? fail(ESRCH, "the command has ended") : 0;
}

int mayfly_exec_signal(mayfly_exec *exec, int signal)
{
    if (signal < 1 || signal > LARGEST_SIGNAL)
        return fail(EINVAL, "there is no signal number %d", signal);
    return send_numbers(exec, FRAME_SIGNAL, signal, 0);
}

int mayfly_exec_resize(mayfly_exec *exec, uint16_t rows, uint16_t columns)
{
    return send_numbers(exec, FRAME_RESIZE, rows, columns);
}
