/* Words failures, and wraps the few system calls whose failures are always worded alike. */
#include "failure.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

static _Thread_local char message[240];

void failure_set(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);
}

const char *failure_message(void)
{
    return message;
}

int fail_errno(const char *what)
{
    int code = errno;
    return fail(code, "%s: %s", what, strerror(code));
}

/* Not ioctl(): musl's takes the request as an int, and the filter would see it sign-extended. */
int kvm_call(int fd, unsigned long request, uintptr_t argument, const char *name)
{
    long result;
    while ((result = syscall(SYS_ioctl, fd, request, argument)) < 0 && errno == EINTR)
        continue;
    return result < 0 ? fail_errno(name) : (int)result;
}

int read_at(int file, void *data, uint64_t size, uint64_t offset, const char *what)
{
    for (uint64_t done = 0; done < size;) {
        struct iovec rest = {(char *)data + done, size - done};
        ssize_t moved = preadv(file, &rest, 1, (off_t)(offset + done));
        if (moved == 0 || (moved < 0 && errno == EINVAL))
            return fail(EBADMSG, "%s is truncated", what);
        if (moved < 0)
            return fail_errno(what);
        done += moved;
    }
    return 0;
}

int write_at(int file, const void *data, uint64_t size, uint64_t offset, const char *what)
{
    for (uint64_t done = 0; done < size;) {
        struct iovec rest = {(char *)data + done, size - done};
        ssize_t moved = syscall(SYS_pwritev, file, &rest, 1, offset + done, 0L); /* as in block.c */
        if (moved < 0)
            return fail_errno(what);
        done += moved;
    }
    return 0;
}
