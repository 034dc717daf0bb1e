/* Jobs that outlive the request that started them. A thread moves each one's output to a backlog.
 */
#ifndef MAYFLY_SERVE_EXECS_H
#define MAYFLY_SERVE_EXECS_H

#include "backlog.h"
#include "jobs.h"

struct exec {
    char id[ID_SIZE];

    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct job job; /* its exec is NULL once there is a result */
    struct backlog backlog;
    json_t *result;
    uint64_t missed; /* pieces that the reader has yet to be told it will not get */
    uint64_t reader; /* counts attachments; only the latest may read */

    /* The table reads these without the lock, which a slow guest can keep held. */
    atomic_bool ended, forgotten;
    _Atomic int64_t delivered_ms; /* when the result was last read, or NEVER */

    /* The table's own. */
    struct box *box;
    atomic_uint holders;
    TAILQ_ENTRY(exec) link;
};

/* Both give an exec that is held. One that is started for a stream drops no output meanwhile. */
struct exec *exec_start(struct box *box, const struct command_order *order,
                        const struct client *client, struct problem *problem);
struct exec *exec_find(const struct box *box, const char *id, struct problem *problem);
void exec_release(struct exec *exec);

/* Takes it out of the table, and kills the command if it has not ended. */
void exec_forget(struct exec *exec);

/* Blocks until the command has taken all of it. */
bool exec_write(struct exec *exec, const char *data, size_t size, const struct client *client,
                struct problem *problem);
void exec_close_stdin(struct exec *exec);

bool exec_signal(struct exec *exec, int signal, struct problem *problem);
bool exec_resize(struct exec *exec, uint16_t rows, uint16_t columns, struct problem *problem);

json_t *execs_describe(const struct box *box);

/* Forgets those whose sandbox has ended, or whose result was read some time ago. */
void execs_tend(void);

#endif
