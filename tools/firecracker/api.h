/* Firecracker's HTTP API. */
#ifndef MAYFLY_FIRECRACKER_API_H
#define MAYFLY_FIRECRACKER_API_H

#include "instance.h"

/*
 * Serves on another thread, for ever. Returns true once the instance runs and the controller has
 * been told so, or false if it cannot serve.
 */
bool api_serve_until_started(int listener, struct instance *instance);

#endif
