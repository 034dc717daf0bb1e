/*
 * doomed_save NAME N: starts the snapshot, writes N to /state, and saves it again, but is killed
 * before the save's Nth call that changes a directory or makes a change last.
 */
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "check.h"

static long calls_left;

static int doomed(long number, long a, long b, long c, long d, long e)
{
    if (calls_left > 0 && --calls_left == 0)
        raise(SIGKILL);
    return (int)syscall(number, a, b, c, d, e);
}

/* The static library is linked to these in place of libc's. */

int fsync(int fd)
{
    return doomed(SYS_fsync, fd, 0, 0, 0, 0);
}

int linkat(int from_directory, const char *from, int to_directory, const char *to, int flags)
{
    return doomed(SYS_linkat, from_directory, (long)from, to_directory, (long)to, flags);
}

int unlinkat(int directory, const char *name, int flags)
{
    return doomed(SYS_unlinkat, directory, (long)name, flags, 0, 0);
}

int renameat2(int from_directory, const char *from, int to_directory, const char *to,
              unsigned flags)
{
    return doomed(SYS_renameat2, from_directory, (long)from, to_directory, (long)to, flags);
}

int rename(const char *from, const char *to)
{
    return renameat2(AT_FDCWD, from, AT_FDCWD, to, 0);
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    mayfly_sandbox *sandbox;
    mayfly_file *file;
    struct mayfly_options options = {.size = sizeof(options), .snapshot = argv[1]};
    CHECK(mayfly_create(&options, &sandbox) == 0);
    CHECK(mayfly_file_open(sandbox, "/state", MAYFLY_WRITE, 0, &file) == 0);
    CHECK(mayfly_file_write(file, argv[2], strlen(argv[2])) == 0 && mayfly_file_close(file) == 0);

    calls_left = strtol(argv[2], NULL, 10);
    CHECK(mayfly_save(sandbox, argv[1]) == 0);
    calls_left = 0;
    mayfly_destroy(sandbox);
    return 0;
}
