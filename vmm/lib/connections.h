/* From the egress process's log to a result's connections. `log` may be NULL. */
#ifndef MAYFLY_LIB_CONNECTIONS_H
#define MAYFLY_LIB_CONNECTIONS_H

#include "egress.h"
#include "mayfly.h"

/* Where the log has got to. */
uint64_t connections_mark(const struct egress_log *log);

/* Gives the result those since the mark, in one allocation that its `connections` points to. */
void connections_collect(const struct egress_log *log, uint64_t mark, struct mayfly_result *result);

#endif
