/*
 * Tells a session's running command from what earlier ones left in the background. They share a
 * process group, as a shell has no job control without a terminal.
 */
#ifndef MAYFLY_INIT_FOREGROUND_H
#define MAYFLY_INIT_FOREGROUND_H

#include "process.h"

/* The processes in the session's cgroup now, other than its own. */
struct pids foreground_list_others(const struct process *session);

/* Signals the session's process group, less `background` and its descendants. */
void foreground_signal(const struct process *session, struct pids background, int signal);

#endif
