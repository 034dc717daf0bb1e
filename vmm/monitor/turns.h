/* How the monitor's threads wait for one another: on counters, and on a lock made of two. */
#ifndef MAYFLY_MONITOR_TURNS_H
#define MAYFLY_MONITOR_TURNS_H

#include <stdatomic.h>

void wait_while(atomic_uint *counter, unsigned value);
void increment_and_wake(atomic_uint *counter);

/*
 * A lock that is had in the order of asking. All zeros is unlocked. A vCPU would take a mutex back
 * before any sleeper had woken, and so could keep the control thread out for as long as it liked.
 */
struct turns {
    atomic_uint taken;
    atomic_uint finished;
};

void turn_take(struct turns *turns);
void turn_finish(struct turns *turns);

#endif
