/* Starts a runner, carries its streams, holds it to its limits, and gives its verdict. */
#include "supervisor.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ending.h"
#include "jail.h"
#include "ledger.h"
#include "runner.h"
#include "streams.h"
#include "usage.h"

#define CHECK_INTERVAL_US 20000

/* Wasmtime uses three or four. RLIMIT_NPROC would not hold root to any number. */
#define MOST_THREADS 64

static struct {
    struct channel *channel;
    struct command command; /* only its numbers outlast the next frame */
    unsigned line;
    uint64_t memory_bytes;
    int64_t arrived_us;

    pid_t runner; /* 0 once there is a verdict */
    int status;   /* for usage_read() */
    struct usage usage;

    struct watch library, last_words, timer;
    struct input input;
    struct output outputs[2];
} job;

/* --- Streams --- */

/* Output is read only while the library keeps up. */
static void flush(void)
{
    bool blocked = channel_try_flush(job.channel) == -EAGAIN;
    watch_for(&job.library, EPOLLIN | (blocked ? EPOLLOUT : 0));
    for (int i = 0; i < 2; i++)
        watch_for(&job.outputs[i].watch, job.channel->out.size < FRAME_MAX ? EPOLLIN : 0);
}

static void on_input(struct watch *watch)
{
    input_pump(CONTAINER(watch, struct input, watch), job.channel);
    flush();
}

static void on_output(struct watch *watch)
{
    output_pump(CONTAINER(watch, struct output, watch), job.channel);
    flush();
}

/* --- The end --- */

/* Returns its wait status. */
static int kill_runner(void)
{
    int status = 0;
    if (job.runner > 0) {
        usage_read(job.status, job.runner, &job.usage);
        kill(job.runner, SIGKILL);
        waitpid(job.runner, &status, 0);
    }
    job.runner = 0;
    ledger_write(job.line, 0);
    return status;
}

static void end(uint32_t ending, uint32_t code, const char *message)
{
    kill_runner();
    watch_close(&job.last_words);
    watch_close(&job.timer);
    input_close(&job.input);

    struct verdict verdict = {
        .ending = ending,
        .code = code,
        .wall_ms = (monotonic_us() - job.arrived_us) / 1000,
        .cpu_ms = job.usage.cpu_us / 1000,
        .peak_memory_bytes = job.usage.peak_memory_bytes,
        .message = message,
    };
    for (int i = 0; i < 2; i++) {
        output_finish(&job.outputs[i], job.channel);
        verdict.output_bytes[i] = job.outputs[i].total;
    }
    put_verdict(job.channel, &verdict);
    flush();
}

/* The library checks a verdict, and destroys a sandbox that gives an impossible one. */
static void on_last_words(struct watch *watch)
{
    struct last_words words;
    if (read(watch->fd, &words, sizeof(words)) == sizeof(words)) {
        words.message[sizeof(words.message) - 1] = '\0';
        end(words.ending, words.code, words.message);
        return;
    }
    int status = kill_runner();
    end(ENDED_BY_SIGNAL, WIFSIGNALED(status) ? WTERMSIG(status) : SIGABRT,
        "Wasmtime itself crashed, or was killed from outside");
}

/* --- Limits --- */

static void check_limits(struct watch *timer)
{
    const struct command *command = &job.command;
    int64_t now = monotonic_us();
    usage_read(job.status, job.runner, &job.usage);
    ledger_write(job.line, job.usage.memory_bytes);

    /* One that is only exiting keeps its own status. */
    if (job.usage.is_hidden)
        kill(job.runner, SIGKILL);

    if (command->timeout_ms && (uint64_t)(now - job.arrived_us) / 1000 >= command->timeout_ms)
        end(ENDED_BY_TIMEOUT, SIGKILL, NULL);
    else if (command->cpu_time_ms && job.usage.cpu_us / 1000 >= command->cpu_time_ms)
        end(ENDED_BY_CPU_TIME, SIGKILL, NULL);
    else if (job.usage.memory_bytes > job.memory_bytes || ledger_condemns(job.line))
        end(ENDED_BY_OOM, SIGKILL, NULL);
    else if (job.usage.threads > MOST_THREADS)
        end(ENDED_BY_SIGNAL, SIGKILL, "Wasmtime started too many threads");
    else
        watch_clock(timer, now + CHECK_INTERVAL_US);
}

/* A module can have no handler, so each signal does what it does by default. Wasmtime sees none. */
static void take_signal(uint32_t signal)
{
    switch (signal) {
    case SIGCHLD:
    case SIGURG:
    case SIGWINCH:
        break;
    case SIGSTOP:
    case SIGTSTP:
    case SIGTTIN:
    case SIGTTOU:
        kill(job.runner, SIGSTOP);
        break;
    case SIGCONT:
        kill(job.runner, SIGCONT);
        break;
    default:
        end(ENDED_BY_SIGNAL, signal, NULL);
    }
}

/* --- The library --- */

static void take_frame(struct frame *frame)
{
    if (frame->type == FRAME_SIGNAL) {
        take_signal(wire_get_u32(&frame->body));
        return;
    }
    if (frame->type == FRAME_STDIN)
        input_add(&job.input, frame->body.data, frame->body.size);
    job.input.ended |= frame->type == FRAME_END;
    input_pump(&job.input, job.channel);
}

/* It is always the library that closes first, so that nothing sent to it can be lost. */
static void on_library(struct watch *watch)
{
    (void)watch;
    struct frame frame;
    int error;
    while (!(error = channel_try_receive(job.channel, &frame))) {
        if (job.runner)
            take_frame(&frame);
    }
    if (error != -EAGAIN) {
        kill_runner();
        _exit(0);
    }
    flush();
}

/* --- The start. These return -1 with errno on failure. --- */

/* Our ends never block; the runner's do. */
static int connect_runner(int theirs[4])
{
    struct watch *ours[] = {&job.input.watch, &job.outputs[0].watch, &job.outputs[1].watch,
                            &job.last_words};
    for (int fd = 0; fd <= SUPERVISOR_FD; fd++) {
        int ends[2];
        if ((fd == SUPERVISOR_FD ? socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) : pipe(ends)) < 0)
            return -1;
        ours[fd]->fd = ends[fd == STDIN_FILENO];
        theirs[fd] = ends[fd != STDIN_FILENO];
        if (fcntl(ours[fd]->fd, F_SETFL, O_NONBLOCK) < 0)
            return -1;
    }
    return 0;
}

/* The runner waits until its status is open, as a host may hide that once it is not dumpable. */
static int start_runner(void)
{
    int theirs[4];
    if (connect_runner(theirs) < 0 || ledger_withhold() < 0 || (job.runner = fork_dependent()) < 0)
        return -1;
    if (job.runner == 0)
        runner_become(&job.command, job.memory_bytes, theirs);
    for (int fd = 0; fd <= SUPERVISOR_FD; fd++)
        close(theirs[fd]);

    if ((job.status = usage_open(job.runner)) < 0 ||
        watch_clock(&job.timer, job.arrived_us + CHECK_INTERVAL_US) < 0)
        return -1;
    watch_for(&job.last_words, EPOLLIN);
    input_pump(&job.input, job.channel);
    return write(job.last_words.fd, "", 1) == 1 ? 0 : -1;
}

void supervise(struct channel *channel, const struct command *command, unsigned line)
{
    uint64_t limit = command->max_output_bytes ? command->max_output_bytes : UINT64_MAX;
    bool has_own_limit = command->memory_bytes && command->memory_bytes < ledger_total();
    job.channel = channel;
    job.command = *command;
    job.line = line;
    job.memory_bytes = has_own_limit ? command->memory_bytes : ledger_total();
    job.arrived_us = monotonic_us();
    job.library = (struct watch){.fd = channel->socket, .ready = on_library};
    job.last_words = (struct watch){.fd = -1, .ready = on_last_words};
    job.timer = (struct watch){.fd = -1, .ready = check_limits};
    job.input.watch = (struct watch){.fd = -1, .ready = on_input};
    job.input.ended = !(command->flags & COMMAND_STDIN);
    job.outputs[0] = (struct output){{.fd = -1, .ready = on_output}, FRAME_STDOUT, 0, limit, false};
    job.outputs[1] = (struct output){{.fd = -1, .ready = on_output}, FRAME_STDERR, 0, limit, false};

    if (loop_create() < 0)
        _exit(1);
    if (start_runner() < 0) {
        struct outcome outcome;
        outcome_fail(&outcome, errno, "cannot start the command", NULL);
        end(NEVER_STARTED, CANNOT_PREPARE, outcome.text);
    }
    usage_forswear();
    on_library(&job.library);
    loop_run();
}
