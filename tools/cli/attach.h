/* Joins this process's standard streams to a command's. */
#ifndef MAYFLY_CLI_ATTACH_H
#define MAYFLY_CLI_ATTACH_H

#include <stdio.h>

#include "settings.h"

struct attachment {
    mayfly_exec *exec;
    struct mayfly_result result; /* with --json, it has the output */
    FILE *collected[2];
    char *data[2];
    size_t size[2];
};

/* Runs the command to its end. Returns 0, or an exit status once the cause has been said. */
int attach_run(struct attachment *attachment, mayfly_sandbox *sandbox,
               const struct command_settings *settings);

void attach_free(struct attachment *attachment);

#endif
