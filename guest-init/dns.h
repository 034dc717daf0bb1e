/*
 * DNS that never leaves the guest. Every name is given an address of its own from 198.18.0.0/16,
 * which stands for that name when a program connects to it. Only then does the host hear of it.
 */
#ifndef MAYFLY_INIT_DNS_H
#define MAYFLY_INIT_DNS_H

#include "rule.h"

#define DNS_PACKET_MAX 512

/* Turns a query into its answer, in place. Returns the answer's size, or 0 if it gets none. */
size_t dns_answer(uint8_t packet[DNS_PACKET_MAX], size_t size);

/* NULL if the address stands for no name. */
const char *dns_name_of(const struct address *address);

#endif
