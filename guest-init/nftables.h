/* The rules that bring every outbound connection to init, under Linux. */
#ifndef MAYFLY_INIT_NFTABLES_H
#define MAYFLY_INIT_NFTABLES_H

#include "netlink.h"

#define SYN_QUEUE 0

/* What is done with a SYN that bears each of these marks. One with none waits in SYN_QUEUE. */
enum mark {
    MARK_LOCAL = 0x6d617901, /* left to the guest's own sockets */
    MARK_CARRIED,            /* given to the listener on CARRIER_PORT, whatever its address */
    MARK_REFUSED,            /* answered with a reset */
};

/* Begins a message to one of netfilter's parts. */
size_t netfilter_begin(struct byte_queue *out, uint16_t type, uint16_t flags, uint8_t family,
                       uint16_t resource);

/* Takes a NETLINK_NETFILTER socket. Returns -1 with errno on failure. */
int nftables_install(int netfilter);

#endif
