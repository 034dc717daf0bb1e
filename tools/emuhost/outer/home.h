/* The daemon's directory, which holds its socket, its lock and its log. */
#pragma once

#include "failure.h"

#include <stdbool.h>
#include <sys/types.h>

#define HOME_LOG "emuhost.log"

struct home {
    const char *path; /* for messages only */
    int directory;
    int lock;
};

/* Fails unless the directory is the user's own and nobody else can write to it. */
int home_open(struct home *home, const char *path, struct failure *failure);

/* Makes this process the directory's one daemon until it exits, unless there is one. */
bool home_claim(const struct home *home);

/* Returns the daemon's process id, 0 if there is none, or -1 if it is in another PID namespace. */
pid_t home_find_daemon(const struct home *home);

/* Whether a daemon accepts connections. Asking restarts its idle time. */
bool home_is_served(const struct home *home);

/* Returns a non-blocking, listening socket. Only the daemon calls these two. */
int home_listen(const struct home *home, struct failure *failure);
void home_remove_socket(const struct home *home);
