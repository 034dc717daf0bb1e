/*
 * A shell or a Python interpreter that outlives its commands, and runs them one at a time.
 *
 * For each command, init puts the code in the spool as ID, and names it on the session's stdin.
 * Beside it are four FIFOs:
 *
 *   ID.0    opened and closed once a signal would reach the command
 *   ID.1    stdout
 *   ID.2    stderr
 *   ID.3    the status, a newline, and perhaps "=" and a value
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

/* Signals a running job, as soon as its session has taken it up. */
void session_signal(struct session *session, int signal);

/* For a job that is being freed. */
void session_forget(struct job *job);

#endif
