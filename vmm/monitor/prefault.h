/* Does in bulk what a guest would otherwise ask for with one exit for each page. It may do nothing.
 */
#ifndef MAYFLY_MONITOR_PREFAULT_H
#define MAYFLY_MONITOR_PREFAULT_H

#include "machine.h"

/* Gives this process its own copy of each page. */
void prefault_copies(const struct machine *machine, const struct extents *pages);

/* Enters each page in KVM's tables, and leaves a shared one shared. The vCPUs must be set up. */
void prefault_mappings(const struct machine *machine, const struct extents *pages);

#endif
