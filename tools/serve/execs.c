/* The table of execs, their threads, and what can be sent to them. */
#include "execs.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "admission.h"
#include "say.h"

#define KEPT_AFTER_DELIVERY_MS 60000
#define ENDED_PER_SANDBOX      256

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static TAILQ_HEAD(, exec) execs = TAILQ_HEAD_INITIALIZER(execs);

void exec_release(struct exec *exec)
{
    if (--exec->holders > 0)
        return;
    admission_charge(-(int64_t)exec->backlog.weight);
    backlog_free(&exec->backlog);
    json_decref(exec->result);
    free(exec);
}

/* --- The thread --- */

/* A reader that is slow holds up the command. With no reader, the oldest output makes way. */
static void keep_output(struct exec *exec, const struct mayfly_event *event)
{
    int64_t before = (int64_t)exec->backlog.weight;
    backlog_add(&exec->backlog, event->type == MAYFLY_STDERR, event->data, event->size);
    admission_charge((int64_t)exec->backlog.weight - before);
    pthread_cond_broadcast(&exec->changed);
    while (backlog_is_ahead(&exec->backlog) && !exec->forgotten)
        wait_briefly(&exec->changed, &exec->lock);

    /* One that is forgotten must get to its end, however little is read or much the guest sends. */
    while (exec->backlog.weight > exec->backlog.limit && backlog_is_ahead(&exec->backlog))
        exec->missed += backlog_read(&exec->backlog) != NULL;
}

static void *pump(void *argument)
{
    struct exec *exec = argument;
    while (!exec->ended) {
        struct mayfly_event event;
        mayfly_exec_next(exec->job.exec, &event, -1);
        pthread_mutex_lock(&exec->lock);
        if (event.type == MAYFLY_DONE) {
            exec->result = job_finish(&exec->job, *event.result);
            exec->ended = true;
        } else if (event.type != MAYFLY_WRITABLE) {
            keep_output(exec, &event);
        }
        pthread_cond_broadcast(&exec->changed);
        pthread_mutex_unlock(&exec->lock);
    }
    exec_release(exec);
    return NULL;
}

/* --- The table --- */

/* Returns the box that the table held for it, or NULL if it was not there. */
static struct box *take_out(struct exec *exec)
{
    pthread_mutex_lock(&table_lock);
    struct box *box = exec->box;
    if (box) {
        TAILQ_REMOVE(&execs, exec, link);
        exec->box = NULL;
        exec->forgotten = true;
        exec->holders--; /* the table's; the caller still has its own */
    }
    pthread_mutex_unlock(&table_lock);
    return box;
}

void exec_forget(struct exec *exec)
{
    box_release(take_out(exec));
    exec_signal(exec, SIGKILL, &(struct problem){0});
}

/* With a box, the oldest of its execs that have ended, if it has too many. Held, or NULL. */
static struct exec *next_unwanted(const struct box *box)
{
    struct exec *found = NULL;
    unsigned ended = 0;
    int64_t long_ago = now_ms() - KEPT_AFTER_DELIVERY_MS;
    pthread_mutex_lock(&table_lock);
    for (struct exec *exec = TAILQ_FIRST(&execs); exec; exec = TAILQ_NEXT(exec, link)) {
        bool unwanted = box ? exec->box == box && exec->ended
                            : exec->box->ending != STILL_LIVE || exec->delivered_ms < long_ago;
        ended += unwanted;
        if (unwanted && !found)
            found = exec;
        if (found && !box)
            break;
    }
    if (box && ended < ENDED_PER_SANDBOX)
        found = NULL;
    if (found)
        found->holders++;
    pthread_mutex_unlock(&table_lock);
    return found;
}

static void forget_unwanted(const struct box *box)
{
    for (struct exec *exec; (exec = next_unwanted(box));) {
        box_release(take_out(exec));
        exec_release(exec);
    }
}

void execs_tend(void)
{
    forget_unwanted(NULL);
}

struct exec *exec_start(struct box *box, const struct command_order *order,
                        const struct client *client, struct problem *problem)
{
    forget_unwanted(box);
    struct exec *exec = must(malloc(sizeof(*exec)));
    *exec =
        (struct exec){.lock = PTHREAD_MUTEX_INITIALIZER,
                      .changed = PTHREAD_COND_INITIALIZER,
                      .backlog = {.limit = config.exec_buffer_bytes, .has_reader = order->stream},
                      .delivered_ms = NEVER,
                      .holders = 3}; /* the caller, the thread and the table */
    if (!job_start(&exec->job, box, order, client, problem)) {
        free(exec);
        return NULL;
    }
    memcpy(exec->id, exec->job.id, ID_SIZE);
    if (!start_thread(pump, exec)) {
        json_decref(
            job_finish(&exec->job, (struct mayfly_result){.status = MAYFLY_ERROR,
                                                          .exit_code = EXIT_MAYFLY_FAILED}));
        free(exec);
        refuse(problem, BUSY, NULL, "the server can start no more threads");
        return NULL;
    }
    pthread_mutex_lock(&table_lock);
    exec->box = box_hold(box);
    TAILQ_INSERT_TAIL(&execs, exec, link);
    pthread_mutex_unlock(&table_lock);
    return exec;
}

struct exec *exec_find(const struct box *box, const char *id, struct problem *problem)
{
    pthread_mutex_lock(&table_lock);
    struct exec *exec = TAILQ_FIRST(&execs);
    while (exec && (exec->box != box || strcasecmp(exec->id, id) != 0))
        exec = TAILQ_NEXT(exec, link);
    if (exec)
        exec->holders++;
    else
        refuse(problem, NO_SUCH_EXEC, NULL, "the sandbox has no exec %s, or no longer", id);
    pthread_mutex_unlock(&table_lock);
    return exec;
}

json_t *execs_describe(const struct box *box)
{
    json_t *list = json_array();
    pthread_mutex_lock(&table_lock);
    for (struct exec *exec = TAILQ_FIRST(&execs); exec; exec = TAILQ_NEXT(exec, link)) {
        if (exec->box == box)
            json_array_append_new(list,
                                  json_pack("{s:s, s:b}", "id", exec->id, "running", !exec->ended));
    }
    pthread_mutex_unlock(&table_lock);
    return list;
}

/* --- Talking to the command --- */

static bool refuse_ended(struct problem *problem)
{
    return refuse(problem, CONFLICT, NULL, "the command has ended");
}

bool exec_write(struct exec *exec, const char *data, size_t size, const struct client *client,
                struct problem *problem)
{
    ssize_t taken = 0;
    pthread_mutex_lock(&exec->lock);
    while (size > 0 && !exec->ended && (taken = mayfly_exec_write(exec->job.exec, data, size))) {
        if (taken > 0) {
            data += taken;
            size -= taken;
        } else if (taken == -EAGAIN && !client_has_left(client)) {
            wait_briefly(&exec->changed, &exec->lock);
        } else {
            break;
        }
    }
    bool ended = exec->ended;
    pthread_mutex_unlock(&exec->lock);
    return size == 0 ||
           (ended ? refuse_ended(problem) : refuse(problem, CONFLICT, NULL, "%s", mayfly_error()));
}

void exec_close_stdin(struct exec *exec)
{
    pthread_mutex_lock(&exec->lock);
    if (!exec->ended)
        mayfly_exec_close_stdin(exec->job.exec);
    pthread_mutex_unlock(&exec->lock);
}

bool exec_signal(struct exec *exec, int signal, struct problem *problem)
{
    pthread_mutex_lock(&exec->lock);
    bool sent = !exec->ended && mayfly_exec_signal(exec->job.exec, signal) == 0;
    pthread_mutex_unlock(&exec->lock);
    return sent || refuse_ended(problem);
}

bool exec_resize(struct exec *exec, uint16_t rows, uint16_t columns, struct problem *problem)
{
    pthread_mutex_lock(&exec->lock);
    bool sent = !exec->ended && mayfly_exec_resize(exec->job.exec, rows, columns) == 0;
    pthread_mutex_unlock(&exec->lock);
    return sent || refuse_ended(problem);
}
