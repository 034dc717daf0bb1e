/* Streams between init and the host. Each function returns -1 with errno on failure. */
#ifndef MAYFLY_INIT_HOST_H
#define MAYFLY_INIT_HOST_H

#include "loop.h"

/* `listener->ready` must be set. */
int host_listen(struct watch *listener, uint32_t port);

/* `flags` are accept4()'s. A caller that is not the host is turned away. */
int host_accept(const struct watch *listener, int flags);

int host_call(uint32_t port);

#endif
