/*
 * Linked into a monitor, this stands for a KVM that cannot reach the guest's first page. A filter,
 * as in faulty.c, would also fail each vCPU's first KVM_RUN, which does not enter the guest.
 */
#include <errno.h>
#include <linux/kvm.h>
#include <sys/syscall.h>

/* The linker sends the monitor's calls here. musl's own takes six arguments from every caller. */
long __real_syscall(long number, ...);
long __wrap_syscall(long number, long a, long b, long c, long d, long e, long f);
long __wrap_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    static _Thread_local unsigned runs;
    if (number == SYS_ioctl && (unsigned)b == KVM_RUN && runs++ > 0) {
        errno = EFAULT;
        return -1;
    }
    return __real_syscall(number, a, b, c, d, e, f);
}
