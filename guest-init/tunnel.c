/* Follows each connection from its SYN to its end. */
#include "tunnel.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "channel.h"
#include "loop.h"
#include "relay.h"

#define BACKLOG               256
#define HANDSHAKE_PATIENCE_US 5000000
#define RECEIVE_BUFFER_BYTES  (256 << 10)

/* A program that has closed is heard from no more. Only a probe finds that it has gone. */
#define KEEPALIVE_SECONDS 30

enum {
    PROGRAM,
    HOST
};

struct tunnel {
    enum {
        ASKING,  /* the SYN is held */
        ALLOWED, /* the stream is here, and the handshake is under way */
        OPEN,
        CLOSED, /* but the host has yet to say that everything was delivered */
    } state;
    uint32_t id;
    struct syn syn;
    int64_t began_us;
    bool delivered;
    struct relay relay;
    struct watch program, host; /* own the sockets. Until OPEN, the first may be a timer */
    struct tunnel *next;
};

static struct tunnel *tunnels;
static struct watch carrier;

static void set_option(int socket, int level, int name, int value)
{
    setsockopt(socket, level, name, &value, sizeof(value));
}

static struct tunnel *make(void)
{
    static uint32_t made;
    struct tunnel *tunnel = relays_prepare() < 0 ? NULL : malloc(sizeof(*tunnel));
    if (!tunnel)
        return NULL;
    made += made == UINT32_MAX ? 2 : 1;
    *tunnel = (struct tunnel){
        .id = made, .began_us = monotonic_us(), .program.fd = -1, .host.fd = -1, .next = tunnels};
    return tunnels = tunnel;
}

static void close_sockets(struct tunnel *tunnel)
{
    watch_close(&tunnel->program);
    watch_close(&tunnel->host);
    relay_free(&tunnel->relay);
    tunnel->state = CLOSED;
}

static void destroy(struct tunnel *tunnel)
{
    struct tunnel **link = &tunnels;
    while (*link != tunnel)
        link = &(*link)->next;
    *link = tunnel->next;
    close_sockets(tunnel);
    free(tunnel);
}

static struct tunnel *find_by_id(uint32_t id)
{
    struct tunnel *tunnel = tunnels;
    while (tunnel && tunnel->id != id)
        tunnel = tunnel->next;
    return tunnel;
}

static struct tunnel *find_unopened(const struct route *route)
{
    struct tunnel *tunnel = tunnels;
    while (tunnel &&
           (tunnel->state >= OPEN || memcmp(&tunnel->syn.route, route, sizeof(*route)) != 0))
        tunnel = tunnel->next;
    return tunnel;
}

/* --- Carrying. poll() and epoll number their events alike. --- */

static void pump(struct tunnel *tunnel)
{
    relay_pump(&tunnel->relay);
    watch_for(&tunnel->program, relay_events(&tunnel->relay, PROGRAM));
    watch_for(&tunnel->host, relay_events(&tunnel->relay, HOST));
    if (relay_is_over(&tunnel->relay))
        (tunnel->delivered ? destroy : close_sockets)(tunnel);
}

static void on_program(struct watch *watch)
{
    pump(CONTAINER(watch, struct tunnel, program));
}

static void on_host(struct watch *watch)
{
    pump(CONTAINER(watch, struct tunnel, host));
}

static void open_tunnel(struct tunnel *tunnel, int socket)
{
    set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, KEEPALIVE_SECONDS);
    set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, KEEPALIVE_SECONDS);
    set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
    watch_close(&tunnel->program);
    tunnel->program = (struct watch){.fd = socket, .ready = on_program};
    tunnel->host.ready = on_host;
    tunnel->relay.sockets[PROGRAM] = socket;
    tunnel->relay.sockets[HOST] = tunnel->host.fd;
    tunnel->state = OPEN;
    pump(tunnel);
}

/* --- Outbound --- */

/* A SYN is sent again if its answer is slow in coming. */
uint32_t tunnel_ask(const struct syn *syn)
{
    struct tunnel *tunnel = find_unopened(&syn->route);
    if (tunnel && tunnel->state == ALLOWED) {
        syn_release(syn, MARK_CARRIED);
    } else if (tunnel || !(tunnel = make())) {
        syn_drop(syn);
    } else {
        tunnel->syn = *syn;
        return tunnel->id;
    }
    return 0;
}

/* Loopback that the host will not take is the guest's own, which refuses it or not by itself. */
static void refuse(struct tunnel *tunnel)
{
    syn_release(&tunnel->syn,
                address_is_loopback(&tunnel->syn.route.to) ? MARK_LOCAL : MARK_REFUSED);
    destroy(tunnel);
}

void tunnel_refused(uint32_t id)
{
    struct tunnel *tunnel = find_by_id(id);
    if (tunnel && tunnel->state == ASKING)
        refuse(tunnel);
}

/* The accepted socket has the address that its program asked for. */
static void accept_program(struct watch *listener)
{
    struct sockaddr_in6 from = {0}, to = {0};
    int socket = accept4(listener->fd, (struct sockaddr *)&from, &(socklen_t){sizeof(from)},
                         SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (socket < 0)
        return;
    getsockname(socket, (struct sockaddr *)&to, &(socklen_t){sizeof(to)});
    struct route route = {.to_port = ntohs(to.sin6_port), .from_port = ntohs(from.sin6_port)};
    memcpy(route.to.bytes, &to.sin6_addr, sizeof(route.to.bytes));
    struct tunnel *tunnel = find_unopened(&route);
    if (tunnel && tunnel->state == ALLOWED)
        open_tunnel(tunnel, socket);
    else
        close(socket);
}

static void on_program_gave_up(struct watch *timer)
{
    destroy(CONTAINER(timer, struct tunnel, program));
}

void tunnel_allowed(uint32_t id, int stream)
{
    struct tunnel *tunnel = find_by_id(id);
    if (!tunnel || tunnel->state != ASKING) {
        close(stream);
        return;
    }
    tunnel->state = ALLOWED;
    tunnel->host.fd = stream;
    tunnel->program.ready = on_program_gave_up;
    watch_clock(&tunnel->program, monotonic_us() + HANDSHAKE_PATIENCE_US);
    syn_release(&tunnel->syn, MARK_CARRIED);
}

void tunnel_delivered(uint32_t id)
{
    struct tunnel *tunnel = find_by_id(id);
    if (tunnel)
        tunnel->delivered = true;
    if (tunnel && tunnel->state == CLOSED)
        destroy(tunnel);
}

/* --- Inbound --- */

/* On loopback the handshake is over when connect() returns, so asking again tells how it went. */
static int call(const void *address, socklen_t size)
{
    int caller = socket(((const struct sockaddr *)address)->sa_family,
                        SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    set_option(caller, SOL_SOCKET, SO_MARK, MARK_LOCAL);
    if (connect(caller, address, size) == 0 ||
        (errno == EINPROGRESS && (connect(caller, address, size) == 0 || errno == EALREADY)))
        return caller;
    close(caller);
    return -1;
}

void tunnel_call_in(uint16_t port, int stream)
{
    struct sockaddr_in four = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {0}};
    struct sockaddr_in6 six = {AF_INET6, htons(port), 0, IN6ADDR_LOOPBACK_INIT, 0};
    struct tunnel *tunnel = make();
    if (!tunnel) {
        close(stream);
        return;
    }
    tunnel->host.fd = stream;
    tunnel->delivered = true;
    int socket = call(&four, sizeof(four));
    if (socket >= 0 || (socket = call(&six, sizeof(six))) >= 0)
        open_tunnel(tunnel, socket);
    else
        destroy(tunnel);
}

/* --- All of them --- */

int tunnels_prepare(void)
{
    struct sockaddr_in6 anywhere = {.sin6_family = AF_INET6, .sin6_port = htons(CARRIER_PORT)};
    carrier = (struct watch){socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), 0,
                             accept_program};
    set_option(carrier.fd, IPPROTO_IP, IP_TRANSPARENT, 1);
    set_option(carrier.fd, SOL_SOCKET, SO_RCVBUFFORCE, RECEIVE_BUFFER_BYTES);
    watch_for(&carrier, EPOLLIN);
    if (bind(carrier.fd, (struct sockaddr *)&anywhere, sizeof(anywhere)) < 0)
        return -1;
    return listen(carrier.fd, BACKLOG);
}

void tunnels_abort(void)
{
    while (tunnels) {
        if (tunnels->state == OPEN)
            setsockopt(tunnels->program.fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0},
                       sizeof(struct linger));
        (tunnels->state == ASKING ? refuse : destroy)(tunnels);
    }
}

static bool is_delivering(const struct tunnel *tunnel)
{
    if (tunnel->delivered || tunnel->state != OPEN)
        return !tunnel->delivered && tunnel->state != ASKING;
    const struct flow *outward = &tunnel->relay.flows[PROGRAM];
    return outward->over || outward->held ||
           poll(&(struct pollfd){.fd = tunnel->program.fd, .events = POLLIN}, 1, 0) > 0;
}

bool tunnels_are_delivering(int64_t since_us)
{
    const struct tunnel *tunnel = tunnels;
    while (tunnel && (tunnel->began_us < since_us || !is_delivering(tunnel)))
        tunnel = tunnel->next;
    return tunnel;
}
