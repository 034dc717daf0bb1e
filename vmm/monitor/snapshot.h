/* Saves a paused machine, and makes a new machine the same as a saved one. */
#ifndef MAYFLY_MONITOR_SNAPSHOT_H
#define MAYFLY_MONITOR_SNAPSHOT_H

#include "machine.h"

/* Unless `whole`, leaves out the pages that are still as this machine's whole snapshot has them. */
int snapshot_save(struct machine *machine, int file, bool whole);

/* Writes a `struct extents`: the pages that a snapshot of the changes would have to hold. */
int snapshot_list_written(struct machine *machine, int file);

/* `changes` may be -1. The files' pages are shared with other clones until they are written. */
int snapshot_restore(struct machine *machine, int whole, int changes);

uint64_t snapshot_largest_size(const struct machine *machine);

#endif
