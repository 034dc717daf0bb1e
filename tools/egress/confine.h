/* The walls round the egress process. It keeps the host's network, and little else. */
#ifndef MAYFLY_EGRESS_CONFINE_H
#define MAYFLY_EGRESS_CONFINE_H

/* Returns -1 with errno on failure. */
int confine(void);

#endif
