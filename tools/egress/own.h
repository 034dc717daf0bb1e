/* Which addresses are the host's own. */
#ifndef MAYFLY_EGRESS_OWN_H
#define MAYFLY_EGRESS_OWN_H

#include "address.h"

int own_prepare(void);

/* Sends no packet. If the kernel will not say, the answer is yes. */
bool address_is_own(const struct address *address);

#endif
