/* A program's connect(), held at its first packet until init says what is to become of it. */
#ifndef MAYFLY_INIT_SYN_H
#define MAYFLY_INIT_SYN_H

#include "address.h"
#include "firewall.h"

/* What tells one connection from another. */
struct route {
    struct address to;
    uint16_t to_port, from_port;
};

struct syn {
    uint32_t packet;
    struct route route;
};

/* Installs the firewall. `arrived` must in time release or drop each. Returns -1 with errno. */
int syns_divert(void (*arrived)(const struct syn *syn));

void syn_release(const struct syn *syn, enum mark mark);
void syn_drop(const struct syn *syn);

#endif
