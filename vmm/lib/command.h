/* From a caller's command to the one that init is sent. */
#ifndef MAYFLY_LIB_COMMAND_H
#define MAYFLY_LIB_COMMAND_H

#include "mayfly.h"
#include "messages.h"

#define DEFAULT_PIDS 1024

/* Checks `given`. The result borrows its strings. */
int command_translate(const struct mayfly_command *given, struct command *command);

#endif
