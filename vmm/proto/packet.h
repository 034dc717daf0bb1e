/* One packet, with descriptors, to or from a SOCK_SEQPACKET socket. */
#ifndef MAYFLY_PROTO_PACKET_H
#define MAYFLY_PROTO_PACKET_H

#include <stddef.h>
#include <sys/types.h>

#define PACKET_MAX_FDS 8

/* Borrows the descriptors. Returns 0 or a negative errno, and sets no message. */
int packet_send(int socket, const void *data, size_t size, const int *fds, size_t fd_count);

/*
 * Returns the packet's size, 0 at the end, or a negative errno. `*fd_count` is the room in `fds`,
 * and then how many came. The first never waits.
 */
ssize_t packet_take(int socket, void *data, size_t size, int *fds, size_t *fd_count);
ssize_t packet_await(int socket, void *data, size_t size, int *fds, size_t *fd_count);

#endif
