/* How launchers and the daemon find each other, through a socket and a lock in one directory. */
#include "home.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#define SOCKET_NAME "emuhost.sock"
#define LOCK_NAME   "emuhost.lock"

int home_open(struct home *home, const char *path, struct failure *failure)
{
    *home = (struct home){.path = path};
    home->directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct stat status;
    if (home->directory < 0 || fstat(home->directory, &status) < 0)
        return fail(failure, errno, "cannot open the directory %s: %m; create it, mode 700", path);
    if (status.st_uid != geteuid() || status.st_mode & (S_IWGRP | S_IWOTH))
        return fail(failure, EPERM, "others can write to %s; use a directory of yours, mode 700",
                    path);

    home->lock = openat(home->directory, LOCK_NAME, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (home->lock < 0)
        return fail(failure, errno, "cannot create a file in %s: %m; use a writable directory",
                    path);
    return 0;
}

/* A POSIX lock, because it names its holder, passes to no child, and cannot go stale. */
bool home_claim(const struct home *home)
{
    return fcntl(home->lock, F_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0;
}

pid_t home_find_daemon(const struct home *home)
{
    struct flock holder = {.l_type = F_WRLCK};
    if (fcntl(home->lock, F_GETLK, &holder) < 0 || holder.l_type == F_UNLCK)
        return 0;
    return holder.l_pid > 0 ? holder.l_pid : -1;
}

/* The directory's own path may not fit in an address. */
static struct sockaddr_un socket_address(const struct home *home)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/" SOCKET_NAME,
             home->directory);
    return address;
}

static int make_socket(void)
{
    return socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

bool home_is_served(const struct home *home)
{
    struct sockaddr_un address = socket_address(home);
    int fd = make_socket();
    if (fd < 0)
        return false;
    bool connected = connect(fd, (struct sockaddr *)&address, sizeof address) == 0;
    close(fd);
    return connected;
}

int home_listen(const struct home *home, struct failure *failure)
{
    struct sockaddr_un address = socket_address(home);
    home_remove_socket(home);
    int fd = make_socket();
    if (fd >= 0 && bind(fd, (struct sockaddr *)&address, sizeof address) == 0 &&
        listen(fd, SOMAXCONN) == 0)
        return fd;

    int error = fail(failure, errno,
                     "cannot listen in %s: %m; use a directory that can hold a socket", home->path);
    if (fd >= 0)
        close(fd);
    return error;
}

void home_remove_socket(const struct home *home)
{
    unlinkat(home->directory, SOCKET_NAME, 0);
}
