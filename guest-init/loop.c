/* The event loop. */
#include "loop.h"

#include <sys/timerfd.h>
#include <unistd.h>

static int epoll;

int loop_create(void)
{
    epoll = epoll_create1(EPOLL_CLOEXEC);
    return epoll < 0 ? -1 : 0;
}

void loop_run(void)
{
    for (;;) {
        struct epoll_event event;
        if (epoll_wait(epoll, &event, 1, -1) == 1) {
            struct watch *watch = event.data.ptr;
            watch->ready(watch);
        }
    }
}

void watch_for(struct watch *watch, uint32_t events)
{
    if (watch->fd < 0 || events == watch->events)
        return;
    int operation = !events ? EPOLL_CTL_DEL : watch->events ? EPOLL_CTL_MOD : EPOLL_CTL_ADD;
    if (epoll_ctl(epoll, operation, watch->fd, &(struct epoll_event){events, {.ptr = watch}}) == 0)
        watch->events = events;
}

/* Closing alone would not do: a child that has yet to exec holds a copy, and epoll would keep it.
 */
void watch_close(struct watch *watch)
{
    watch_for(watch, 0);
    if (watch->fd >= 0)
        close(watch->fd);
    watch->fd = -1;
}

int watch_clock(struct watch *watch, int64_t when_us)
{
    if (watch->fd < 0)
        watch->fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    watch_for(watch, EPOLLIN);
    struct itimerspec when = {.it_value = {when_us / 1000000, when_us % 1000000 * 1000}};
    return timerfd_settime(watch->fd, TFD_TIMER_ABSTIME, &when, NULL);
}
