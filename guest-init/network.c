/* Asks the host about each connection, hears its answers, and serves DNS. */
#include "network.h"

#include <endian.h>
#include <errno.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "dns.h"
#include "platform.h"
#include "tunnel.h"
#include "tunnels.h"

#define DNS_PORT 53

const struct catcher *catcher = &catcher_queue;

static bool enabled;

/* Questions wait in the channel until its socket arrives. */
static struct channel link_channel = {.socket = -1};
static struct watch link_watch = {.fd = -1};

void network_disconnect(void)
{
    if (enabled)
        catcher->aim(&(struct reach){0});
    enabled = false;
    watch_for(&link_watch, 0);
    link_watch.fd = -1;
    channel_close(&link_channel);
    tunnels_abort();
}

/* --- The link --- */

static void flush_link(void)
{
    if (link_channel.socket >= 0)
        watch_for(&link_watch,
                  EPOLLIN | (channel_try_flush(&link_channel) == -EAGAIN ? EPOLLOUT : 0));
}

static void serve_link(struct watch *watch)
{
    (void)watch;
    struct frame frame;
    int error;
    while (!(error = channel_try_receive(&link_channel, &frame))) {
        if (frame.type == FRAME_REFUSED)
            tunnel_refused(wire_get_u32(&frame.body));
        else if (frame.type == FRAME_DELIVERED)
            tunnel_delivered(wire_get_u32(&frame.body));
    }
    if (error == -EAGAIN)
        flush_link();
    else
        network_disconnect();
}

void network_catch(const struct attempt *attempt)
{
    if (!enabled) {
        catcher->refuse(attempt);
        return;
    }
    char address[ADDRESS_TEXT_MAX];
    address_format(&attempt->route.to, address);
    const char *name = dns_name_of(&attempt->route.to);
    struct dial dial = {tunnel_ask(attempt), attempt->route.to_port, name ? name : address};
    if (dial.id)
        put_dial(&link_channel, &dial);
    flush_link();
}

/* --- New streams --- */

static void take_stream(int stream, uint32_t kind, uint32_t value)
{
    if (kind == TUNNEL_OUTBOUND) {
        tunnel_allowed(value, stream);
    } else if (kind == TUNNEL_INBOUND) {
        tunnel_call_in(value, stream);
    } else if (kind == TUNNEL_LINK && enabled && link_channel.socket < 0) {
        link_channel.socket = stream;
        link_watch = (struct watch){.fd = stream, .ready = serve_link};
        flush_link();
    } else {
        close(stream);
    }
}

struct arrival {
    struct watch watch;
    struct tunnel_header header;
    size_t size;
};

static void read_header(struct watch *watch)
{
    struct arrival *arrival = CONTAINER(watch, struct arrival, watch);
    ssize_t size = read(watch->fd, (char *)&arrival->header + arrival->size,
                        sizeof(arrival->header) - arrival->size);
    arrival->size += size > 0 ? size : 0;
    bool whole = arrival->size == sizeof(arrival->header);
    bool more = !whole && (size > 0 || (size < 0 && errno == EAGAIN));
    watch_for(watch, more ? EPOLLIN : 0);
    if (more)
        return;
    take_stream(watch->fd, whole ? le32toh(arrival->header.kind) : 0,
                le32toh(arrival->header.value));
    free(arrival);
}

static void await_header(int stream)
{
    struct arrival *arrival = calloc(1, sizeof(*arrival));
    if (arrival) {
        arrival->watch = (struct watch){.fd = stream, .ready = read_header};
        read_header(&arrival->watch);
    } else {
        close(stream);
    }
}

int network_listen(void)
{
    static struct listener listener = {
        .port = TUNNEL_PORT, .flags = SOCK_NONBLOCK, .take = await_header};
    return platform->listen(&listener);
}

/* --- Setting up --- */

static void serve_dns(struct watch *watch)
{
    uint8_t packet[DNS_PACKET_MAX];
    struct sockaddr_in asker;
    ssize_t size = recvfrom(watch->fd, packet, sizeof(packet), MSG_DONTWAIT,
                            (struct sockaddr *)&asker, &(socklen_t){sizeof(asker)});
    if (size > 0 && (size = (ssize_t)dns_answer(packet, size)) > 0)
        sendto(watch->fd, packet, size, MSG_DONTWAIT, (struct sockaddr *)&asker, sizeof(asker));
}

static int start_dns(void)
{
    static struct watch server = {.ready = serve_dns};
    struct sockaddr_in address = {AF_INET, htons(DNS_PORT), {htonl(INADDR_LOOPBACK)}, {0}};
    server.fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    watch_for(&server, EPOLLIN);
    return bind(server.fd, (struct sockaddr *)&address, sizeof(address));
}

static struct reach read_reach(struct wire_reader request)
{
    struct reach reach = {.outside = true};
    reach.loopback = wire_get_u32(&request) & NETWORK_HOST_LOOPBACK;
    while (request.size >= sizeof(uint32_t) && reach.port_range_count < NETWORK_PORT_RANGES) {
        uint32_t ends = wire_get_u32(&request);
        reach.ports[reach.port_range_count++] = (struct port_range){ends >> 16, ends & 0xffff};
    }
    return reach;
}

/* What is set up stays, through forks too: programs remember the addresses that names were given.
 */
int network_enable(struct wire_reader request, struct outcome *outcome)
{
    static bool is_set_up;
    if (!is_set_up && start_dns() < 0)
        return outcome_fail(outcome, errno, "cannot serve DNS in the guest", NULL);
    int error = is_set_up ? 0 : catcher->start(outcome);
    if (error)
        return error;
    is_set_up = true;
    network_disconnect();
    struct reach reach = read_reach(request);
    if (catcher->aim(&reach) < 0)
        return outcome_fail(outcome, errno, "cannot divert the guest's connections", NULL);
    channel_init(&link_channel, -1, DIAL_MAX, PATIENCE_UNLIMITED);
    enabled = true;
    return 0;
}
