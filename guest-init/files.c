/* Gives each file request a worker, with a payload's privileges and no more. */
#include "files.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "file_operations.h"
#include "image.h"
#include "loop.h"
#include "privilege.h"
#include "process.h"
#include "tree.h"

struct worker {
    struct process process;
    struct worker *next;
};

static struct worker *workers;

/* It must hold none of init's descriptors, or a link to /proc/self/fd would lead it to them. */
static void work(const struct process *process, struct channel *channel,
                 const struct file_request *request)
{
    if (process_leave_init(process, (int[]){channel->socket, -1, -1}, 3) < 0)
        return;
    channel->socket = STDIN_FILENO;
    prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);

    struct outcome outcome = {0};
    if (privilege_reduce(&outcome) == 0) {
        if (request->path[0] != '/' &&
            (make_path(image.directory, 0755) < 0 || chdir(image.directory) < 0))
            outcome_fail(&outcome, errno, image.directory, NULL);
        else
            file_operate(channel, request, &outcome);
    }
    put_done(channel, &outcome);
    channel_flush(channel);
}

static void on_worker_end(struct process *process, struct verdict *verdict)
{
    (void)verdict;
    struct worker *worker = CONTAINER(process, struct worker, process);
    struct worker **link = &workers;
    while (*link != worker)
        link = &(*link)->next;
    *link = worker->next;
    free(worker);
}

int files_start_worker(struct channel *channel, struct wire_reader body, struct outcome *outcome)
{
    struct file_request request;
    if (!get_file_request(body, &request))
        return outcome_fail(outcome, ENOTSUP, "this sandbox",
                            "it was saved by a mayfly without that");
    struct worker *worker = calloc(1, sizeof(*worker));
    if (!worker)
        return outcome_fail(outcome, errno, request.path, NULL);

    worker->process.ended = on_worker_end;
    pid_t pid = process_fork(&worker->process, 0, 0);
    if (pid == 0) {
        /* The request's strings lie in the channel's buffer, which the next frame will reuse. */
        request.path = strdup(request.path);
        request.name = strdup(request.name);
        if (request.path && request.name)
            work(&worker->process, channel, &request);
        _exit(0);
    }
    if (pid < 0) {
        free(worker);
        return outcome_fail(outcome, ENOMEM, request.path, NULL);
    }
    worker->next = workers;
    workers = worker;
    return 0;
}

void files_stop_workers(void)
{
    for (const struct worker *worker = workers; worker; worker = worker->next)
        kill(worker->process.pid, SIGKILL);
}
