/* The flag wins, then $MAYFLY_SOCKET, then the runtime directory. */
#include "server_socket.h"

#include <stdio.h>
#include <stdlib.h>

#include "mayfly.h"
#include "say.h"

int find_server_socket(const char *given, char path[SOCKET_PATH_SIZE])
{
    char *usual = NULL;
    if (given && !*given)
        return say("--socket must be a path");
    if (!given)
        given = getenv("MAYFLY_SOCKET");
    if (!given || !*given) {
        if (mayfly_path(MAYFLY_SOCKETS, "serve", &usual))
            return say("%s", mayfly_error());
        given = usual;
    }
    int status = 0;
    if (snprintf(path, SOCKET_PATH_SIZE, "%s", given) >= SOCKET_PATH_SIZE)
        status =
            say("a socket's path can be %d bytes, and %s is longer", SOCKET_PATH_SIZE - 1, given);
    free(usual);
    return status;
}
