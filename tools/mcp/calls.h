/* Tool calls run in order on a thread of their own, so that the reader is never held up. */
#ifndef MAYFLY_MCP_CALLS_H
#define MAYFLY_MCP_CALLS_H

#include "actions.h"

/* Returns 0 or an errno. */
int calls_start(const struct limits *limits);

/* Answers the tools/call request, now or later. */
void calls_add(const json_t *request);

/* A cancelled call gets no answer. An id that is not waiting or running is ignored. */
void calls_cancel(const json_t *id);

#endif
