/*
 * The walls round the monitor, for the day that a guest takes it over.
 *
 * Call order: confine_process() while there is one thread, confine_resources() once their sizes are
 * known, then confine_thread() on every thread before the guest runs.
 */
#ifndef MAYFLY_MONITOR_CONFINE_H
#define MAYFLY_MONITOR_CONFINE_H

#include <stdint.h>

#include "policy/constants.h"

/* Sets `layers` to those JAIL_* bits that this host allowed. All else works or is a failure. */
int confine_process(uint32_t *layers);

int confine_resources(uint64_t largest_file);

int confine_thread(enum thread_role role);

#endif
