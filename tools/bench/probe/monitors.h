/* What /proc says of a sandbox's monitor. */
#ifndef MAYFLY_BENCH_MONITORS_H
#define MAYFLY_BENCH_MONITORS_H

#include "mayfly.h"

/* How often its threads have gone to sleep, and so been woken. */
double monitor_wakeups(const mayfly_sandbox *sandbox);

/* Its private memory, in KiB. Only root can tell the guest's from its own; others get false. */
bool monitor_memory(const mayfly_sandbox *sandbox, double *guest_kib, double *own_kib);

#endif
