/* Follows each connection from its first packet to its end. */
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
#include "loopback.h"
#include "relay.h"

#define HANDSHAKE_PATIENCE_US 5000000

/* A program that has closed is heard from no more. Only a probe finds that it has gone. */
#define KEEPALIVE_SECONDS 30

enum {
    PROGRAM,
    HOST
};

struct tunnel {
    enum {
        ASKING,  /* the attempt waits */
        ALLOWED, /* the stream is here, and the handshake is under way */
        OPEN,
        CLOSED, /* but the host has yet to say that everything was delivered */
    } state;
    uint32_t id;
    struct attempt attempt;
    int64_t began_us;
    bool delivered;
    struct relay relay;
    struct watch program, host; /* own the sockets. Until OPEN, the first may be a timer */
    struct tunnel *next;
};

static struct tunnel *tunnels;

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
           (tunnel->state >= OPEN || memcmp(&tunnel->attempt.route, route, sizeof(*route)) != 0))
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
uint32_t tunnel_ask(const struct attempt *attempt)
{
    struct tunnel *tunnel = find_unopened(&attempt->route);
    if (tunnel && tunnel->state == ALLOWED) {
        catcher->carry(attempt);
    } else if (tunnel || !(tunnel = make())) {
        catcher->drop(attempt);
    } else {
        tunnel->attempt = *attempt;
        return tunnel->id;
    }
    return 0;
}

static void refuse(struct tunnel *tunnel)
{
    catcher->refuse(&tunnel->attempt);
    destroy(tunnel);
}

void tunnel_refused(uint32_t id)
{
    struct tunnel *tunnel = find_by_id(id);
    if (tunnel && tunnel->state == ASKING)
        refuse(tunnel);
}

void tunnel_join(const struct route *route, int socket)
{
    struct tunnel *tunnel = find_unopened(route);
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
    catcher->carry(&tunnel->attempt);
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

/* Takes both sockets. Nobody waits for what such a tunnel has to deliver. */
static void open_unasked(int program, int other)
{
    struct tunnel *tunnel = make();
    if (!tunnel) {
        close(program);
        close(other);
        return;
    }
    tunnel->host.fd = other;
    tunnel->delivered = true;
    open_tunnel(tunnel, program);
}

void tunnel_join_locally(int program, int server)
{
    set_option(server, IPPROTO_TCP, TCP_NODELAY, 1);
    open_unasked(program, server);
}

struct visitor {
    struct call call;
    int stream, family;
    uint16_t port;
};

static void call_server(struct visitor *visitor, int family)
{
    struct address address = loopback_address(family);
    visitor->family = family;
    loopback_call(&visitor->call, &address, visitor->port);
}

static void on_server_called(struct call *call, int socket)
{
    struct visitor *visitor = CONTAINER(call, struct visitor, call);
    if (socket < 0 && visitor->family == AF_INET) {
        call_server(visitor, AF_INET6);
        return;
    }
    if (socket < 0)
        close(visitor->stream);
    else
        open_unasked(socket, visitor->stream);
    free(visitor);
}

void tunnel_call_in(uint16_t port, int stream)
{
    struct visitor *visitor = malloc(sizeof(*visitor));
    if (!visitor) {
        close(stream);
        return;
    }
    *visitor = (struct visitor){.call.ended = on_server_called, .stream = stream, .port = port};
    call_server(visitor, AF_INET);
}

/* --- All of them --- */

void tunnels_abort(void)
{
    while (tunnels) {
        if (tunnels->state == OPEN)
            reset_on_close(tunnels->program.fd);
        (tunnels->state == ASKING ? refuse : destroy)(tunnels);
    }
}

static bool is_delivering(const struct tunnel *tunnel)
{
    if (tunnel->delivered || tunnel->state != OPEN)
        return !tunnel->delivered && (tunnel->state != ASKING || tunnel->attempt.is_accepted);
    const struct flow *outward = &tunnel->relay.flows[PROGRAM];
    return outward->over || outward->held ||
           poll(&(struct pollfd){.fd = tunnel->program.fd, .events = POLLIN}, 1, 0) > 0;
}

bool tunnels_are_delivering(int64_t since_us)
{
    const struct tunnel *tunnel = tunnels;
    while (tunnel && (tunnel->began_us < since_us || !is_delivering(tunnel)))
        tunnel = tunnel->next;
    return tunnel || catcher->is_behind();
}
