/*
 * Catches connections under gVisor, which cannot hold a SYN. Each is redirected to a listener, so
 * its connect() has succeeded before the host is asked, and a refusal can only be a reset.
 */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "catcher.h"
#include "iptables.h"
#include "loopback.h"
#include "network.h"
#include "text_file.h"
#include "tunnel.h"

#define ORIGINAL_DESTINATION 80 /* SO_ORIGINAL_DST, and IPv6's too */

/* Linux's usual ports for a program to call from. They lie above the exempt ones. */
#define PROGRAMS_PORTS "32768 60999"

static struct watch carriers[2] = {{.fd = -1}, {.fd = -1}};
static bool loopback_is_in_reach;

static void carry(const struct attempt *attempt)
{
    tunnel_join(&attempt->route, (int)attempt->handle);
}

static void refuse(const struct attempt *attempt)
{
    reset_on_close((int)attempt->handle);
    close((int)attempt->handle);
}

/* --- Loopback, where a server of the guest's own comes before the host's --- */

struct local_try {
    struct call call;
    struct attempt attempt;
};

static unsigned local_tries;

static void on_tried(struct call *call, int server)
{
    struct local_try *try = CONTAINER(call, struct local_try, call);
    if (server >= 0)
        tunnel_join_locally((int)try->attempt.handle, server);
    else
        network_catch(&try->attempt);
    free(try);
    local_tries--;
}

static void try_locally(const struct attempt *attempt)
{
    /* Whoever calls the carrier itself would have it call itself for ever. */
    struct local_try *try = attempt->route.to_port == CARRIER_PORT ? NULL : malloc(sizeof(*try));
    if (!try) {
        refuse(attempt);
        return;
    }
    *try = (struct local_try){.call.ended = on_tried, .attempt = *attempt};
    local_tries++;
    loopback_call(&try->call, &attempt->route.to, attempt->route.to_port);
}

/*
 * gVisor remembers for minutes whether a pair of ports was redirected, and does the same to the
 * next connection between them. So init and the programs never call from the same ports.
 */
static int bind_exempt_port(int socket, int family)
{
    static unsigned turn;
    const unsigned count = LAST_EXEMPT_PORT - FIRST_EXEMPT_PORT + 1;
    struct address address = loopback_address(family);
    for (unsigned tries = 0; tries < count; tries++) {
        union endpoint from;
        socklen_t size = endpoint_make(&from, &address, FIRST_EXEMPT_PORT + turn++ % count);
        if (bind(socket, &from.any, size) == 0)
            return 0;
        if (errno != EADDRINUSE)
            break;
    }
    return -1;
}

static int connect_uncaught(int socket, const struct sockaddr *address, socklen_t size)
{
    if (loopback_is_in_reach && bind_exempt_port(socket, address->sa_family) < 0)
        return -1;
    return connect(socket, address, size);
}

/* --- Listening --- */

static void accept_program(struct watch *carrier)
{
    union endpoint from = {0}, to = {0};
    int socket =
        accept4(carrier->fd, &from.any, &(socklen_t){sizeof(from)}, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (socket < 0)
        return;
    struct attempt attempt = {.is_accepted = true, .handle = socket};
    int level = carrier == &carriers[0] ? IPPROTO_IP : IPPROTO_IPV6;
    if (getsockopt(socket, level, ORIGINAL_DESTINATION, &to, &(socklen_t){sizeof(to)}) < 0) {
        refuse(&attempt);
        return;
    }
    attempt.route.from_port = endpoint_read(&from, &(struct address){0});
    attempt.route.to_port = endpoint_read(&to, &attempt.route.to);
    (address_is_loopback(&attempt.route.to) ? try_locally : network_catch)(&attempt);
}

static bool is_behind(void)
{
    struct pollfd waiting[] = {{carriers[0].fd, POLLIN, 0}, {carriers[1].fd, POLLIN, 0}};
    return local_tries > 0 || poll(waiting, 2, 0) > 0;
}

static int listen_in(int family, struct watch *carrier)
{
    struct address address = loopback_address(family);
    carrier->fd = socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    carrier->ready = accept_program;
    return loopback_listen(carrier, &address, CARRIER_PORT);
}

static int start(struct outcome *outcome)
{
    if (listen_in(AF_INET, &carriers[0]) < 0 || listen_in(AF_INET6, &carriers[1]) < 0 ||
        loopback_own_everything() < 0 ||
        text_write(AT_FDCWD, "/proc/sys/net/ipv4/ip_local_port_range", PROGRAMS_PORTS) < 0)
        return outcome_fail(outcome, errno, "cannot set up gVisor's network", NULL);
    return 0;
}

static int aim(const struct reach *reach)
{
    loopback_is_in_reach = reach->loopback;
    return iptables_install(reach);
}

const struct catcher catcher_redirect = {
    .start = start,
    .aim = aim,
    .carry = carry,
    .refuse = refuse,
    .drop = refuse,
    .is_behind = is_behind,
    .connect = connect_uncaught,
};
