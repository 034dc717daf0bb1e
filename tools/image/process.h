/* Child processes: the worker that makes an image, and the tools that the worker runs. */
#ifndef MAYFLY_IMAGE_PROCESS_H
#define MAYFLY_IMAGE_PROCESS_H

#include <stdbool.h>

/*
 * Holds back SIGINT, SIGTERM and SIGHUP, so that the caller can clean up. One that arrives stops
 * the worker, and ends the process in signals_release().
 */
void signals_hold(void);
void signals_release(void);

/*
 * Runs `work` in a child process, between signals_hold() and signals_release(). When this returns,
 * the worker and its tools have ended. They also end if the caller is killed.
 */
int worker_run(int (*work)(void *), void *argument);

/* Why a tool failed, as far as its output shows. */
struct tool_log {
    char cause[600];
    bool certain; /* otherwise `cause` is just the latest line */
};

struct tool {
    const char *const *argv;
    int directory;
    int input;  /* 0 for none */
    int output; /* 0 to have it read along with stderr */
    void (*read)(char *line, struct tool_log *log);
};

/* Runs a tool from the worker, and passes each line that it prints to `read`. */
int tool_run(const struct tool *tool);

/* Names the cause. The first one counts, as later errors tend to follow from it. */
void tool_log_cause(struct tool_log *log, const char *cause);

#endif
