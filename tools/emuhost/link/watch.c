/* Turns epoll's events into flags. */
#include "watch.h"

#include <errno.h>
#include <sys/epoll.h>
#include <unistd.h>

#define BATCH 64

/* Room to write is of interest only while blocked: otherwise each read by the peer would wake us.
 */
static int subscribe(struct watch *watch, int operation)
{
    struct epoll_event event = {
        .events = EPOLLET | EPOLLIN | (watch->blocked ? EPOLLOUT : 0),
        .data.ptr = watch,
    };
    return epoll_ctl(watch->epoll, operation, watch->fd, &event) < 0 ? -errno : 0;
}

int watch_open(struct watch *watch, int epoll, int fd)
{
    *watch = (struct watch){.epoll = epoll, .fd = fd};
    int error = subscribe(watch, EPOLL_CTL_ADD);
    if (error)
        watch_close(watch);
    return error;
}

void watch_close(struct watch *watch)
{
    if (watch->fd < 0)
        return;
    /* Closing is not enough while a client holds a copy of the descriptor. */
    epoll_ctl(watch->epoll, EPOLL_CTL_DEL, watch->fd, NULL);
    close(watch->fd);
    *watch = (struct watch){.epoll = watch->epoll, .fd = -1};
}

void watch_block(struct watch *watch)
{
    watch->blocked = true;
    subscribe(watch, EPOLL_CTL_MOD);
}

void watch_wait(int epoll, int timeout_ms)
{
    struct epoll_event events[BATCH];
    int count = epoll_wait(epoll, events, BATCH, timeout_ms);
    for (int i = 0; i < count; i++) {
        struct watch *watch = events[i].data.ptr;
        if (events[i].events & (EPOLLIN | EPOLLHUP | EPOLLERR))
            watch->readable = true;
        if (events[i].events & EPOLLHUP)
            watch->hung_up = true;
        if (watch->blocked && events[i].events & (EPOLLOUT | EPOLLHUP | EPOLLERR)) {
            watch->blocked = false;
            subscribe(watch, EPOLL_CTL_MOD);
        }
        if (watch->wake)
            watch->wake(watch);
    }
}
