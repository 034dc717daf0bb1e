/*
 * What epoll has said about a descriptor.
 *
 * Events are edge-triggered and only set flags. The work, which may free other watches, is done
 * after the whole batch of events has been noted.
 */
#pragma once

#include <stdbool.h>

struct watch {
    int epoll;
    int fd;
    bool readable; /* the owner clears it when a read would block */
    bool blocked;  /* a write would block */
    bool hung_up;
    void (*wake)(struct watch *); /* optional; must free nothing */
};

/* Takes fd, even on failure. */
int watch_open(struct watch *watch, int epoll, int fd);
void watch_close(struct watch *watch);

/* Sets `blocked` until the descriptor takes writes again. */
void watch_block(struct watch *watch);

/* Waits for a batch of events and notes them. A timeout of -1 is none. */
void watch_wait(int epoll, int timeout_ms);
