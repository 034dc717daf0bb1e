/* What the egress process's filter does to a call. Each is made in a child, and aims at nothing. */
#include <fcntl.h>
#include <netinet/in.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "egress.h"
#include "tools/egress/confine.h"
#include "unit.h"

#define LIFELINE     640
#define NOT_CONFINED 255

struct call {
    long number, with[4];
};

/* The sanitizer's own memory is over the limit, so this program sets none. */
int setrlimit(__rlimit_resource_t resource, const struct rlimit *limits)
{
    (void)resource, (void)limits;
    return 0;
}

/* Returns the call's errno, or minus the signal that it brought. */
static int outcome_of(struct call call)
{
    int lifeline[2], status;
    assert_int_equal(pipe(lifeline), 0);
    pid_t child = fork();
    if (child == 0) {
        if (dup2(lifeline[0], EGRESS_LIFELINE_FD) < 0 || confine() < 0)
            syscall(SYS_exit_group, NOT_CONFINED);
        const long *with = call.with;
        long result = syscall(call.number, with[0], with[1], with[2], with[3], -1L, 0L);
        syscall(SYS_exit_group, result < 0 ? errno : 0);
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    close(lifeline[0]);
    close(lifeline[1]);
    return WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status);
}

TEST(what_it_needs_is_allowed_and_no_file_is_found)
{
    assert_int_equal(outcome_of((struct call){SYS_close, {LIFELINE - 1}}), EBADF);
    assert_int_equal(outcome_of((struct call){SYS_openat, {AT_FDCWD, (long)"."}}), ENOENT);
}

TEST(anything_else_kills_it)
{
    static const struct call forbidden[] = {
        {SYS_execve, {0}},
        {SYS_clone3, {0}},
        {SYS_openat2, {-1}},
        {SYS_unlinkat, {-1}},
        {SYS_bind, {-1}},
        {SYS_listen, {-1}},
        {SYS_tgkill, {-1, -1}},
        {SYS_ptrace, {-1, -1}},
        {SYS_ioctl, {-1}},
        {SYS_sendmsg, {-1}},
        {SYS_socket, {AF_UNIX, SOCK_STREAM}},
        {SYS_socket, {AF_VSOCK, SOCK_STREAM}},
        {SYS_socket, {AF_INET, SOCK_RAW}},
        {SYS_socket, {AF_INET, SOCK_STREAM, IPPROTO_SCTP}},
        {SYS_socketpair, {AF_UNIX, SOCK_DGRAM}},
        {SYS_mmap, {0, 0, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS}},
        {SYS_mprotect, {0, 0, PROT_EXEC}},
        {SYS_close, {LIFELINE}},
        {SYS_close, {LIFELINE + (1L << 32)}},
        {SYS_fcntl, {LIFELINE, F_SETFL}},
        {SYS_fcntl, {LIFELINE - 1, F_SETOWN}},
    };
    size_t killed = 0;
    while (killed < COUNT(forbidden) && outcome_of(forbidden[killed]) == -SIGSYS)
        killed++;
    assert_int_equal(killed, COUNT(forbidden));
}
