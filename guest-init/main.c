/* PID 1. It prepares the guest, tells the host how that went, and then serves the library. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "network.h"
#include "oci.h"
#include "platform.h"
#include "privilege.h"
#include "session.h"
#include "warm.h"

const struct platform *platform;

static int prepare(struct outcome *outcome)
{
    int spool, error;
    umask(0);
    if ((error = platform->prepare(&spool, outcome)) || (error = privilege_bound(outcome)))
        return error;
    sessions_prepare(spool);
    if (loop_create() < 0 || processes_prepare() < 0 || connections_listen() < 0 ||
        network_listen() < 0)
        return outcome_fail(outcome, errno, "cannot listen for the host", NULL);
    return 0;
}

/* If init returns, the sandbox ends, and the monitor reports that. */
int main(int argc, char **argv)
{
    platform = argc > 0 && strcmp(argv[0], OCI_INIT) == 0 ? &platform_oci : &platform_microvm;
    struct outcome outcome = {0};
    if (prepare(&outcome) == 0 && getenv("MAYFLY_TEMPLATE"))
        warm_page_cache();
    if (platform->announce(&outcome) < 0)
        return 1;
    while (outcome.code)
        pause();
    loop_run();
}
