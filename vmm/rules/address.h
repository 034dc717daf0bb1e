/* Internet addresses, in one form whatever their spelling, and what kind each is. */
#ifndef MAYFLY_RULES_ADDRESS_H
#define MAYFLY_RULES_ADDRESS_H

#include <stdbool.h>
#include <stdint.h>

#define ADDRESS_TEXT_MAX 46
#define IPV4_OFFSET_BITS 96u

/* IPv4 is held as IPv6 maps it (::ffff:a.b.c.d), so that those two spellings are one address. */
struct address {
    uint8_t bytes[16];
};

struct range {
    struct address first;
    unsigned bits; /* of the 128 */
};

/* Takes four decimal numbers, or IPv6. The octal, hex and short forms of IPv4 are not addresses. */
bool address_parse(const char *text, struct address *address);
void address_format(const struct address *address, char text[ADDRESS_TEXT_MAX]);

struct address address_from_ipv4(const void *four_bytes);
bool address_is_ipv4(const struct address *address);
bool address_is_loopback(const struct address *address);

/* Whether a translator or a tunnel would take `address` to an IPv4 address, and to which. */
bool address_leads_to_ipv4(const struct address *address, struct address *ipv4);

/* A range of one family holds no address of the other, not even ::/0. */
bool range_holds(const struct range *range, const struct address *address);

enum address_kind {
    ADDRESS_PUBLIC,
    ADDRESS_SPECIAL, /* loopback, private, link-local, multicast, reserved and so on */
    ADDRESS_METADATA,
};

/* `block_bits` is the length of the prefix that makes it so: no wider range means this address. */
enum address_kind address_classify(const struct address *address, unsigned *block_bits);

#endif
