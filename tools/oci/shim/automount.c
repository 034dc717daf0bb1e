/*
 * Until 2023, gVisor refused the flag AT_NO_AUTOMOUNT, which `ls` and `stat` always pass and which
 * means nothing there. Under such a gVisor, init has glibc load this into every program.
 */
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#pragma GCC visibility push(default)

int statx(int directory, const char *path, int flags, unsigned mask, struct statx *status)
{
    return (int)syscall(SYS_statx, directory, path, flags & ~AT_NO_AUTOMOUNT, mask, status);
}

int fstatat(int directory, const char *path, struct stat *status, int flags)
{
    return (int)syscall(SYS_newfstatat, directory, path, status, flags & ~AT_NO_AUTOMOUNT);
}
