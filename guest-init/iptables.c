/*
 * gVisor has only the old iptables. These are the rules of its nat table's OUTPUT, for each family:
 *
 *   -d loopback -p tcp --sport EXEMPT       ACCEPT
 *   -d loopback -p tcp --dport FIRST:LAST   REDIRECT to CARRIER_PORT, for each range in reach
 *   -d loopback                             ACCEPT
 *   -p tcp                                  REDIRECT to CARRIER_PORT, or else to CLOSED_PORT
 *
 * None of this is a defence. The host decides what is carried, whatever the guest's kernel does.
 */
#include "iptables.h"

#include <errno.h>
#include <net/if.h>
#include <netinet/in.h>
#include <string.h>
#include <unistd.h>

#include <linux/netfilter/nf_nat.h>
#include <linux/netfilter_ipv4/ip_tables.h>
#include <linux/netfilter_ipv6/ip6_tables.h>

#define CLOSED_PORT (CARRIER_PORT + 1)

/* A match or a target, which have the same header. */
struct extension {
    const char *name;
    const void *data;
    size_t size;
};

struct table {
    int family;
    struct ipt_replace *head; /* IPv6's is laid out alike */
    struct byte_queue entries;
};

static const struct extension anything,
    accepting = {XT_STANDARD_TARGET, &(int){-NF_ACCEPT - 1}, sizeof(int)};

static size_t size_of(struct extension extension)
{
    return extension.name ? XT_ALIGN(sizeof(struct xt_entry_match) + extension.size) : 0;
}

static void put_extension(struct byte_queue *out, struct extension extension)
{
    if (!extension.name)
        return;
    struct xt_entry_match header = {.u.user.match_size = size_of(extension)};
    memcpy(header.u.user.name, extension.name, strlen(extension.name));
    queue_append(out, &header, sizeof(header));
    queue_append(out, extension.data, extension.size);
    queue_append(out, &(uint64_t){0}, size_of(extension) - sizeof(header) - extension.size);
}

/* A protocol of 0 is any. */
static void put_rule(struct table *table, bool to_loopback, uint8_t protocol,
                     struct extension match, struct extension target)
{
    if (table->family == AF_INET) {
        struct ipt_entry entry = {.ip.proto = protocol};
        entry.ip.dst.s_addr = to_loopback ? htonl(0x7f000000) : 0;
        entry.ip.dmsk.s_addr = to_loopback ? htonl(0xff000000) : 0;
        entry.target_offset = sizeof(entry) + size_of(match);
        entry.next_offset = entry.target_offset + size_of(target);
        queue_append(&table->entries, &entry, sizeof(entry));
    } else {
        struct ip6t_entry entry = {
            .ipv6 = {.proto = protocol, .flags = protocol ? IP6T_F_PROTO : 0}};
        entry.ipv6.dst = to_loopback ? in6addr_loopback : in6addr_any;
        memset(&entry.ipv6.dmsk, to_loopback ? 0xff : 0, sizeof(entry.ipv6.dmsk));
        entry.target_offset = sizeof(entry) + size_of(match);
        entry.next_offset = entry.target_offset + size_of(target);
        queue_append(&table->entries, &entry, sizeof(entry));
    }
    put_extension(&table->entries, match);
    put_extension(&table->entries, target);
    table->head->num_entries++;
}

static void put_redirect(struct table *table, bool to_loopback, struct extension match,
                         uint16_t port)
{
    union nf_conntrack_man_proto to = {htons(port)};
    struct nf_nat_ipv4_multi_range_compat four = {
        1, {{.flags = NF_NAT_RANGE_PROTO_SPECIFIED, .min = to, .max = to}}};
    struct nf_nat_range six = {
        .flags = NF_NAT_RANGE_PROTO_SPECIFIED, .min_proto = to, .max_proto = to};
    put_rule(table, to_loopback, IPPROTO_TCP, match,
             table->family == AF_INET ? (struct extension){"REDIRECT", &four, sizeof(four)}
                                      : (struct extension){"REDIRECT", &six, sizeof(six)});
}

static void put_output_rules(struct table *table, const struct reach *reach)
{
    struct xt_tcp exempt = {.spts = {FIRST_EXEMPT_PORT, LAST_EXEMPT_PORT}, .dpts = {0, UINT16_MAX}};
    put_rule(table, true, IPPROTO_TCP, (struct extension){"tcp", &exempt, sizeof(exempt)},
             accepting);
    for (size_t i = 0; i < reach->port_range_count; i++) {
        struct xt_tcp ports = {.spts = {0, UINT16_MAX},
                               .dpts = {reach->ports[i].first, reach->ports[i].last}};
        put_redirect(table, true, (struct extension){"tcp", &ports, sizeof(ports)}, CARRIER_PORT);
    }
    put_rule(table, true, 0, anything, accepting);
    put_redirect(table, false, anything, reach->outside ? CARRIER_PORT : CLOSED_PORT);
}

/* Each chain ends in its policy, and the table in an entry that nothing reaches. */
static void put_table(struct byte_queue *out, int family, const struct reach *reach)
{
    struct ipt_replace head = {.name = "nat"};
    struct table table = {.family = family, .head = &head};
    for (int hook = 0; hook < NF_INET_NUMHOOKS; hook++) {
        if (hook == NF_INET_FORWARD)
            continue;
        head.valid_hooks |= 1u << hook;
        head.hook_entry[hook] = table.entries.size;
        if (hook == NF_INET_LOCAL_OUT)
            put_output_rules(&table, reach);
        head.underflow[hook] = table.entries.size;
        put_rule(&table, false, 0, anything, accepting);
    }
    static const char error[XT_FUNCTION_MAXNAMELEN] = XT_ERROR_TARGET;
    put_rule(&table, false, 0, anything, (struct extension){error, error, sizeof(error)});

    head.size = table.entries.size;
    queue_append(out, &head, sizeof(head));
    queue_append(out, queue_front(&table.entries), table.entries.size);
    out->failed |= table.entries.failed;
    queue_free(&table.entries);
}

static int replace_table(int family, int level, const struct reach *reach)
{
    int raw = socket(family, SOCK_RAW | SOCK_CLOEXEC, IPPROTO_UDP);
    if (raw < 0)
        return -1;
    struct byte_queue out = {0};
    put_table(&out, family, reach);
    errno = ENOMEM;
    int result =
        out.failed ? -1 : setsockopt(raw, level, IPT_SO_SET_REPLACE, queue_front(&out), out.size);
    int cause = errno;
    queue_free(&out);
    close(raw);
    errno = cause;
    return result;
}

int iptables_install(const struct reach *reach)
{
    if (replace_table(AF_INET, IPPROTO_IP, reach) < 0)
        return -1;
    return replace_table(AF_INET6, IPPROTO_IPV6, reach);
}
