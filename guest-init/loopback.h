/* Init's own use of the guest's one network device. */
#ifndef MAYFLY_INIT_LOOPBACK_H
#define MAYFLY_INIT_LOOPBACK_H

#include <netinet/in.h>

#include "address.h"
#include "loop.h"

union endpoint {
    struct sockaddr any;
    struct sockaddr_in four;
    struct sockaddr_in6 six;
};

/* 127.0.0.1 or ::1. */
struct address loopback_address(int family);

/* Returns its size. */
socklen_t endpoint_make(union endpoint *endpoint, const struct address *address, uint16_t port);

/* Returns its port. */
uint16_t endpoint_read(const union endpoint *endpoint, struct address *address);

/* Both make every address the guest's own, and return -1 with errno. Only Linux has the first. */
int loopback_route_everything(void);
int loopback_own_everything(void);

/* Makes the watch's socket listen, and watches it. Returns -1 with errno. */
int loopback_listen(struct watch *listener, const struct address *address, uint16_t port);

/* Tells `ended`, at once or later, of a non-blocking socket that it then owns, or of -1. */
struct call {
    void (*ended)(struct call *call, int socket);
    struct watch watch;
};

/* Connects to a server in the guest. */
void loopback_call(struct call *call, const struct address *address, uint16_t port);

void set_option(int socket, int level, int name, int value);

/* Makes close() send a reset. */
void reset_on_close(int socket);

#endif
