/* Unix stream sockets, by path. Each function gives a descriptor or a negative errno. */
#ifndef MAYFLY_FIRECRACKER_SOCKETS_H
#define MAYFLY_FIRECRACKER_SOCKETS_H

/* Nothing may be at the path yet. */
int socket_listen(const char *path);

/* Never waits, and gives a socket that does not block. */
int socket_connect(const char *path);

#endif
