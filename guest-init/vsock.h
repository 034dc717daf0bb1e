/* A microVM's streams to the host, as platform.h describes them. */
#ifndef MAYFLY_INIT_VSOCK_H
#define MAYFLY_INIT_VSOCK_H

#include "platform.h"

int vsock_listen(struct listener *listener);
int vsock_announce(const struct outcome *outcome);

#endif
