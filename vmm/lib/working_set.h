/* Finds the pages that a template's clones will use, by watching two of them run a command. */
#ifndef MAYFLY_LIB_WORKING_SET_H
#define MAYFLY_LIB_WORKING_SET_H

#include "guest.h"

/*
 * Destroys `model`, the guest that `origin` was captured from, and records the working set in
 * `origin->whole`. It fails only if no clone can start: one that comes to grief leaves a list
 * empty.
 */
int working_set_record(mayfly_sandbox *model, const struct origin *origin);

#endif
