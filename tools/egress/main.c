/*
 * mayfly-egress: one process for each sandbox that has a network. It reads what it will need,
 * confines itself, and then carries the connections that the rules allow.
 *
 * usage: mayfly-egress RULE...     with the descriptors of vmm/proto/egress.h
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "confine.h"
#include "dialing.h"
#include "guest.h"
#include "inbound.h"
#include "log.h"
#include "own.h"
#include "relay.h"
#include "resolver.h"
#include "tunnel.h"

/* Each returns NULL, or the step that failed, with errno. */
static const char *read_rules(struct policy *policy, int count, char **texts)
{
    struct rule *rules = calloc(count + 1, sizeof(*rules));
    *policy = (struct policy){rules, count};
    errno = rules ? EINVAL : ENOMEM;
    for (int i = 0; rules && i < count; i++) {
        if (rule_parse(texts[i], &rules[i]))
            return "read the rules";
    }
    return rules ? NULL : "hold the rules";
}

static const char *prepare(struct policy *policy, int argc, char **argv)
{
    const char *failed = read_rules(policy, argc - 1, argv + 1);
    if (failed)
        return failed;
    if (log_open() < 0)
        return "map its log";
    if (relays_prepare() < 0)
        return "make a pipe";
    if (own_prepare() < 0)
        return "ask for the host's addresses";
    if (resolver_prepare() < 0)
        return "start its resolver";
    if (confine() < 0)
        return "confine itself";

    /* Before the owner hears that we are ready: it is the link's end that tells of our death. */
    dialing_prepare(policy);
    if (policy->count > 0)
        guest_open_link(dialing_begin);
    return NULL;
}

static void serve(void)
{
    for (;;) {
        static struct waits waits;
        waits_clear(&waits);
        guest_add_waits(&waits);
        tunnels_add_waits(&waits);
        dialing_add_waits(&waits);
        resolver_add_waits(&waits);
        inbound_add_waits(&waits);
        waits_serve(&waits);
    }
}

int main(int argc, char **argv)
{
    static struct policy policy;
    char answer[200] = "+";
    const char *failed = prepare(&policy, argc, argv);
    if (failed)
        snprintf(answer, sizeof(answer), "it cannot %s: %s", failed, strerror(errno));
    if (send(EGRESS_OWNER_FD, answer, strlen(answer), MSG_NOSIGNAL) < 0 || failed)
        return 1;
    serve();
}
