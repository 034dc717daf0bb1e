/* Installs the filters that policy/ describes. They were compiled when the monitor was. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "confine.h"
#include "failure.h"
#include "filters.h"
#include "report.h"

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))

/* The call was refused, whatever happens here. All that is left is to name it and die. */
static void on_violation(int signal, siginfo_t *details, void *context)
{
    (void)signal;
    (void)context;
    report_and_exit(REPORT_VIOLATION, details->si_syscall);
}

int confine_thread(enum thread_role role)
{
    const struct sock_filter *compiled = role == VCPU_THREAD ? vcpu_filter : control_filter;
    size_t length = role == VCPU_THREAD ? LENGTH(vcpu_filter) : LENGTH(control_filter);

    struct sock_filter filter[LENGTH(vcpu_filter) + LENGTH(control_filter)];
    for (size_t i = 0; i < length; i++) {
        filter[i] = compiled[i];
        if (filter[i].k == OWN_PROCESS_ID)
            filter[i].k = getpid();
    }

    /* The handler runs once. After it, the kernel kills the process at a violation by itself. */
    struct sigaction last_words = {
        .sa_sigaction = on_violation,
        .sa_flags = SA_SIGINFO | SA_RESETHAND,
    };
    struct sock_fprog program = {length, filter};
    if (sigaction(SIGSYS, &last_words, NULL) < 0 ||
        syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program) < 0)
        return fail_errno("the monitor will not run without its seccomp filter");
    return 0;
}
