/* Init's children, each the first process of a cgroup; and everyone else's orphans. */
#ifndef MAYFLY_INIT_PROCESS_H
#define MAYFLY_INIT_PROCESS_H

#include "cgroup.h"
#include "payload.h"

struct process {
    pid_t pid;
    struct cgroup *cgroup;
    int failure_pipe; /* empty unless the child could not become its program */

    /* Told the ending, code and message. May free the process; its cgroup lasts for the call. */
    void (*ended)(struct process *process, struct verdict *verdict);
    struct process *next;
};

int processes_prepare(void);

/* As fork(), into a new cgroup with these limits. `process->ended` must be set. */
pid_t process_fork(struct process *process, uint64_t memory_bytes, uint32_t pids);

/* The child's first act. It keeps only `kept`, as 0, 1, 2 and so on; -1 is what init has there. */
int process_leave_init(const struct process *process, const int *kept, int count);

/* Starts a payload, as payload_exec() describes. Returns -1 with errno on failure. */
int process_start(struct process *process, const struct command *command,
                  const char *const *const *choices, const int streams[3]);

/* Signals its process group, or with SIGKILL all its descendants. */
void process_signal(const struct process *process, int signal);

#endif
