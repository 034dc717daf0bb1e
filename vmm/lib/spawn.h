/* Starts programs from inside someone else's process, of any size and with any signal handlers. */
#ifndef MAYFLY_LIB_SPAWN_H
#define MAYFLY_LIB_SPAWN_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

#define SPAWN_MAX_FDS      8
#define SPAWN_MAX_SETTINGS 32

struct spawn {
    const char *path;
    const char *const *argv;
    const char *const *env;
    int fds[SPAWN_MAX_FDS]; /* what it finds as 0, 1, 2 and so on; -1 is /dev/null */
    int fd_count;
    int cgroup; /* a directory to start it in, or -1 */
};

/* Returns a pidfd. The program gets a session of its own, no blocked signal and nothing else open.
 */
int spawn(const struct spawn *what);

/*
 * Gives a long-lived descriptor a higher number, once the low ones are running out. A start costs
 * more, the higher the numbers of those that are passed to it, and new ones take the lowest free.
 */
void spawn_set_aside(int *fd);

/* Kills and reaps, and closes the pidfd. It does no harm if the host program has reaped it first.
 */
void spawn_end(int process);

/*
 * Runs a helper to its end, with `fd` (or -1) as its descriptor 3, and gives the first line that it
 * printed. The host program may take its exit status, so judge it by what it did.
 */
int spawn_and_wait(const char *const *argv, int fd, int timeout_ms, char *line, size_t size);

/* A plain PATH, and the caller's MAYFLY_ variables. */
void spawn_helper_environment(const char *env[SPAWN_MAX_SETTINGS]);

/* Takes an absolute path, or looks for a name where systems install programs, and not in $PATH. */
bool spawn_find(const char *name, char path[PATH_MAX]);

#endif
