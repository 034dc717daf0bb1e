/*
 * Every address is routed to loopback, where these rules, for each family, sort what arrives:
 *
 *   tcp flags & (syn|ack) != syn                    accept
 *   meta mark LOCAL                                 accept
 *   meta mark CARRIED                               tproxy to :CARRIER_PORT, accept
 *   meta mark REFUSED                               reject with tcp reset
 *   daddr loopback, l4proto != tcp                  accept
 *   daddr loopback, a socket of the guest's has it  accept
 *   l4proto tcp                                     queue to SYN_QUEUE
 *                                                   reject with icmp admin-prohibited
 *
 * None of this is a defence. The host decides what is carried, whatever the guest's kernel does.
 */
#include "nftables.h"

#include <netinet/in.h>
#include <sys/socket.h>

#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nf_tables_compat.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netfilter/xt_NFQUEUE.h>

#include "catcher.h"

#define NAME             "mayfly"
#define TCP_FLAGS_OFFSET 13
#define TCP_SYN          0x02
#define TCP_ACK          0x10

static const struct family {
    uint8_t number; /* the same to sockets and to netfilter */
    uint8_t loopback[16];
    uint8_t loopback_prefix_size, destination_offset;
    uint8_t prohibited_code;
} families[] = {
    {AF_INET, {127, 0, 0, 1}, 1, 16, 13},
    {AF_INET6, {[15] = 1}, 16, 24, 1},
};

size_t netfilter_begin(struct byte_queue *out, uint16_t type, uint16_t flags, uint8_t family,
                       uint16_t resource)
{
    struct nfgenmsg header = {family, NFNETLINK_V0, htons(resource)};
    return netlink_begin(out, type, flags, &header, sizeof(header));
}

/* --- Expressions. They all work on one register. --- */

struct open_expression {
    size_t element, fields;
};

static struct open_expression begin(struct byte_queue *out, const char *name)
{
    size_t element = netlink_nest(out, NFTA_LIST_ELEM);
    netlink_put_string(out, NFTA_EXPR_NAME, name);
    return (struct open_expression){element, netlink_nest(out, NFTA_EXPR_DATA)};
}

static void end(struct byte_queue *out, struct open_expression expression)
{
    netlink_unnest(out, expression.fields);
    netlink_unnest(out, expression.element);
}

static void put_value(struct byte_queue *out, uint16_t type, const void *value, size_t size)
{
    size_t mark = netlink_nest(out, type);
    netlink_put(out, NFTA_DATA_VALUE, value, size);
    netlink_unnest(out, mark);
}

static void load_meta(struct byte_queue *out, uint32_t key)
{
    struct open_expression meta = begin(out, "meta");
    netlink_put_be32(out, NFTA_META_KEY, key);
    netlink_put_be32(out, NFTA_META_DREG, NFT_REG_1);
    end(out, meta);
}

static void load_bytes(struct byte_queue *out, uint32_t header, uint32_t offset, uint32_t size)
{
    struct open_expression payload = begin(out, "payload");
    netlink_put_be32(out, NFTA_PAYLOAD_BASE, header);
    netlink_put_be32(out, NFTA_PAYLOAD_OFFSET, offset);
    netlink_put_be32(out, NFTA_PAYLOAD_LEN, size);
    netlink_put_be32(out, NFTA_PAYLOAD_DREG, NFT_REG_1);
    end(out, payload);
}

static void compare(struct byte_queue *out, uint32_t operation, const void *value, size_t size)
{
    struct open_expression comparison = begin(out, "cmp");
    netlink_put_be32(out, NFTA_CMP_SREG, NFT_REG_1);
    netlink_put_be32(out, NFTA_CMP_OP, operation);
    put_value(out, NFTA_CMP_DATA, value, size);
    end(out, comparison);
}

static void if_protocol(struct byte_queue *out, uint32_t operation, uint8_t protocol)
{
    load_meta(out, NFT_META_L4PROTO);
    compare(out, operation, &protocol, sizeof(protocol));
}

static void if_marked(struct byte_queue *out, uint32_t mark)
{
    load_meta(out, NFT_META_MARK);
    compare(out, NFT_CMP_EQ, &mark, sizeof(mark));
}

static void if_to_loopback(struct byte_queue *out, const struct family *family)
{
    load_bytes(out, NFT_PAYLOAD_NETWORK_HEADER, family->destination_offset,
               family->loopback_prefix_size);
    compare(out, NFT_CMP_EQ, family->loopback, family->loopback_prefix_size);
}

static void if_not_opening(struct byte_queue *out)
{
    load_bytes(out, NFT_PAYLOAD_TRANSPORT_HEADER, TCP_FLAGS_OFFSET, 1);
    struct open_expression mask = begin(out, "bitwise");
    netlink_put_be32(out, NFTA_BITWISE_SREG, NFT_REG_1);
    netlink_put_be32(out, NFTA_BITWISE_DREG, NFT_REG_1);
    netlink_put_be32(out, NFTA_BITWISE_LEN, 1);
    put_value(out, NFTA_BITWISE_MASK, &(uint8_t){TCP_SYN | TCP_ACK}, 1);
    put_value(out, NFTA_BITWISE_XOR, &(uint8_t){0}, 1);
    end(out, mask);
    compare(out, NFT_CMP_NEQ, &(uint8_t){TCP_SYN}, 1);
}

/* Asking anything about a socket ends the rule if there is none. */
static void if_a_socket_has_it(struct byte_queue *out)
{
    struct open_expression question = begin(out, "socket");
    netlink_put_be32(out, NFTA_SOCKET_KEY, NFT_SOCKET_WILDCARD);
    netlink_put_be32(out, NFTA_SOCKET_DREG, NFT_REG_1);
    end(out, question);
}

static void then_accept(struct byte_queue *out)
{
    struct open_expression immediate = begin(out, "immediate");
    netlink_put_be32(out, NFTA_IMMEDIATE_DREG, NFT_REG_VERDICT);
    size_t data = netlink_nest(out, NFTA_IMMEDIATE_DATA);
    size_t verdict = netlink_nest(out, NFTA_DATA_VERDICT);
    netlink_put_be32(out, NFTA_VERDICT_CODE, NF_ACCEPT);
    netlink_unnest(out, verdict);
    netlink_unnest(out, data);
    end(out, immediate);
}

static void then_carry(struct byte_queue *out, const struct family *family)
{
    struct open_expression port = begin(out, "immediate");
    netlink_put_be32(out, NFTA_IMMEDIATE_DREG, NFT_REG_1);
    put_value(out, NFTA_IMMEDIATE_DATA, &(uint16_t){htons(CARRIER_PORT)}, sizeof(uint16_t));
    end(out, port);
    struct open_expression proxy = begin(out, "tproxy");
    netlink_put_be32(out, NFTA_TPROXY_FAMILY, family->number);
    netlink_put_be32(out, NFTA_TPROXY_REG_PORT, NFT_REG_1);
    end(out, proxy);
    then_accept(out);
}

static void then_reject(struct byte_queue *out, uint32_t how, uint8_t code)
{
    struct open_expression reject = begin(out, "reject");
    netlink_put_be32(out, NFTA_REJECT_TYPE, how);
    netlink_put(out, NFTA_REJECT_ICMP_CODE, &code, sizeof(code));
    end(out, reject);
}

static void then_queue(struct byte_queue *out)
{
    struct open_expression queue = begin(out, "queue");
    netlink_put(out, NFTA_QUEUE_NUM, &(uint16_t){htons(SYN_QUEUE)}, sizeof(uint16_t));
    end(out, queue);
}

/* The same, by way of iptables' target, for a host that was built without the other. */
static void then_queue_the_old_way(struct byte_queue *out)
{
    struct open_expression target = begin(out, "target");
    netlink_put_string(out, NFTA_TARGET_NAME, "NFQUEUE");
    netlink_put_be32(out, NFTA_TARGET_REV, 0);
    netlink_put(out, NFTA_TARGET_INFO, &(struct xt_NFQ_info){SYN_QUEUE},
                sizeof(struct xt_NFQ_info));
    end(out, target);
}

/* --- Rules --- */

#define RULE_COUNT 8

typedef void queueing(struct byte_queue *out);

static void put_expressions(struct byte_queue *out, const struct family *family, int rule,
                            queueing *to_queue)
{
    switch (rule) {
    case 0:
        if_protocol(out, NFT_CMP_EQ, IPPROTO_TCP), if_not_opening(out), then_accept(out);
        break;
    case 1:
        if_marked(out, MARK_LOCAL), then_accept(out);
        break;
    case 2:
        if_marked(out, MARK_CARRIED), then_carry(out, family);
        break;
    case 3:
        if_marked(out, MARK_REFUSED), then_reject(out, NFT_REJECT_TCP_RST, 0);
        break;
    case 4:
        if_to_loopback(out, family), if_protocol(out, NFT_CMP_NEQ, IPPROTO_TCP), then_accept(out);
        break;
    case 5:
        if_to_loopback(out, family), if_a_socket_has_it(out), then_accept(out);
        break;
    case 6:
        if_protocol(out, NFT_CMP_EQ, IPPROTO_TCP), to_queue(out);
        break;
    default:
        then_reject(out, NFT_REJECT_ICMP_UNREACH, family->prohibited_code);
    }
}

static size_t begin_new(struct byte_queue *out, const struct family *family, uint16_t what)
{
    return netfilter_begin(out, NFNL_SUBSYS_NFTABLES << 8 | what, NLM_F_CREATE | NLM_F_APPEND,
                           family->number, 0);
}

static void put_table(struct byte_queue *out, const struct family *family, queueing *to_queue)
{
    size_t message = begin_new(out, family, NFT_MSG_NEWTABLE);
    netlink_put_string(out, NFTA_TABLE_NAME, NAME);
    netlink_end(out, message);

    message = begin_new(out, family, NFT_MSG_NEWCHAIN);
    netlink_put_string(out, NFTA_CHAIN_TABLE, NAME);
    netlink_put_string(out, NFTA_CHAIN_NAME, NAME);
    size_t hook = netlink_nest(out, NFTA_CHAIN_HOOK);
    netlink_put_be32(out, NFTA_HOOK_HOOKNUM, NF_INET_PRE_ROUTING);
    netlink_put_be32(out, NFTA_HOOK_PRIORITY, 0);
    netlink_unnest(out, hook);
    netlink_end(out, message);

    for (int rule = 0; rule < RULE_COUNT; rule++) {
        message = begin_new(out, family, NFT_MSG_NEWRULE);
        netlink_put_string(out, NFTA_RULE_TABLE, NAME);
        netlink_put_string(out, NFTA_RULE_CHAIN, NAME);
        size_t expressions = netlink_nest(out, NFTA_RULE_EXPRESSIONS);
        put_expressions(out, family, rule, to_queue);
        netlink_unnest(out, expressions);
        netlink_end(out, message);
    }
}

/* A batch that fails leaves nothing behind. */
static int install(int netfilter, queueing *to_queue)
{
    struct byte_queue out = {0};
    netlink_end(&out, netfilter_begin(&out, NFNL_MSG_BATCH_BEGIN, 0, 0, NFNL_SUBSYS_NFTABLES));
    put_table(&out, &families[0], to_queue);
    put_table(&out, &families[1], to_queue);
    netlink_end(&out, netfilter_begin(&out, NFNL_MSG_BATCH_END, 0, 0, NFNL_SUBSYS_NFTABLES));
    return netlink_apply(netfilter, &out);
}

int nftables_install(int netfilter)
{
    return install(netfilter, then_queue) == 0 ? 0 : install(netfilter, then_queue_the_old_way);
}
