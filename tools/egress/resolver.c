/* c-ares, told to ask for exactly the name that was allowed, and to touch nothing else. */
#include "resolver.h"

#include <ares.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#define QUERY_TIMEOUT_MS 2000
#define QUERY_TRIES      3

static ares_channel channel;
static char *hosts;

static void read_hosts(void)
{
    size_t size = 0;
    FILE *file = fopen("/etc/hosts", "r");
    if (file && getdelim(&hosts, &size, '\0', file) < 0)
        hosts = NULL;
    if (file)
        fclose(file);
}

int resolver_prepare(void)
{
    read_hosts();
    struct ares_options options = {
        .flags = ARES_FLAG_NOSEARCH | ARES_FLAG_NOALIASES,
        .lookups = "b",
        .timeout = QUERY_TIMEOUT_MS,
        .tries = QUERY_TRIES,
    };
    int given = ARES_OPT_FLAGS | ARES_OPT_LOOKUPS | ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES;
    if (ares_init_options(&channel, &options, given) == ARES_SUCCESS)
        return 0;
    errno = EINVAL;
    return -1;
}

/* Each family gets half of the room, so that neither crowds out the other. */
static void keep_family(struct addresses *found, const struct ares_addrinfo *answer, int family)
{
    size_t most = found->count + MAX_ADDRESSES / 2;
    for (const struct ares_addrinfo_node *node = answer->nodes; node; node = node->ai_next) {
        if (node->ai_family != family || found->count == most)
            continue;
        struct address *address = &found->each[found->count++];
        if (family == AF_INET)
            *address = address_from_ipv4(&((const struct sockaddr_in *)node->ai_addr)->sin_addr);
        else
            memcpy(address, &((const struct sockaddr_in6 *)node->ai_addr)->sin6_addr, 16);
    }
}

static void on_answer(void *context, int status, int timeouts, struct ares_addrinfo *answer)
{
    (void)status, (void)timeouts;
    struct lookup *lookup = context;
    if (answer) {
        keep_family(&lookup->found, answer, AF_INET);
        keep_family(&lookup->found, answer, AF_INET6);
        ares_freeaddrinfo(answer);
    }
    lookup->done(lookup);
}

/* Sorting would connect a socket to each address, before any had been checked. */
void resolve(const char *name, struct lookup *lookup)
{
    lookup->found.count = 0;
    hosts_find(hosts ? hosts : "", name, &lookup->found);
    if (lookup->found.count > 0) {
        lookup->done(lookup);
        return;
    }
    char absolute[HOST_NAME_SIZE + 1];
    snprintf(absolute, sizeof(absolute), "%s.", name);
    struct ares_addrinfo_hints hints = {.ai_flags = ARES_AI_NOSORT, .ai_family = AF_UNSPEC};
    ares_getaddrinfo(channel, absolute, NULL, &hints, on_answer, lookup);
}

static void serve(void *context, int fd, short events)
{
    (void)context;
    ares_process_fd(channel, events & ~POLLOUT ? fd : ARES_SOCKET_BAD,
                    events & POLLOUT ? fd : ARES_SOCKET_BAD);
}

void resolver_add_waits(struct waits *waits)
{
    ares_socket_t sockets[ARES_GETSOCK_MAXNUM];
    unsigned wanted = ares_getsock(channel, sockets, ARES_GETSOCK_MAXNUM);
    for (unsigned i = 0; i < ARES_GETSOCK_MAXNUM; i++) {
        short events = (wanted >> i & 1 ? POLLIN : 0) |
                       (wanted >> (i + ARES_GETSOCK_MAXNUM) & 1 ? POLLOUT : 0);
        if (events)
            waits_add(waits, (struct pollfd){sockets[i], events, 0}, NEVER, serve, NULL);
    }
    struct timeval left;
    if (ares_timeout(channel, NULL, &left))
        waits_add(waits, (struct pollfd){0}, monotonic_us() + left.tv_sec * 1000000 + left.tv_usec,
                  serve, NULL);
}
