/*
 * The library's hold on one monitor process. A monitor may have been taken over by its guest, so
 * nothing that it says is trusted, and nothing is waited for without a limit.
 *
 * Between monitor_start() and monitor_free(), any thread may call anything.
 */
#ifndef MAYFLY_LIB_MONITOR_H
#define MAYFLY_LIB_MONITOR_H

#include <pthread.h>

#include "control.h"
#include "error.h"
#include "host_cgroup.h"
#include "mayfly.h"

struct shape {
    enum mayfly_accel accel; /* KVM or EMULATED; for a microVM alone */
    uint32_t cpus;
    uint64_t memory_bytes;
    uint64_t disk_bytes;
};

struct monitor {
    int control;
    int process;  /* a pidfd; -1 on the emulated host, as is the next */
    int lifeline; /* the monitor dies when this closes, as it does when we die */
    struct host_cgroup cgroup;
    uint32_t layers; /* JAIL_* */
    bool tidies_up;  /* it is another tier's, and is given time to end by itself */

    pthread_mutex_t listening; /* held from a question until its answer */
    int ending;                /* a negative errno once the monitor has gone */
    char *last_words;
    char *console;
};

/* Whether or not it succeeds, the monitor must be freed. */
int monitor_start(struct monitor *monitor, const struct shape *shape);

/*
 * Starts the installed program argv[0], lends it two files (-1 is /dev/null), and waits until it
 * reports that its guest is running. control.h says what else it must do.
 */
int monitor_start_other(struct monitor *monitor, const char *const *argv, const int files[2]);

/* These borrow the descriptors. `monitor_tell` does not wait for an answer. */
int monitor_tell(struct monitor *monitor, struct control_request request, const int *fds,
                 size_t fd_count);
int monitor_ask(struct monitor *monitor, struct control_request request, const int *fds,
                size_t fd_count, int timeout_ms);

/* Sends a bare request of type `then` as well, without waiting for the answer to the first. */
int monitor_ask_then(struct monitor *monitor, struct control_request request, const int *fds,
                     size_t fd_count, int timeout_ms, uint32_t then);

/* Returns our end of a new stream. `type` is CONTROL_CONNECT or CONTROL_ACCEPT. */
int monitor_open_stream(struct monitor *monitor, enum control_request_type type, uint32_t port);

/*
 * For when a guest has let us down. Fetches the console, and if the monitor has gone, sets the
 * message to why and returns a negative errno. The console is "" or printable lines.
 */
int monitor_inquest(struct monitor *monitor, char console[CONSOLE_SIZE + 1]);

/* Neither waits for the host to tear the machine down. */
void monitor_kill(struct monitor *monitor);
void monitor_free(struct monitor *monitor);

#endif
