/* The blocks are those of IANA's special-purpose registries that are not globally reachable. */
#include "address.h"

#include <arpa/inet.h>
#include <string.h>

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))

#define HALVES(group) (group) >> 8, (group)&0xff

/* clang-format off */
#define IPV4(a, b, c, d, bits) {{{[10] = 0xff, 0xff, a, b, c, d}}, IPV4_OFFSET_BITS + (bits)}
#define IPV6(a, b, c, d, e, f, g, h, bits) \
    {{{HALVES(a), HALVES(b), HALVES(c), HALVES(d), HALVES(e), HALVES(f), HALVES(g), HALVES(h)}}, bits}

static const struct range all_ipv4       = IPV4(0, 0, 0, 0, 0);
static const struct range loopback_ipv4  = IPV4(127, 0, 0, 0, 8);
static const struct range loopback_ipv6  = IPV6(0, 0, 0, 0, 0, 0, 0, 1, 128);
static const struct range global_unicast = IPV6(0x2000, 0, 0, 0, 0, 0, 0, 0, 3);
static const struct range public_nat64   = IPV6(0x64, 0xff9b, 0, 0, 0, 0, 0, 0, 96);

/* Where clouds hand out credentials. Some are in no special block. */
static const struct range metadata[] = {
    IPV4(169, 254, 169, 254, 32),                     /* nearly all of them */
    IPV4(169, 254, 170,   2, 32),                     /* AWS: containers */
    IPV4(169, 254, 170,  23, 32),                     /* AWS: pods */
    IPV4(169, 254,   0,  23, 32),                     /* Tencent */
    IPV4(169, 254,  42,  42, 32),                     /* Scaleway */
    IPV4(168,  63, 129,  16, 32),                     /* Azure */
    IPV4(100, 100, 100, 200, 32),                     /* Alibaba */
    IPV4(192,   0,   0, 192, 32),                     /* Oracle */
    IPV6(0xfd00, 0xec2,  0, 0, 0, 0, 0, 0x254, 128),  /* AWS */
    IPV6(0xfd00, 0xec2,  0, 0, 0, 0, 0, 0x23,  128),  /* AWS: pods */
    IPV6(0xfd20, 0xce,   0, 0, 0, 0, 0, 0x254, 128),  /* Google */
    IPV6(0xfd00, 0x42,   0, 0, 0, 0, 0, 0x42,  128),  /* Scaleway */
    IPV6(0xfd00, 0xa9fe, 0xa9fe, 0, 0, 0, 0, 1, 128), /* Akamai */
    IPV6(0xfd00, 0xc1, 0, 0, 0, 0, 0xa9fe, 0xa9fe, 128), /* Oracle */
    IPV6(0xfe80, 0,    0, 0, 0, 0, 0xa9fe, 0xa9fe, 128), /* OpenStack */
};

static const struct range special[] = {
    IPV4(  0,   0,   0, 0,  8), /* this host */
    IPV4( 10,   0,   0, 0,  8), /* private */
    IPV4(100,  64,   0, 0, 10), /* carriers' NAT */
    IPV4(127,   0,   0, 0,  8), /* loopback */
    IPV4(169, 254,   0, 0, 16), /* link-local */
    IPV4(172,  16,   0, 0, 12), /* private */
    IPV4(192,   0,   0, 0, 24), /* protocol assignments */
    IPV4(192,   0,   2, 0, 24), /* documentation */
    IPV4(192,  88,  99, 0, 24), /* 6to4 relays */
    IPV4(192, 168,   0, 0, 16), /* private */
    IPV4(198,  18,   0, 0, 15), /* benchmarks */
    IPV4(198,  51, 100, 0, 24), /* documentation */
    IPV4(203,   0, 113, 0, 24), /* documentation */
    IPV4(224,   0,   0, 0,  4), /* multicast */
    IPV4(240,   0,   0, 0,  4), /* reserved, and broadcast */
    IPV6(0x64,   0xff9b, 1, 0, 0, 0, 0, 0, 48), /* private NAT64 */
    IPV6(0x2001, 0,      0, 0, 0, 0, 0, 0, 23), /* protocol assignments, with Teredo */
    IPV6(0x2001, 0xdb8,  0, 0, 0, 0, 0, 0, 32), /* documentation */
    IPV6(0x2002, 0,      0, 0, 0, 0, 0, 0, 16), /* 6to4 */
    IPV6(0x3fff, 0,      0, 0, 0, 0, 0, 0, 20), /* documentation */
    IPV6(0xfc00, 0,      0, 0, 0, 0, 0, 0,  7), /* private */
    IPV6(0xfe80, 0,      0, 0, 0, 0, 0, 0, 10), /* link-local */
    IPV6(0xfec0, 0,      0, 0, 0, 0, 0, 0, 10), /* site-local */
    IPV6(0xff00, 0,      0, 0, 0, 0, 0, 0,  8), /* multicast */
};

/* IPv6 addresses that carry an IPv4 one: where it starts, and what it is XORed with. */
static const struct carrier {
    struct range range;
    unsigned offset;
    uint8_t flipped;
} carriers[] = {
    {IPV6(0x64,   0xff9b, 0, 0, 0,      0, 0, 0, 96), 12, 0},    /* NAT64 */
    {IPV6(0x64,   0xff9b, 1, 0, 0,      0, 0, 0, 48), 12, 0},    /* private NAT64 */
    {IPV6(0,      0,      0, 0, 0xffff, 0, 0, 0, 96), 12, 0},    /* translated */
    {IPV6(0,      0,      0, 0, 0,      0, 0, 0, 96), 12, 0},    /* compatible */
    {IPV6(0x2002, 0,      0, 0, 0,      0, 0, 0, 16),  2, 0},    /* 6to4 */
    {IPV6(0x2001, 0,      0, 0, 0,      0, 0, 0, 32), 12, 0xff}, /* Teredo */
};
/* clang-format on */

static bool has_prefix(const struct address *address, const struct range *range)
{
    unsigned whole = range->bits / 8, rest = range->bits % 8;
    return memcmp(address->bytes, range->first.bytes, whole) == 0 &&
           (rest == 0 || (address->bytes[whole] ^ range->first.bytes[whole]) >> (8 - rest) == 0);
}

bool address_is_ipv4(const struct address *address)
{
    return has_prefix(address, &all_ipv4);
}

bool range_holds(const struct range *range, const struct address *address)
{
    return has_prefix(address, range) &&
           (range->bits >= IPV4_OFFSET_BITS || !address_is_ipv4(address));
}

bool address_is_loopback(const struct address *address)
{
    return range_holds(&loopback_ipv4, address) || range_holds(&loopback_ipv6, address);
}

struct address address_from_ipv4(const void *four_bytes)
{
    struct address address = all_ipv4.first;
    memcpy(address.bytes + 12, four_bytes, 4);
    return address;
}

bool address_parse(const char *text, struct address *address)
{
    *address = all_ipv4.first;
    return inet_pton(AF_INET, text, address->bytes + 12) == 1 ||
           inet_pton(AF_INET6, text, address->bytes) == 1;
}

void address_format(const struct address *address, char text[ADDRESS_TEXT_MAX])
{
    if (address_is_ipv4(address))
        inet_ntop(AF_INET, address->bytes + 12, text, ADDRESS_TEXT_MAX);
    else
        inet_ntop(AF_INET6, address->bytes, text, ADDRESS_TEXT_MAX);
}

/* ISATAP has no prefix of its own. It is known by the start of the interface's half. */
static bool is_isatap(const struct address *address)
{
    const uint8_t *interface = address->bytes + 8;
    return (interface[0] & ~0x03) == 0 && memcmp(interface + 1, "\x00\x5e\xfe", 3) == 0;
}

bool address_leads_to_ipv4(const struct address *address, struct address *ipv4)
{
    for (const struct carrier *row = carriers; row < carriers + LENGTH(carriers); row++) {
        if (!range_holds(&row->range, address))
            continue;
        *ipv4 = address_from_ipv4(address->bytes + row->offset);
        for (int i = 12; i < 16; i++)
            ipv4->bytes[i] ^= row->flipped;
        return true;
    }
    *ipv4 = address_from_ipv4(address->bytes + 12);
    return is_isatap(address);
}

static const struct range *find(const struct range *ranges, size_t count,
                                const struct address *address)
{
    for (size_t i = 0; i < count; i++) {
        if (range_holds(&ranges[i], address))
            return &ranges[i];
    }
    return NULL;
}

/* An address is as special as the one that it leads to. */
enum address_kind address_classify(const struct address *address, unsigned *block_bits)
{
    struct address ipv4;
    enum address_kind carried = ADDRESS_PUBLIC;
    if (address_leads_to_ipv4(address, &ipv4))
        carried = address_classify(&ipv4, block_bits);

    *block_bits = 128;
    if (carried == ADDRESS_METADATA || find(metadata, LENGTH(metadata), address))
        return ADDRESS_METADATA;
    const struct range *block = find(special, LENGTH(special), address);
    if (block) {
        *block_bits = block->bits;
        return ADDRESS_SPECIAL;
    }
    bool routed = address_is_ipv4(address) || range_holds(&global_unicast, address) ||
                  range_holds(&public_nat64, address);
    return routed ? carried : ADDRESS_SPECIAL;
}
