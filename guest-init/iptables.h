/* The rules that bring every outbound connection to init, under gVisor. */
#ifndef MAYFLY_INIT_IPTABLES_H
#define MAYFLY_INIT_IPTABLES_H

#include "catcher.h"

/* What comes from these ports to loopback is left alone. They are for init's own calls. */
#define FIRST_EXEMPT_PORT 16000
#define LAST_EXEMPT_PORT  32767

/* Replaces the rules of both families. Returns -1 with errno on failure. */
int iptables_install(const struct reach *reach);

#endif
