/* One command, from its arrival to its verdict: a program, or a piece of code for a session. */
#ifndef MAYFLY_INIT_JOB_H
#define MAYFLY_INIT_JOB_H

#include "connection.h"
#include "process.h"
#include "streams.h"

struct job {
    struct connection *connection; /* NULL once nobody is listening */
    uint64_t abandoned_in;         /* the epoch in which that happened */
    void *request;                 /* what the command's strings point into */
    struct command command;

    struct process own;      /* a program's process */
    struct process *process; /* that, or the session's; NULL until the job begins */
    struct session *session;
    struct job *next_in_session;

    struct input input;
    struct output outputs[2];

    struct watch timer;
    int64_t arrived_us;
    uint64_t cpu_before_us;
    unsigned stops;            /* how often it has been told to stop */
    enum ending limit_reached; /* ENDED_BY_EXIT while none has been */

    struct job *next;
};

/* Returns false if the request is malformed or there is no memory. */
bool job_create(struct connection *connection, struct wire_reader request);

void job_take_frame(struct job *job, const struct frame *frame);

/* Reads the command's output only while the connection keeps up. */
void job_pace(struct job *job);

void job_abandon(struct job *job, uint64_t epoch);
void jobs_kill_abandoned(uint64_t epoch);

/* --- For programs and sessions --- */

/* The job's streams are open, and it is running in `process`. */
void job_begin(struct job *job, struct process *process);

/* Each sends the last output and the verdict, and frees the job. */
void job_end(struct job *job, struct verdict *verdict, const struct byte_queue *value);
void job_fail(struct job *job, const char *what);

#endif
