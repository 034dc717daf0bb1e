/* Published ports: listening sockets from the library, whose connections go to the guest. */
#ifndef MAYFLY_EGRESS_INBOUND_H
#define MAYFLY_EGRESS_INBOUND_H

#include "waits.h"

void inbound_add_waits(struct waits *waits);

#endif
