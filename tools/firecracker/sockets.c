/* Listens at paths, and connects to them. */
#include "sockets.h"

#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "descriptors.h"
#include "error.h"

static int socket_for(const char *path, int flags, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    if (!*path || strlen(path) >= sizeof(address->sun_path))
        return fail(ENAMETOOLONG, "a socket's path must have from 1 to %zu bytes: %.200s",
                    sizeof(address->sun_path) - 1, path);
    memcpy(address->sun_path, path, strlen(path));
    int made = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0);
    return made < 0 ? fail_errno("cannot make a socket") : made;
}

int socket_listen(const char *path)
{
    struct sockaddr_un address;
    SCOPED int listener = socket_for(path, 0, &address);
    if (listener >= 0 &&
        (bind(listener, &address, sizeof(address)) < 0 || listen(listener, SOMAXCONN) < 0))
        return fail_errno("cannot listen at %s", path);
    return take_fd(&listener);
}

int socket_connect(const char *path)
{
    struct sockaddr_un address;
    SCOPED int stream = socket_for(path, SOCK_NONBLOCK, &address);
    if (stream >= 0 && connect(stream, &address, sizeof(address)) < 0)
        return fail_errno("cannot connect to %s", path);
    return take_fd(&stream);
}
