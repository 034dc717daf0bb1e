/*
 * Runs a command as if on a host whose kernel is at fault. The call is not made, and either fails
 * or is said to have succeeded.
 *
 * usage: faulty FAULT[,FAULT...] COMMAND [ARG...]
 */
#include <errno.h>
#include <linux/kvm.h>
#include <seccomp.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const struct fault {
    const char *name;
    unsigned long request; /* of ioctl, or 0 for seccomp() itself */
    int code;
} faults[] = {
    {"taken", KVM_CREATE_VM, EBUSY},
    {"cannot-make-worker", KVM_RUN, EAGAIN},
    {"cannot-save", KVM_GET_LAPIC, EIO},
    {"cannot-restore", KVM_SET_LAPIC, EIO},
    {"forgets-vectors", KVM_SET_XSAVE, 0},
    {"forgets-filters", 0, 0},
    {0},
};

static int add_fault(scmp_filter_ctx filter, const char *name)
{
    const struct fault *fault = faults;
    while (fault->name && strcmp(fault->name, name) != 0)
        fault++;
    if (!fault->name)
        return -EINVAL;
    if (!fault->request)
        return seccomp_rule_add(filter, SCMP_ACT_ERRNO(fault->code), SCMP_SYS(seccomp), 0);
    return seccomp_rule_add(filter, SCMP_ACT_ERRNO(fault->code), SCMP_SYS(ioctl), 1,
                            SCMP_A1(SCMP_CMP_EQ, fault->request));
}

int main(int argc, char **argv)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    int error = argc < 3 ? -EINVAL : 0;
    while (!error && argv[1])
        error = add_fault(filter, strsep(&argv[1], ","));
    if (!error && !(error = seccomp_load(filter)))
        error = execvp(argv[2], argv + 2) < 0 ? -errno : 0;
    fprintf(stderr, "faulty: %s\n", strerror(-error));
    return 2;
}
