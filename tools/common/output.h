/* A command's output and its verdict, on this process's own streams. */
#ifndef MAYFLY_TOOLS_OUTPUT_H
#define MAYFLY_TOOLS_OUTPUT_H

#include "mayfly.h"

/* False with errno. */
bool write_whole(int fd, const char *data, size_t size);

/* Likewise, but returns 0, or an exit status once the cause has been said. */
int write_output(int fd, const char *data, size_t size);

/* Says on stderr whatever the exit status alone would leave a puzzle. */
void explain_result(const struct mayfly_result *result);

#endif
