/* How a program's connect() is brought to init. There is one way for Linux, and one for gVisor. */
#ifndef MAYFLY_INIT_CATCHER_H
#define MAYFLY_INIT_CATCHER_H

#include <sys/socket.h>

#include "messages.h"
#include "rule.h"

/* Where init accepts the connections that it carries, whatever address they were made to. */
#define CARRIER_PORT 65533

/* What tells one connection from another. */
struct route {
    struct address to;
    uint16_t to_port, from_port;
};

/* A connection that waits to be carried, refused or dropped. */
struct attempt {
    struct route route;
    bool is_accepted; /* its program takes it to be made, and may have sent bytes and gone */
    uint32_t handle, sequence; /* the catcher's own */
};

/* What the host is to be asked about. */
struct reach {
    bool outside, loopback;
    size_t port_range_count; /* the host would refuse any other port of its loopback */
    struct port_range ports[NETWORK_PORT_RANGES];
};

struct catcher {
    /* Called once. From then on each attempt goes to network_catch(). */
    int (*start)(struct outcome *outcome);

    /* Attempts beyond the reach are left to the guest's loopback, or refused. -1 with errno. */
    int (*aim)(const struct reach *reach);

    /* Every attempt is given to one of these in time. Dropping is for one that may come again. */
    void (*carry)(const struct attempt *attempt); /* and its socket goes to tunnel_join() */
    void (*refuse)(const struct attempt *attempt);
    void (*drop)(const struct attempt *attempt);

    /* Whether there is an accepted attempt that network_catch() has yet to hear of. */
    bool (*is_behind)(void);

    /* A connect() to the guest's loopback that is not caught. It needs no start(). */
    int (*connect)(int socket, const struct sockaddr *address, socklen_t size);
};

extern const struct catcher catcher_queue, catcher_redirect;
extern const struct catcher *catcher;

#endif
