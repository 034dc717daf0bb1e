/* An exec's output and result as lines of JSON, from any point that the backlog still has. */
#ifndef MAYFLY_SERVE_EVENTS_H
#define MAYFLY_SERVE_EVENTS_H

#include "call.h"
#include "execs.h"

/* Answers with the events after number `after`, in place of any other reader. Takes the hold. */
bool answer_events(struct call *call, struct exec *exec, uint64_t after);

#endif
