/* Init is one thread that waits on descriptors. Nothing that it calls may block. */
#ifndef MAYFLY_INIT_LOOP_H
#define MAYFLY_INIT_LOOP_H

#include <stddef.h>
#include <stdint.h>
#include <sys/epoll.h>

#define CONTAINER(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

struct watch {
    int fd; /* -1 when there is none */
    uint32_t events;
    void (*ready)(struct watch *watch);
};

int loop_create(void);

/* Takes one event at a time, so a handler may free anything. */
_Noreturn void loop_run(void);

/* With no events, not even a hang-up is heard. Both do nothing if there is no descriptor. */
void watch_for(struct watch *watch, uint32_t events);
void watch_close(struct watch *watch);

/* Makes the watch a timer, if it is not one yet, that is ready from this monotonic time on. */
int watch_clock(struct watch *watch, int64_t when_us);

#endif
