/* Sandboxes that begin as copies of running ones. */
#ifndef MAYFLY_LIB_SNAPSHOT_H
#define MAYFLY_LIB_SNAPSHOT_H

#include "sandbox.h"

/* As sandbox_new() on failure. */
int snapshot_start(const char *name, enum mayfly_accel accel, const char *const *allow,
                   mayfly_sandbox **sandbox);

#endif
