/* Gives loopback its routes and addresses, and listens and calls on it. */
#include "loopback.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include <linux/rtnetlink.h>

#include "catcher.h"
#include "netlink.h"

#define LOOPBACK_INDEX 1
#define BACKLOG        256

static const uint8_t first_four[4] = {127, 0, 0, 1}, first_six[16] = {[15] = 1};

/* glibc takes a machine whose only address is 127.0.0.1 to have no IPv4, and resolves nothing. */
static const uint8_t second_four[4] = {127, 0, 0, 2}, second_six[16] = {[15] = 2};

struct address loopback_address(int family)
{
    struct address six;
    memcpy(six.bytes, first_six, sizeof(six.bytes));
    return family == AF_INET ? address_from_ipv4(first_four) : six;
}

socklen_t endpoint_make(union endpoint *endpoint, const struct address *address, uint16_t port)
{
    if (address_is_ipv4(address)) {
        endpoint->four = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(port)};
        memcpy(&endpoint->four.sin_addr, address->bytes + IPV4_OFFSET_BITS / 8, 4);
        return sizeof(endpoint->four);
    }
    endpoint->six = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = htons(port)};
    memcpy(&endpoint->six.sin6_addr, address->bytes, sizeof(address->bytes));
    return sizeof(endpoint->six);
}

uint16_t endpoint_read(const union endpoint *endpoint, struct address *address)
{
    if (endpoint->any.sa_family == AF_INET) {
        *address = address_from_ipv4(&endpoint->four.sin_addr);
        return ntohs(endpoint->four.sin_port);
    }
    memcpy(address->bytes, &endpoint->six.sin6_addr, sizeof(address->bytes));
    return ntohs(endpoint->six.sin6_port);
}

void set_option(int socket, int level, int name, int value)
{
    setsockopt(socket, level, name, &value, sizeof(value));
}

void reset_on_close(int socket)
{
    setsockopt(socket, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
}

/* --- Routes and addresses --- */

static void put_default_route(struct byte_queue *out, uint8_t family, const uint8_t *source,
                              size_t size)
{
    struct rtmsg everything = {
        .rtm_family = family,
        .rtm_table = RT_TABLE_MAIN,
        .rtm_scope = RT_SCOPE_HOST,
        .rtm_type = RTN_LOCAL,
    };
    size_t message =
        netlink_begin(out, RTM_NEWROUTE, NLM_F_CREATE, &everything, sizeof(everything));
    netlink_put(out, RTA_OIF, &(uint32_t){LOOPBACK_INDEX}, sizeof(uint32_t));
    netlink_put(out, RTA_PREFSRC, source, size);
    netlink_end(out, message);
}

static void put_address(struct byte_queue *out, uint8_t family, const uint8_t *bytes, size_t size,
                        uint8_t prefix_bits)
{
    struct ifaddrmsg address = {family, prefix_bits, 0, RT_SCOPE_HOST, LOOPBACK_INDEX};
    size_t message = netlink_begin(out, RTM_NEWADDR, NLM_F_CREATE, &address, sizeof(address));
    netlink_put(out, IFA_LOCAL, bytes, size);
    netlink_end(out, message);
}

static int apply(struct byte_queue *out)
{
    int routing = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
    if (routing < 0) {
        queue_free(out);
        return -1;
    }
    int result = netlink_apply(routing, out), cause = errno;
    close(routing);
    errno = cause;
    return result;
}

int loopback_route_everything(void)
{
    struct byte_queue out = {0};
    put_address(&out, AF_INET, second_four, sizeof(second_four), 8);
    put_default_route(&out, AF_INET, first_four, sizeof(first_four));
    put_default_route(&out, AF_INET6, first_six, sizeof(first_six));
    return apply(&out);
}

/* To gVisor, all of a subnet that is on loopback is local. These two have no prefix at all. */
int loopback_own_everything(void)
{
    struct byte_queue out = {0};
    put_address(&out, AF_INET, second_four, sizeof(second_four), 0);
    put_address(&out, AF_INET6, second_six, sizeof(second_six), 0);
    return apply(&out);
}

/* --- Sockets --- */

int loopback_listen(struct watch *listener, const struct address *address, uint16_t port)
{
    union endpoint endpoint;
    socklen_t size = endpoint_make(&endpoint, address, port);
    if (bind(listener->fd, &endpoint.any, size) < 0 || listen(listener->fd, BACKLOG) < 0)
        return -1;
    watch_for(listener, EPOLLIN);
    return 0;
}

static void end_call(struct call *call, bool answered)
{
    if (answered)
        watch_for(&call->watch, 0);
    else
        watch_close(&call->watch);
    call->ended(call, call->watch.fd);
}

/* A caller that happens to be given the very port that it calls is answered by itself. */
static bool is_talking_to_itself(int socket)
{
    union endpoint near = {.six = {0}}, far = {.six = {0}};
    getsockname(socket, &near.any, &(socklen_t){sizeof(near)});
    getpeername(socket, &far.any, &(socklen_t){sizeof(far)});
    return memcmp(&near.six, &far.six, sizeof(near.six)) == 0;
}

static void on_handshake_over(struct watch *watch)
{
    int error = -1;
    getsockopt(watch->fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof(error)});
    end_call(CONTAINER(watch, struct call, watch), error == 0 && !is_talking_to_itself(watch->fd));
}

void loopback_call(struct call *call, const struct address *address, uint16_t port)
{
    union endpoint endpoint;
    socklen_t size = endpoint_make(&endpoint, address, port);
    int caller = socket(endpoint.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    call->watch = (struct watch){.fd = caller, .ready = on_handshake_over};
    if (catcher->connect(caller, &endpoint.any, size) == 0 || errno == EINPROGRESS)
        watch_for(&call->watch, EPOLLOUT);
    if (!call->watch.events)
        end_call(call, false);
}
