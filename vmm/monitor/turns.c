/* Sleeps and wakes threads, by the two futex operations that the filter allows. */
#include "turns.h"

#include <limits.h>
#include <linux/futex.h>
#include <stddef.h>
#include <sys/syscall.h>
#include <unistd.h>

void wait_while(atomic_uint *counter, unsigned value)
{
    while (*counter == value)
        syscall(SYS_futex, counter, FUTEX_WAIT_PRIVATE, value, NULL);
}

static void wake_all(atomic_uint *counter)
{
    syscall(SYS_futex, counter, FUTEX_WAKE_PRIVATE, INT_MAX);
}

void increment_and_wake(atomic_uint *counter)
{
    ++*counter;
    wake_all(counter);
}

void turn_take(struct turns *turns)
{
    unsigned mine = turns->taken++;
    for (unsigned finished; (finished = turns->finished) != mine;)
        wait_while(&turns->finished, finished);
}

/* A thread that takes its number after `taken` is read here will find `finished` already moved. */
void turn_finish(struct turns *turns)
{
    unsigned finished = ++turns->finished;
    if (turns->taken != finished)
        wake_all(&turns->finished);
}
