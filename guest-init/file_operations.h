/* What a file request does. mayfly-wasm is built with this too. */
#ifndef MAYFLY_INIT_FILE_OPERATIONS_H
#define MAYFLY_INIT_FILE_OPERATIONS_H

#include "messages.h"

/*
 * Does all but send the last DONE. It blocks, and leaves files open, so it is for a process that
 * then exits. The request's strings must not lie in the channel's buffer.
 */
void file_operate(struct channel *channel, const struct file_request *request,
                  struct outcome *outcome);

#endif
