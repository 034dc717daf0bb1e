/* What the user is told: progress as it happens, and one line on a failure. */
#ifndef MAYFLY_IMAGE_REPORT_H
#define MAYFLY_IMAGE_REPORT_H

#include <errno.h>

#define EXIT_MAYFLY 125

/* Prints one line to stderr, with the seconds since progress_start(). */
void progress_start(void);
void progress(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* `return fail(EINVAL, "...")` keeps the cause and gives a negative errno. */
#define fail(code, ...) (failure_set(0, __VA_ARGS__), -(code))

/* The same for a system call: the cause ends with errno's meaning. */
#define fail_errno(...) failure_code(failure_set(errno, __VA_ARGS__))

#define fail_memory() fail(ENOMEM, "out of memory")

/* The latest cause. It may be an argument of fail(), to add context to it. */
const char *failure(void);

/* Turns 0 or a negative errno into an exit status, and prints the cause if there is one. */
int exit_status(int error);

int failure_set(int code, const char *format, ...) __attribute__((format(printf, 2, 3)));

static inline int failure_code(int code)
{
    return code > 0 ? -code : -EIO;
}

#endif
