/* The rules that bring every outbound connection to init, under gVisor. */
#ifndef MAYFLY_INIT_IPTABLES_H
#define MAYFLY_INIT_IPTABLES_H

#include "catcher.h"

/* What this group sends to loopback is left alone. No image has such a group. */
#define EXEMPT_GROUP 0x6d617901

/* Replaces the rules of both families. Returns -1 with errno on failure. */
int iptables_install(const struct reach *reach);

#endif
