/* File requests. Each is served by a process of its own, so that it can block. */
#ifndef MAYFLY_INIT_FILES_H
#define MAYFLY_INIT_FILES_H

#include "messages.h"

/* On success the worker has a copy of the channel, and the caller should close its own. */
int files_start_worker(struct channel *channel, struct wire_reader request,
                       struct outcome *outcome);

/* In a new clone they would wait for ever on a connection that is gone. */
void files_stop_workers(void);

#endif
