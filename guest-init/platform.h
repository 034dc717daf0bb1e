/* What init runs on: a kernel of its own, or an OCI runtime. Nothing else in it knows which. */
#ifndef MAYFLY_INIT_PLATFORM_H
#define MAYFLY_INIT_PLATFORM_H

#include "loop.h"
#include "messages.h"
#include "oci.h"

struct listener {
    uint32_t port;
    int flags; /* 0, or SOCK_NONBLOCK for its streams */
    void (*take)(int stream);

    struct watch watch; /* the platform's to use, as is the next */
    struct listener *next;
};

struct platform {
    /* Makes the root, the standard streams and the cgroups, and opens the spool for writing. */
    int (*prepare)(int *spool, struct outcome *outcome);

    /* Only the host can reach a listener. Each of these returns -1 on failure. */
    int (*listen)(struct listener *listener);
    int (*announce)(const struct outcome *outcome);

    /* Gives a new clone random numbers and a time of day of its own. NULL if nothing is cloned. */
    int (*renew)(const struct hello *hello);
};

extern const struct platform platform_microvm, platform_oci;
extern const struct platform *platform;

#endif
