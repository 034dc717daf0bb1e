/* The one machine that this process runs. */
#ifndef MAYFLY_FIRECRACKER_INSTANCE_H
#define MAYFLY_FIRECRACKER_INSTANCE_H

#include "monitor.h"
#include "plan.h"

struct instance {
    const char *id;
    enum mayfly_accel accel;
    struct plan plan;
    bool running; /* the next two are set, and the plan no longer changes */
    struct monitor monitor;
    int console;
};

/* After a failure, the plan may be mended and started again. */
int instance_start(struct instance *instance);

/* Copies the console to stdout until the machine ends. Returns an exit status. */
int instance_attend(struct instance *instance);

#endif
