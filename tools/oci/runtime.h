/* Drives runc, crun or runsc. */
#ifndef MAYFLY_OCI_RUNTIME_H
#define MAYFLY_OCI_RUNTIME_H

#include <sys/types.h>

#include "plan.h"

/* Starts the bundle with `socket` as init's stdin. Returns the process that the sandbox is. */
pid_t runtime_start(const struct plan *plan, int socket);

/* Gives the last of what the runtime and gVisor have printed, and returns its size. */
size_t runtime_output(char text[CONSOLE_SIZE]);

#endif
