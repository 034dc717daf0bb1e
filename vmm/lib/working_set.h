/* Finds the pages that a template's clones will use, by watching two of them run a command. */
#ifndef MAYFLY_LIB_WORKING_SET_H
#define MAYFLY_LIB_WORKING_SET_H

#include "guest.h"

/*
 * `model` is the guest that `origin` was captured from, and `origin->whole` must be writable, as
 * the working set is recorded there. If the clones come to grief, it is left empty.
 */
int working_set_record(mayfly_sandbox *model, const struct origin *origin);

#endif
