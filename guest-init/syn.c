/* Reads the kernel's queue of SYNs, and gives verdicts on them. */
#include "syn.h"

#include <netinet/in.h>
#include <string.h>
#include <sys/socket.h>

#include <linux/netfilter.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netfilter/nfnetlink_queue.h>

#include "loop.h"

#define COPIED_BYTES 80 /* the longest IP header, and the ports */

#define QUEUE_MESSAGE(type) (NFNL_SUBSYS_QUEUE << 8 | (type))

static void (*on_arrival)(const struct syn *syn);
static struct watch queue;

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

void syn_release(const struct syn *syn, enum mark mark)
{
    give_verdict(syn->packet, NF_REPEAT, mark);
}

void syn_drop(const struct syn *syn)
{
    give_verdict(syn->packet, NF_DROP, 0);
}

/* The kernel has checked the IP header. One with IPv6's extensions after it is not carried. */
static bool read_route(const uint8_t packet[COPIED_BYTES], struct route *route)
{
    bool is_ipv4 = packet[0] >> 4 == 4;
    const uint8_t *ports = packet + (is_ipv4 ? 4 * (packet[0] & 0xf) : 40);
    if (is_ipv4)
        route->to = address_from_ipv4(packet + 16);
    else
        memcpy(route->to.bytes, packet + 24, sizeof(route->to.bytes));
    route->from_port = ports[0] << 8 | ports[1];
    route->to_port = ports[2] << 8 | ports[3];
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

    struct syn syn = {0};
    uint8_t packet[COPIED_BYTES] = {0};
    for (ssize_t at = NLMSG_SPACE(sizeof(struct nfgenmsg)); at < size;) {
        const struct nlattr *attribute = (const struct nlattr *)(message.bytes + at);
        if (attribute->nla_type == NFQA_PACKET_HDR)
            memcpy(&syn.packet, attribute + 1, sizeof(syn.packet));
        else if (attribute->nla_type == NFQA_PAYLOAD)
            memcpy(packet, attribute + 1, attribute->nla_len - sizeof(*attribute));
        at += NLA_ALIGN(attribute->nla_len);
    }
    if (read_route(packet, &syn.route))
        on_arrival(&syn);
    else
        syn_release(&syn, MARK_REFUSED);
}

int syns_divert(void (*arrived)(const struct syn *syn))
{
    on_arrival = arrived;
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
    return netlink_apply(queue.fd, &out) < 0 ? -1 : firewall_install(queue.fd);
}
