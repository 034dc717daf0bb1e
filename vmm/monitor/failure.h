/* Failures: a negative errno to return, and one line that the library will show. */
#ifndef MAYFLY_MONITOR_FAILURE_H
#define MAYFLY_MONITOR_FAILURE_H

#include <errno.h>
#include <stdint.h>
#include <sys/types.h>

void failure_set(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* This thread's latest. */
const char *failure_message(void);

#define fail(code, ...) (failure_set(__VA_ARGS__), -(code))

/* Blames `what` for errno. */
int fail_errno(const char *what);

/* An ioctl that returns its result or a negative errno, and is named in its own failure. */
#define kvm(fd, request, argument) kvm_call(fd, request, (uintptr_t)(argument), #request)
int kvm_call(int fd, unsigned long request, uintptr_t argument, const char *name);

/* Both move everything. A file that ends early is -EBADMSG, and `what` is called truncated. */
int read_at(int file, void *data, uint64_t size, uint64_t offset, const char *what);
int write_at(int file, const void *data, uint64_t size, uint64_t offset, const char *what);

#endif
