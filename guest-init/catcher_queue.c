/* Catches connections under Linux, which holds each SYN in a queue until init gives a verdict. */
#include <errno.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/socket.h>

#include <linux/netfilter.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netfilter/nfnetlink_queue.h>

#include "loopback.h"
#include "network.h"
#include "nftables.h"
#include "tunnel.h"

#define COPIED_BYTES         80 /* the longest IP header, and as far as the sequence number */
#define SETTLED_KEPT         64
#define RECEIVE_BUFFER_BYTES (256 << 10)

#define QUEUE_MESSAGE(type) (NFNL_SUBSYS_QUEUE << 8 | (type))

static struct watch queue, carrier;
static bool loopback_is_in_reach;

/* A SYN that was sent again may be read after the first has its verdict. It is no new attempt. */
static struct settled {
    struct attempt attempt;
    enum mark mark;
} settled[SETTLED_KEPT];

static void give_verdict(uint32_t packet, uint32_t verdict, uint32_t mark)
{
    struct byte_queue out = {0};
    size_t message = netfilter_begin(&out, QUEUE_MESSAGE(NFQNL_MSG_VERDICT), 0, 0, SYN_QUEUE);
    struct nfqnl_msg_verdict_hdr header = {htonl(verdict), packet};
    netlink_put(&out, NFQA_VERDICT_HDR, &header, sizeof(header));
    netlink_put_be32(&out, NFQA_MARK, mark);
    netlink_end(&out, message);
    netlink_send(queue.fd, &out);
}

static void settle(const struct attempt *attempt, enum mark mark)
{
    static unsigned count;
    settled[count++ % SETTLED_KEPT] = (struct settled){*attempt, mark};
    give_verdict(attempt->handle, NF_REPEAT, mark);
}

static const struct settled *find_settled(const struct attempt *attempt)
{
    for (const struct settled *each = settled; each < settled + SETTLED_KEPT; each++) {
        if (each->mark && each->attempt.sequence == attempt->sequence &&
            memcmp(&each->attempt.route, &attempt->route, sizeof(attempt->route)) == 0)
            return each;
    }
    return NULL;
}

static void carry(const struct attempt *attempt)
{
    settle(attempt, MARK_CARRIED);
}

/* Loopback that the host will not take is the guest's own, which refuses it or not by itself. */
static void refuse(const struct attempt *attempt)
{
    settle(attempt, address_is_loopback(&attempt->route.to) ? MARK_LOCAL : MARK_REFUSED);
}

static void drop(const struct attempt *attempt)
{
    give_verdict(attempt->handle, NF_DROP, 0);
}

/* The kernel has checked the IP header. One with IPv6's extensions after it is not carried. */
static bool read_syn(const uint8_t packet[COPIED_BYTES], struct attempt *attempt)
{
    struct route *route = &attempt->route;
    bool is_ipv4 = packet[0] >> 4 == 4;
    const uint8_t *ports = packet + (is_ipv4 ? 4 * (packet[0] & 0xf) : 40);
    if (is_ipv4)
        route->to = address_from_ipv4(packet + 16);
    else
        memcpy(route->to.bytes, packet + 24, sizeof(route->to.bytes));
    route->from_port = ports[0] << 8 | ports[1];
    route->to_port = ports[2] << 8 | ports[3];
    memcpy(&attempt->sequence, ports + 4, sizeof(attempt->sequence));
    return packet[is_ipv4 ? 9 : 6] == IPPROTO_TCP;
}

static void take_packet(struct watch *watch)
{
    union {
        struct nlmsghdr header;
        uint8_t bytes[1024];
    } message;
    ssize_t size = recv(watch->fd, &message, sizeof(message), MSG_DONTWAIT);
    if (size <= 0 || message.header.nlmsg_type != QUEUE_MESSAGE(NFQNL_MSG_PACKET))
        return;

    struct attempt attempt = {0};
    uint8_t packet[COPIED_BYTES] = {0};
    for (ssize_t at = NLMSG_SPACE(sizeof(struct nfgenmsg)); at < size;) {
        const struct nlattr *attribute = (const struct nlattr *)(message.bytes + at);
        if (attribute->nla_type == NFQA_PACKET_HDR)
            memcpy(&attempt.handle, attribute + 1, sizeof(attempt.handle));
        else if (attribute->nla_type == NFQA_PAYLOAD)
            memcpy(packet, attribute + 1, attribute->nla_len - sizeof(*attribute));
        at += NLA_ALIGN(attribute->nla_len);
    }
    const struct settled *earlier;
    if (!read_syn(packet, &attempt))
        give_verdict(attempt.handle, NF_REPEAT, MARK_REFUSED);
    else if ((earlier = find_settled(&attempt)))
        give_verdict(attempt.handle, NF_REPEAT, earlier->mark);
    else if (address_is_loopback(&attempt.route.to) && !loopback_is_in_reach)
        refuse(&attempt);
    else
        network_catch(&attempt);
}

/* The accepted socket has the address that its program asked for. */
static void accept_program(struct watch *listener)
{
    union endpoint from = {0}, to = {0};
    int socket =
        accept4(listener->fd, &from.any, &(socklen_t){sizeof(from)}, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (socket < 0)
        return;
    getsockname(socket, &to.any, &(socklen_t){sizeof(to)});
    struct route route;
    route.from_port = endpoint_read(&from, &(struct address){0});
    route.to_port = endpoint_read(&to, &route.to);
    tunnel_join(&route, socket);
}

static int open_carrier(void)
{
    carrier = (struct watch){socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), 0,
                             accept_program};
    if (carrier.fd < 0)
        return -1;
    set_option(carrier.fd, IPPROTO_IP, IP_TRANSPARENT, 1);
    set_option(carrier.fd, SOL_SOCKET, SO_RCVBUFFORCE, RECEIVE_BUFFER_BYTES); /* a microVM's only */
    return loopback_listen(&carrier, &(struct address){0}, CARRIER_PORT);
}

static int open_queue(void)
{
    queue = (struct watch){socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_NETFILTER), 0,
                           take_packet};
    if (queue.fd < 0)
        return -1;

    struct byte_queue out = {0};
    size_t message = netfilter_begin(&out, QUEUE_MESSAGE(NFQNL_MSG_CONFIG), 0, 0, SYN_QUEUE);
    struct nfqnl_msg_config_cmd command = {.command = NFQNL_CFG_CMD_BIND};
    struct nfqnl_msg_config_params copying = {htonl(COPIED_BYTES), NFQNL_COPY_PACKET};
    netlink_put(&out, NFQA_CFG_CMD, &command, sizeof(command));
    netlink_put(&out, NFQA_CFG_PARAMS, &copying, sizeof(copying));
    netlink_end(&out, message);
    watch_for(&queue, EPOLLIN);
    return netlink_apply(queue.fd, &out);
}

/* Our own kernel has all of this. A container has what the host's was built with. */
static int start(struct outcome *outcome)
{
    if (open_carrier() < 0 || loopback_route_everything() < 0)
        return outcome_fail(outcome, errno,
                            "a container's network needs IPv6 enabled on the host's loopback",
                            NULL);
    if (open_queue() < 0)
        return outcome_fail(outcome, errno,
                            "a container's network needs the host's nfnetlink_queue module", NULL);
    if (nftables_install(queue.fd) < 0)
        return outcome_fail(outcome, errno,
                            "a container's network needs the host's nf_tables, nft_socket, "
                            "nft_tproxy and nft_reject modules, and nft_queue or xt_NFQUEUE",
                            NULL);
    return 0;
}

static int aim(const struct reach *reach)
{
    loopback_is_in_reach = reach->loopback;
    return 0;
}

static bool is_behind(void)
{
    return false;
}

static int connect_uncaught(int socket, const struct sockaddr *address, socklen_t size)
{
    set_option(socket, SOL_SOCKET, SO_MARK, MARK_LOCAL);
    return connect(socket, address, size);
}

const struct catcher catcher_queue = {
    .start = start,
    .aim = aim,
    .carry = carry,
    .refuse = refuse,
    .drop = drop,
    .is_behind = is_behind,
    .connect = connect_uncaught,
};
