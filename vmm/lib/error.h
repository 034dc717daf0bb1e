/* Failures: a negative errno for the program, and one line for the person. */
#ifndef MAYFLY_LIB_ERROR_H
#define MAYFLY_LIB_ERROR_H

#include <errno.h>
#include <stddef.h>

#define ERROR_MAX 1024

void error_set(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Sets the message to the formatted text, a colon and errno's meaning. Returns -errno. */
int error_set_errno(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* `return fail(EINVAL, "...")`. The arguments may include mayfly_error() itself. */
#define fail(code, ...) (error_set(__VA_ARGS__), -(code))

static inline int error_negative(int code)
{
    return code < 0 ? code : -EIO;
}

#define fail_errno(...) error_negative(error_set_errno(__VA_ARGS__))

/* Replaces control characters with '?', so that a guest's text cannot drive a terminal. */
void make_printable(char *text, size_t size, const char *kept_controls);

#endif
