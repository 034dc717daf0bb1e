/* Looks up names, as /etc/hosts and /etc/resolv.conf were when the process started. */
#ifndef MAYFLY_EGRESS_RESOLVER_H
#define MAYFLY_EGRESS_RESOLVER_H

#include "hosts.h"
#include "waits.h"

struct lookup {
    struct addresses found; /* IPv4 first */
    void (*done)(struct lookup *lookup);
};

int resolver_prepare(void);
void resolver_add_waits(struct waits *waits);

/* Calls `done` once, perhaps before it returns. */
void resolve(const char *name, struct lookup *lookup);

#endif
