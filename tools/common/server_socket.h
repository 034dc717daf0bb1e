/* Where `mayfly serve` listens, and so where its clients look. */
#ifndef MAYFLY_TOOLS_SERVER_SOCKET_H
#define MAYFLY_TOOLS_SERVER_SOCKET_H

#define SOCKET_PATH_SIZE 108

/* `given` is --socket, or NULL. Returns 0, or an exit status once the cause has been said. */
int find_server_socket(const char *given, char path[SOCKET_PATH_SIZE]);

#endif
