/*
 * A shell or a Python interpreter that outlives its commands, and runs them one at a time.
 *
 * For each command, init makes four files in the spool and names them on the session's stdin:
 *
 *   ID      the code          ID.1  a FIFO for stdout
 *   ID.2    one for stderr    ID.3  one for the status, a newline, and perhaps "=" and a value
 *
 * So no text of the user's is ever quoted, no output can pass for a status, and what a background
 * process prints is never taken for a later command's.
 */
#ifndef MAYFLY_INIT_SESSION_H
#define MAYFLY_INIT_SESSION_H

#include "job.h"

void sessions_prepare(int spool);

/* Queues the job, starting its session if need be. On failure the job has ended. */
void session_submit(struct job *job);

/* For a job that is being freed. */
void session_forget(struct job *job);

#endif
