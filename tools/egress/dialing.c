/*
 * A name is checked before it is looked up, and each address before it is connected to. The address
 * that was checked is the one that is used, so no later answer from a resolver can change it.
 */
#include "dialing.h"

#include <errno.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <unistd.h>

#include "guest.h"
#include "log.h"
#include "own.h"
#include "resolver.h"
#include "tunnel.h"

/* An address is given up on sooner if there is another to try. */
#define PATIENCE_US      INT64_C(4000000)
#define LAST_PATIENCE_US INT64_C(30000000)

struct attempt {
    struct lookup lookup; /* first, as the resolver hands it back */
    size_t next;          /* of its addresses */
    uint32_t id;
    uint64_t record;
    char name[HOST_NAME_SIZE];
    struct destination destination;

    int socket; /* -1 while there is none */
    int64_t until_us;

    /* What is recorded if no later address does better. */
    enum fate fate;
    struct address blamed;
    int error;
    LIST_ENTRY(attempt) others;
};

static const struct policy *policy;
static LIST_HEAD(, attempt) attempts;

void dialing_prepare(const struct policy *given)
{
    policy = given;
}

static void refuse(uint32_t id, uint64_t record, enum fate fate)
{
    log_fate(record, fate, NULL, 0);
    guest_tell(FRAME_REFUSED, id);
}

static void forget(struct attempt *attempt)
{
    LIST_REMOVE(attempt, others);
    free(attempt);
}

static void give_up(struct attempt *attempt)
{
    bool had_address = attempt->fate != FATE_UNRESOLVED;
    log_fate(attempt->record, attempt->fate, had_address ? &attempt->blamed : NULL, attempt->error);
    guest_tell(FRAME_REFUSED, attempt->id);
    tunnel_unreserve();
    forget(attempt);
}

/* That an allowed address failed says more than that another was not allowed. */
static void blame(struct attempt *attempt, enum fate fate, int error)
{
    if (attempt->fate == FATE_UNREACHED && (fate != FATE_UNREACHED || error == ENETUNREACH))
        return;
    attempt->fate = fate;
    attempt->blamed = attempt->destination.address;
    attempt->error = error;
}

/* The routing table is asked only about an address that would otherwise be allowed. */
static enum fate judge(struct destination *destination)
{
    static const enum fate fates[] = {
        [ALLOWED] = FATE_CARRIED,           [REFUSED_NO_RULE] = FATE_NO_RULE,
        [REFUSED_SPECIAL] = FATE_SPECIAL,   [REFUSED_OWN] = FATE_OWN,
        [REFUSED_METADATA] = FATE_METADATA,
    };
    destination->is_own = false;
    if (policy_decide(policy, destination) == ALLOWED)
        destination->is_own = address_is_own(&destination->address);
    return fates[policy_decide(policy, destination)];
}

static int start_connecting(const struct destination *destination)
{
    union {
        struct sockaddr any;
        struct sockaddr_in four;
        struct sockaddr_in6 six;
    } to = {.six = {.sin6_family = AF_INET6, .sin6_port = htons(destination->port)}};
    if (address_is_ipv4(&destination->address)) {
        to.four.sin_family = AF_INET;
        memcpy(&to.four.sin_addr, destination->address.bytes + 12, 4);
    } else {
        memcpy(&to.six.sin6_addr, destination->address.bytes, 16);
    }
    int connection = socket(to.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK, 0);
    if (connection < 0 || connect(connection, &to.any, sizeof(to)) == 0 || errno == EINPROGRESS)
        return connection;
    int cause = errno;
    close(connection);
    errno = cause;
    return -1;
}

static void try_next_address(struct lookup *lookup)
{
    struct attempt *attempt = (struct attempt *)lookup;
    while (attempt->next < lookup->found.count) {
        attempt->destination.address = lookup->found.each[attempt->next++];
        enum fate fate = judge(&attempt->destination);
        if (fate != FATE_CARRIED) {
            blame(attempt, fate, 0);
        } else if ((attempt->socket = start_connecting(&attempt->destination)) < 0) {
            blame(attempt, FATE_UNREACHED, errno);
        } else {
            bool is_last = attempt->next == lookup->found.count;
            attempt->until_us = monotonic_us() + (is_last ? LAST_PATIENCE_US : PATIENCE_US);
            return;
        }
    }
    give_up(attempt);
}

static void on_connected(void *context, int socket, short events)
{
    struct attempt *attempt = context;
    int error = ETIMEDOUT;
    if (events)
        getsockopt(socket, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof(error)});
    attempt->socket = -1;
    if (error) {
        close(socket);
        blame(attempt, FATE_UNREACHED, error);
        try_next_address(&attempt->lookup);
        return;
    }
    log_fate(attempt->record, FATE_CARRIED, &attempt->destination.address, 0);
    if (!tunnel_start(socket, TUNNEL_OUTBOUND, attempt->id, attempt->record))
        refuse(attempt->id, attempt->record, FATE_TOO_MANY);
    forget(attempt);
}

void dialing_begin(const struct dial *dial)
{
    struct attempt plan = {
        .lookup.done = try_next_address,
        .id = dial->id,
        .destination.port = dial->port,
        .socket = -1,
        .fate = FATE_UNRESOLVED,
    };
    bool is_address = address_parse(dial->host, plan.lookup.found.each);
    plan.lookup.found.count = is_address;
    bool is_name = !is_address && name_normalize(dial->host, plan.name);
    plan.record = log_begin(is_name ? plan.name : dial->host, dial->port);

    struct attempt *attempt = NULL;
    if (!is_address && !is_name)
        refuse(dial->id, plan.record, FATE_MALFORMED);
    else if (is_name && !policy_allows_name(policy, plan.name, dial->port))
        refuse(dial->id, plan.record, FATE_NO_RULE);
    else if (!tunnels_have_room() || !(attempt = malloc(sizeof(*attempt))))
        refuse(dial->id, plan.record, FATE_TOO_MANY);
    if (!attempt)
        return;

    tunnel_reserve();
    *attempt = plan;
    LIST_INSERT_HEAD(&attempts, attempt, others);
    attempt->destination.name = is_name ? attempt->name : NULL;
    if (is_name)
        resolve(attempt->name, &attempt->lookup);
    else
        try_next_address(&attempt->lookup);
}

void dialing_add_waits(struct waits *waits)
{
    for (struct attempt *each = LIST_FIRST(&attempts); each; each = LIST_NEXT(each, others)) {
        if (each->socket >= 0)
            waits_add(waits, (struct pollfd){each->socket, POLLOUT, 0}, each->until_us,
                      on_connected, each);
    }
}
