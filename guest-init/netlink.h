/* Writes netlink messages into a queue, and sends them. */
#ifndef MAYFLY_INIT_NETLINK_H
#define MAYFLY_INIT_NETLINK_H

#include <linux/netlink.h>

#include "wire.h"

/* A message and a nested attribute each begin with a call that gives a mark, and end with it. */
size_t netlink_begin(struct byte_queue *out, uint16_t type, uint16_t flags, const void *header,
                     size_t size);
void netlink_end(struct byte_queue *out, size_t mark);
size_t netlink_nest(struct byte_queue *out, uint16_t type);
void netlink_unnest(struct byte_queue *out, size_t mark);

void netlink_put(struct byte_queue *out, uint16_t type, const void *data, size_t size);
void netlink_put_string(struct byte_queue *out, uint16_t type, const char *text);
void netlink_put_be32(struct byte_queue *out, uint16_t type, uint32_t value);

/* Both send and free the queue. The second also looks for a complaint. They return -1 with errno.
 */
int netlink_send(int socket, struct byte_queue *out);
int netlink_apply(int socket, struct byte_queue *out);

#endif
