/* A job is one command of any kind. Each is counted and logged once, however it ends. */
#ifndef MAYFLY_SERVE_JOBS_H
#define MAYFLY_SERVE_JOBS_H

#include "boxes.h"

struct job {
    char id[ID_SIZE];
    struct box *box; /* held */
    mayfly_exec *exec;
    bool in_session;
    int64_t started_ms;
    json_t *record;
};

bool job_start(struct job *job, struct box *box, const struct command_order *order,
               const struct client *client, struct problem *problem);

/* Frees what the job holds, killing the command if it has not ended. Returns the result. */
json_t *job_finish(struct job *job, struct mayfly_result result);

/* Runs a job to its end, or until the client leaves, and returns the result with its output. */
json_t *job_collect(struct job *job, const struct client *client);

unsigned jobs_running(void);

#endif
