/* Linked into a monitor, this stands for a musl whose pwritev() first tries pwritev2. */
#include <errno.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#define NEVER_APPEND 0x20 /* RWF_NOAPPEND */

ssize_t pwritev(int file, const struct iovec *pieces, int count, off_t offset)
{
    long moved = syscall(SYS_pwritev2, file, pieces, count, offset, 0L, NEVER_APPEND);
    if (moved < 0 && (errno == ENOSYS || errno == EOPNOTSUPP))
        moved = syscall(SYS_pwritev, file, pieces, count, offset, 0L);
    return moved;
}
