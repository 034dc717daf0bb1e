/* One packet, with descriptors, to a SOCK_SEQPACKET socket. */
#ifndef MAYFLY_PROTO_PACKET_H
#define MAYFLY_PROTO_PACKET_H

#include <stddef.h>

#define PACKET_MAX_FDS 8

/* Borrows the descriptors. Returns 0 or a negative errno, and sets no message. */
int packet_send(int socket, const void *data, size_t size, const int *fds, size_t fd_count);

#endif
