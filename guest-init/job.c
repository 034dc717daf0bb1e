/* Holds a command to its limits, and gives its verdict. */
#include "job.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "program.h"
#include "session.h"

#define NEVER                 INT64_MAX
#define SHORTEST_CPU_CHECK_US 10000
#define DELIVERY_PATIENCE_US  5000000
#define INTERRUPTS            3
#define INTERRUPT_INTERVAL_US 1000000

static struct job *jobs;

static struct channel *channel_of(const struct job *job)
{
    return job->connection ? &job->connection->channel : NULL;
}

static uint64_t cpu_used_us(const struct job *job)
{
    return job->process ? cgroup_cpu_us(job->process->cgroup) - job->cpu_before_us : 0;
}

/* --- Streams --- */

void job_pace(struct job *job)
{
    bool keeping_up = !job->connection || job->connection->channel.out.size < FRAME_MAX;
    for (int i = 0; i < 2; i++)
        watch_for(&job->outputs[i].watch, keeping_up ? EPOLLIN : 0);
}

static void pump(struct job *job, struct output *output)
{
    if (output)
        output_pump(output, channel_of(job));
    else
        input_pump(&job->input, channel_of(job));
    if (job->connection)
        connection_flush(job->connection);
    job_pace(job);
}

static void on_stdin(struct watch *watch)
{
    pump(CONTAINER(watch, struct job, input.watch), NULL);
}

static void on_stdout(struct watch *watch)
{
    struct job *job = CONTAINER(watch, struct job, outputs[0].watch);
    pump(job, &job->outputs[0]);
}

static void on_stderr(struct watch *watch)
{
    struct job *job = CONTAINER(watch, struct job, outputs[1].watch);
    pump(job, &job->outputs[1]);
}

/* --- Limits --- */

static void send_signal(struct job *job, int signal)
{
    if (!job->process)
        job_end(job, &(struct verdict){.ending = ENDED_BY_SIGNAL, .code = signal}, NULL);
    else if (job->session && signal != SIGKILL)
        session_signal(job->session, signal);
    else
        process_signal(job->process, signal);
}

/*
 * A session is first interrupted, in the hope of keeping what it has built up. Once is not enough:
 * a child that the shell was just starting misses it.
 */
static void stop(struct job *job)
{
    bool gently = job->session && job->stops < INTERRUPTS;
    job->stops++;
    watch_clock(&job->timer, monotonic_us() + INTERRUPT_INTERVAL_US);
    send_signal(job, gently ? SIGINT : SIGKILL);
}

static int64_t deadline_us(const struct job *job)
{
    uint64_t timeout_ms = job->command.timeout_ms;
    return timeout_ms ? job->arrived_us + (int64_t)timeout_ms * 1000 : NEVER;
}

/* CPU time has no alarm, so it is checked again when all the CPUs together could have spent it. */
static int64_t next_check_us(const struct job *job, int64_t now, uint64_t cpu_us)
{
    if (!job->command.cpu_time_ms)
        return deadline_us(job);
    int64_t cpu_left = (int64_t)(job->command.cpu_time_ms * 1000 - cpu_us);
    int64_t soonest = now + cpu_left / sysconf(_SC_NPROCESSORS_ONLN) + SHORTEST_CPU_CHECK_US;
    return soonest < deadline_us(job) ? soonest : deadline_us(job);
}

static void check_limits(struct watch *timer)
{
    struct job *job = CONTAINER(timer, struct job, timer);
    int64_t now = monotonic_us();
    uint64_t cpu_us = cpu_used_us(job);
    if (!job->stops && now >= deadline_us(job))
        job->limit_reached = ENDED_BY_TIMEOUT;
    else if (!job->stops && job->command.cpu_time_ms && cpu_us / 1000 >= job->command.cpu_time_ms)
        job->limit_reached = ENDED_BY_CPU_TIME;

    if (job->stops || job->limit_reached != ENDED_BY_EXIT)
        stop(job);
    else
        watch_clock(timer, next_check_us(job, now, cpu_us));
}

/* --- Life --- */

bool job_create(struct connection *connection, struct wire_reader request)
{
    struct job *job = calloc(1, sizeof(*job));
    if (!job)
        return false;
    job->request = malloc(request.size + 1);
    if (job->request)
        request.data = memcpy(job->request, request.data, request.size);
    if (!job->request || !get_command(request, &job->command)) {
        command_free(&job->command);
        free(job->request);
        free(job);
        return false;
    }

    uint64_t limit = job->command.max_output_bytes ? job->command.max_output_bytes : UINT64_MAX;
    job->input.watch = (struct watch){.fd = -1, .ready = on_stdin};
    job->outputs[0] =
        (struct output){{.fd = -1, .ready = on_stdout}, FRAME_STDOUT, 0, limit, false};
    job->outputs[1] =
        (struct output){{.fd = -1, .ready = on_stderr}, FRAME_STDERR, 0, limit, false};
    job->timer = (struct watch){.fd = -1, .ready = check_limits};
    job->arrived_us = monotonic_us();
    job->connection = connection;
    connection->job = job;
    job->next = jobs;
    jobs = job;

    if (job->command.timeout_ms || job->command.cpu_time_ms)
        watch_clock(&job->timer, next_check_us(job, job->arrived_us, 0));
    if (job->command.language == LANGUAGE_PROGRAM)
        program_start(job);
    else
        session_submit(job);
    return true;
}

void job_begin(struct job *job, struct process *process)
{
    job->process = process;
    job->cpu_before_us = job->session ? cgroup_cpu_us(process->cgroup) : 0;
    cgroup_begin_job(process->cgroup);
    job_pace(job);
}

void job_take_frame(struct job *job, const struct frame *frame)
{
    struct wire_reader body = frame->body;
    if (frame->type == FRAME_STDIN) {
        program_add_input(job, body.data, body.size);
        input_pump(&job->input, channel_of(job));
    } else if (frame->type == FRAME_END) {
        program_end_input(job);
        input_pump(&job->input, channel_of(job));
    } else if (frame->type == FRAME_SIGNAL) {
        send_signal(job, (int)wire_get_u32(&body));
    } else if (frame->type == FRAME_RESIZE) {
        uint32_t rows = wire_get_u32(&body);
        program_resize(job, rows, wire_get_u32(&body));
    }
}

void job_abandon(struct job *job, uint64_t epoch)
{
    job->connection = NULL;
    job->abandoned_in = epoch;
    job_pace(job);
}

void jobs_kill_abandoned(uint64_t epoch)
{
    for (struct job *job = jobs, *next; job; job = next) {
        next = job->next;
        if (!job->connection && job->abandoned_in == epoch && !job->stops)
            stop(job);
    }
}

static void free_job(struct job *job)
{
    struct job **link = &jobs;
    while (*link != job)
        link = &(*link)->next;
    *link = job->next;
    if (job->session)
        session_forget(job);
    input_close(&job->input);
    watch_close(&job->timer);
    command_free(&job->command);
    free(job->request);
    free(job);
}

void job_end(struct job *job, struct verdict *verdict, const struct byte_queue *value)
{
    struct channel *channel = channel_of(job);
    for (int i = 0; i < 2; i++) {
        output_finish(&job->outputs[i], channel);
        verdict->output_bytes[i] = job->outputs[i].total;
    }
    if (job->limit_reached != ENDED_BY_EXIT) {
        verdict->code = job->session && !verdict->session_ended ? SIGINT : SIGKILL;
        verdict->ending = job->limit_reached;
    }
    verdict->wall_ms = (monotonic_us() - job->arrived_us) / 1000;
    verdict->cpu_ms = cpu_used_us(job) / 1000;
    verdict->peak_memory_bytes = job->process ? cgroup_end_job(job->process->cgroup) : 0;

    if (channel) {
        if (value)
            channel_put(channel, FRAME_VALUE, queue_front(value), value->size);
        put_verdict(channel, verdict);
        job->connection->job = NULL;
        int64_t latest = monotonic_us() + DELIVERY_PATIENCE_US;
        connection_flush_after_network(job->connection, job->arrived_us,
                                       latest < deadline_us(job) ? latest : deadline_us(job));
    }
    free_job(job);
}

void job_fail(struct job *job, const char *what)
{
    struct outcome outcome;
    outcome_fail(&outcome, errno, what, NULL);
    job_end(job, &(struct verdict){.ending = NEVER_STARTED, .code = 125, .message = outcome.text},
            NULL);
}
