/* A sandbox's network: its rules, and the egress process that holds it to them. */
#ifndef MAYFLY_LIB_NETWORK_H
#define MAYFLY_LIB_NETWORK_H

#include <pthread.h>

#include "egress.h"
#include "mayfly.h"

struct network {
    pthread_mutex_t lock;
    char **argv; /* the egress process's: its name, the rules, and NULL. NULL if it has none */
    int process; /* a pidfd; -1, like the next two, until the process is needed */
    int socket;
    int lifeline;
    unsigned published;
    const struct egress_log *_Atomic log;
};

#define NETWORK_NONE                                                                               \
    ((struct network){PTHREAD_MUTEX_INITIALIZER, .process = -1, .socket = -1, .lifeline = -1})

/* `rules` may be NULL, here and in the next. */
int network_check_rules(const char *const *rules);

/* Does nothing without rules. As a request, it also wakes a new clone. */
int network_start(mayfly_sandbox *sandbox, const char *const *rules);

/* NULL if there are none. */
const char *const *network_rules(const struct network *network);

void network_kill(struct network *network);
void network_free(struct network *network);

#endif
