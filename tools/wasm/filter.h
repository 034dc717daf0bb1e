/* The system calls of a runner. */
#ifndef MAYFLY_WASM_FILTER_H
#define MAYFLY_WASM_FILTER_H

#include "messages.h"

/* From then on a forbidden call, or memory that the kernel refuses, ends the command. */
int filter_install(struct outcome *outcome);

#endif
