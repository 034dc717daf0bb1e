/* What mayfly_run() needs of an exec beyond its public face. */
#ifndef MAYFLY_LIB_EXEC_H
#define MAYFLY_LIB_EXEC_H

#include "mayfly.h"

/* Once it is done. The caller comes to own all that the result points to. */
struct mayfly_result exec_take_result(mayfly_exec *exec);

#endif
