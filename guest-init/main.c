/* PID 1. It prepares the guest, tells the host how that went, and then serves the library. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "host.h"
#include "network.h"
#include "privilege.h"
#include "session.h"
#include "system.h"
#include "warm.h"

#define OPEN_FILES 65536

/* Payloads inherit these for the streams that they do not use. */
static int open_standard_streams(void)
{
    if (mknod("/null", S_IFCHR | 0666, makedev(1, 3)) < 0 || chmod("/null", 0666) < 0)
        return -1;
    int null = open("/null", O_RDWR);
    if (null < 0 || dup2(null, 0) < 0 || dup2(null, 1) < 0 || dup2(null, 2) < 0)
        return -1;
    return null > STDERR_FILENO ? close(null) : 0;
}

static int prepare(struct outcome *outcome)
{
    if (open_standard_streams() < 0 ||
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){OPEN_FILES, OPEN_FILES}) < 0)
        return outcome_fail(outcome, errno, "cannot start init", NULL);

    struct private_mounts mounts;
    int error;
    if ((error = system_prepare(&mounts, outcome)) ||
        (error = cgroups_prepare(mounts.cgroups, outcome)) || (error = privilege_bound(outcome)))
        return error;
    sessions_prepare(mounts.spool);
    if (loop_create() < 0 || processes_prepare() < 0 || connections_listen() < 0 ||
        network_listen() < 0)
        return outcome_fail(outcome, errno, "cannot listen for the host", NULL);
    return 0;
}

static int announce(const struct outcome *outcome)
{
    struct channel channel;
    channel_init(&channel, host_call(READY_PORT), 0, PATIENCE_UNLIMITED);
    put_done(&channel, outcome);
    int error = channel_flush(&channel);
    channel_close(&channel);
    return error;
}

/* If init returns, the kernel panics, and the monitor reports that. */
int main(void)
{
    struct outcome outcome = {0};
    if (prepare(&outcome) == 0 && getenv("MAYFLY_TEMPLATE"))
        warm_page_cache();
    if (announce(&outcome) != 0)
        return 1;
    while (outcome.code)
        pause();
    loop_run();
}
