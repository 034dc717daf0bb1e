/* Keeps sessions, and feeds each its jobs in order. */
#include "session.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "foreground.h"
#include "interpreters.h"
#include "text_file.h"

struct session {
    uint32_t language;
    char *name;
    struct process process; /* its pid is 0 while none is running */
    int commands;           /* its stdin */
    struct job *queue;      /* the first is running if it has a process */

    /* Of the running job. */
    char id[20];
    struct pids background;
    struct watch uptake; /* closed once the session has taken the job up */
    sigset_t held;       /* the signals that wait for that */
    struct watch status;
    struct byte_queue answer;

    struct session *next;
};

static int spool;
static struct session *sessions;

void sessions_prepare(int directory)
{
    spool = directory;
}

/* --- The spool --- */

static int open_fifo(const struct session *session, int number)
{
    char name[32];
    snprintf(name, sizeof(name), "%s.%d", session->id, number);
    if (mkfifoat(spool, name, 0666) < 0)
        return -1;
    return openat(spool, name, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
}

/* The spool cannot be listed, so a random name keeps one user's code from another. */
static int fill_spool(struct session *session, struct job *job)
{
    uint64_t id;
    if (getrandom(&id, sizeof(id), 0) < 0)
        return -1;
    snprintf(session->id, sizeof(session->id), "%" PRIx64, id);
    if (text_write(spool, session->id, job->command.code) < 0 ||
        (session->uptake.fd = open_fifo(session, 0)) < 0 ||
        (job->outputs[0].watch.fd = open_fifo(session, 1)) < 0 ||
        (job->outputs[1].watch.fd = open_fifo(session, 2)) < 0)
        return -1;
    return session->status.fd = open_fifo(session, 3);
}

static void clear_spool(struct session *session)
{
    unlinkat(spool, session->id, 0);
    for (int number = 0; number <= 3; number++) {
        char name[32];
        snprintf(name, sizeof(name), "%s.%d", session->id, number);
        unlinkat(spool, name, 0);
    }
    free(session->background.each);
    session->background = (struct pids){0};
    watch_close(&session->uptake);
    sigemptyset(&session->held);
    watch_close(&session->status);
    queue_free(&session->answer);
}

/* --- Taking turns --- */

static int start_process(struct session *session, const struct command *command)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    session->commands = ends[1];
    int streams[3] = {ends[0], -1, -1};
    int result =
        process_start(&session->process, command, interpreter_for(session->language), streams);
    int cause = errno;
    close(ends[0]);
    if (result < 0)
        close(ends[1]);
    else
        fcntl(ends[1], F_SETFL, O_NONBLOCK);
    errno = cause;
    return result;
}

static int begin(struct session *session, struct job *job)
{
    if (fill_spool(session, job) < 0 ||
        (!session->process.pid && start_process(session, &job->command) < 0))
        return -1;
    session->background = foreground_list_others(&session->process);
    interpreter_run(session->language, session->commands, session->id, current_epoch());
    watch_for(&session->uptake, EPOLLIN);
    watch_for(&session->status, EPOLLIN);
    job_begin(job, &session->process);
    return 0;
}

/* Starts the next job if none is running, and frees a session that has neither job nor process. */
static void advance(struct session *session)
{
    while (session->queue && !session->queue->process && begin(session, session->queue) < 0) {
        job_fail(session->queue, "cannot start the session");
        clear_spool(session);
    }
    if (session->queue || session->process.pid)
        return;
    struct session **link = &sessions;
    while (*link != session)
        link = &(*link)->next;
    *link = session->next;
    free(session->name);
    free(session);
}

static void end_running_job(struct session *session, struct verdict *verdict,
                            const struct byte_queue *value)
{
    if (session->queue && session->queue->process) {
        job_end(session->queue, verdict, value);
        clear_spool(session);
    }
    advance(session);
}

void session_signal(struct session *session, int signal)
{
    if (session->uptake.fd >= 0) {
        sigaddset(&session->held, signal);
    } else {
        foreground_signal(&session->process, session->background, signal);
        interpreter_remind(session->language, session->commands, session->id);
    }
}

/* The reminder is for a command that interrupts itself. */
static void on_uptake(struct watch *uptake)
{
    struct session *session = CONTAINER(uptake, struct session, uptake);
    watch_close(uptake);
    interpreter_remind(session->language, session->commands, session->id);
    for (int signal = 1; signal < NSIG; signal++) {
        if (sigismember(&session->held, signal) == 1)
            session_signal(session, signal);
    }
}

static void on_status(struct watch *status)
{
    struct session *session = CONTAINER(status, struct session, status);
    struct byte_queue *answer = &session->answer;
    size_t room = FRAME_MAX - answer->size;
    uint8_t *back = queue_reserve(answer, room + 1);
    ssize_t size = back ? read(status->fd, back, room) : 0;
    if (size != 0) {
        answer->size += size > 0 ? size : 0;
        return;
    }

    /* The session may have outlived a child for long enough to report. Its death is the verdict. */
    if (cgroup_ran_out_of_memory(session->process.cgroup) ||
        cgroup_got_overcrowded(session->process.cgroup)) {
        watch_close(status);
        return;
    }

    struct verdict verdict = {.ending = ENDED_BY_EXIT};
    bool has_value = false;
    if (back) {
        *back = '\0';
        char *start = (char *)queue_front(answer), *end;
        verdict.code = strtoul(start, &end, 10) & 0xff;
        if (end == start)
            verdict.code = 128 + SIGINT; /* nothing else cuts a report short */
        has_value = strncmp(end, "\n=", 2) == 0;
        if (has_value)
            queue_drop(answer, end + 2 - start);
    }
    end_running_job(session, &verdict, has_value ? answer : NULL);
}

static void on_session_end(struct process *process, struct verdict *verdict)
{
    struct session *session = CONTAINER(process, struct session, process);
    close(session->commands);
    verdict->session_ended = true;
    end_running_job(session, verdict, NULL);
}

static struct session *find_or_make(uint32_t language, const char *name)
{
    struct session *session = sessions;
    while (session && (session->language != language || strcmp(session->name, name) != 0))
        session = session->next;
    if (session || !(session = calloc(1, sizeof(*session))))
        return session;
    if (!(session->name = strdup(name))) {
        free(session);
        return NULL;
    }
    session->language = language;
    session->process.ended = on_session_end;
    session->uptake = (struct watch){.fd = -1, .ready = on_uptake};
    session->status = (struct watch){.fd = -1, .ready = on_status};
    session->next = sessions;
    return sessions = session;
}

void session_submit(struct job *job)
{
    struct session *session = find_or_make(job->command.language, job->command.session);
    if (!session) {
        job_fail(job, "cannot start the session");
        return;
    }
    struct job **link = &session->queue;
    while (*link)
        link = &(*link)->next_in_session;
    *link = job;
    job->session = session;
    advance(session);
}

void session_forget(struct job *job)
{
    struct job **link = &job->session->queue;
    while (*link != job)
        link = &(*link)->next_in_session;
    *link = job->next_in_session;
}
