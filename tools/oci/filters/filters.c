/*
 * Writes a tier's seccomp filter as BPF, at build time. Init installs it as its first act: a
 * runtime would compile it anew for each sandbox, which takes a fifth of a container's start.
 *
 * usage: compile-filter container|gvisor
 */
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <sched.h>
#include <seccomp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include <linux/netlink.h>

/*
 * A container may make the system calls that ordinary programs need. Any other seems not to exist,
 * which is what a libc is ready for: among them mounts, namespaces, modules, keys, BPF, AIO,
 * io_uring, userfaultfd and perf.
 */
static const char ordinary[] =
    /* Descriptors */
    "close close_range copy_file_range dup dup2 dup3 fadvise64 fallocate fcntl fdatasync flock "
    "fsync ftruncate ioctl lseek pipe pipe2 pread64 preadv preadv2 pwrite64 pwritev pwritev2 read "
    "readahead readv sendfile splice sync_file_range syncfs tee write writev "
    /* Files */
    "access chdir chmod chown chroot creat faccessat faccessat2 fchdir fchmod fchmodat fchmodat2 "
    "fchown fchownat fgetxattr flistxattr fremovexattr fsetxattr fstat fstatfs futimesat getcwd "
    "getdents getdents64 getxattr lchown lgetxattr link linkat listxattr llistxattr lremovexattr "
    "lsetxattr lstat mkdir mkdirat mknod mknodat newfstatat open openat openat2 readlink "
    "readlinkat "
    "removexattr rename renameat renameat2 rmdir setxattr stat statfs statx symlink symlinkat sync "
    "truncate umask unlink unlinkat utime utimensat utimes "
    /* Waiting */
    "epoll_create epoll_create1 epoll_ctl epoll_pwait epoll_pwait2 epoll_wait eventfd eventfd2 "
    "futex "
    "futex_waitv get_robust_list inotify_add_watch inotify_init inotify_init1 inotify_rm_watch "
    "pause poll ppoll pselect6 "
    "restart_syscall "
    "select set_robust_list "
    /* Memory */
    "brk madvise membarrier memfd_create mincore mlock mlock2 mlockall mmap mprotect mremap msync "
    "munlock munlockall munmap pkey_alloc pkey_free pkey_mprotect "
    /* Processes */
    "arch_prctl execve execveat exit exit_group fork getpgid getpgrp getpid getppid getpriority "
    "getrlimit getrusage getsid gettid ioprio_get ioprio_set personality pidfd_open prctl "
    "prlimit64 "
    "process_vm_readv process_vm_writev ptrace rseq set_tid_address setpgid setpriority setrlimit "
    "setsid times vfork wait4 waitid "
    /* Scheduling */
    "getcpu sched_get_priority_max sched_get_priority_min sched_getaffinity sched_getattr "
    "sched_getparam sched_getscheduler sched_rr_get_interval sched_setaffinity sched_setattr "
    "sched_setparam sched_setscheduler sched_yield "
    /* Credentials, and giving them up */
    "capget capset getegid geteuid getgid getgroups getresgid getresuid getuid landlock_add_rule "
    "landlock_create_ruleset landlock_restrict_self seccomp setfsgid setfsuid setgid setgroups "
    "setregid setresgid setresuid setreuid setuid "
    /* Signals */
    "kill pidfd_send_signal rt_sigaction rt_sigpending rt_sigprocmask rt_sigqueueinfo rt_sigreturn "
    "rt_sigsuspend rt_sigtimedwait rt_tgsigqueueinfo sigaltstack signalfd signalfd4 tgkill tkill "
    /* Time */
    "alarm clock_getres clock_gettime clock_nanosleep getitimer gettimeofday nanosleep setitimer "
    "time timer_create timer_delete timer_getoverrun timer_gettime timer_settime timerfd_create "
    "timerfd_gettime timerfd_settime "
    /* Sockets */
    "accept accept4 bind connect getpeername getsockname getsockopt listen recvfrom recvmmsg "
    "recvmsg "
    "sendmmsg sendmsg sendto setsockopt shutdown "
    /* System V's and POSIX's IPC */
    "mq_getsetattr mq_notify mq_open mq_timedreceive mq_timedsend mq_unlink msgctl msgget msgrcv "
    "msgsnd semctl semget semop semtimedop shmat shmctl shmdt shmget "
    /* The machine */
    "getrandom sysinfo uname";

#define ANY_NAMESPACE                                                                              \
    (CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS |     \
     CLONE_NEWCGROUP)

#define MASKED(argument, mask, value) SCMP_CMP(argument, SCMP_CMP_MASKED_EQ, mask, value)
#define IS(argument, value)           MASKED(argument, 0xffffffff, value) /* an int's half */
#define TYPE_IS(type)                 MASKED(1, 0xf, type)

#define WHERE(...)                                                                                 \
    (struct scmp_arg_cmp[]){__VA_ARGS__},                                                          \
        sizeof((struct scmp_arg_cmp[]){__VA_ARGS__}) / sizeof(struct scmp_arg_cmp)
#define ALWAYS NULL, 0

static scmp_filter_ctx filter;
static bool failed;

/* A call that this architecture lacks has a negative number, and needs no rule. */
static void add(uint32_t action, const char *names, const struct scmp_arg_cmp *conditions,
                unsigned count)
{
    for (size_t length; (length = strcspn(names, " ")); names += length + (names[length] == ' ')) {
        char name[32];
        snprintf(name, sizeof(name), "%.*s", (int)length, names);
        int number = seccomp_syscall_resolve_name(name);
        failed |=
            number >= 0 && seccomp_rule_add_array(filter, action, number, count, conditions) < 0;
    }
}

/* Other kinds would reach packet sockets, SCTP, and vsock, which belongs to no network namespace.
 */
static void allow_sockets(void)
{
    add(SCMP_ACT_ALLOW, "socket socketpair", WHERE(IS(0, AF_UNIX)));
    add(SCMP_ACT_ALLOW, "socket", WHERE(IS(0, AF_NETLINK), IS(2, NETLINK_ROUTE)));
    add(SCMP_ACT_ALLOW, "socket", WHERE(IS(0, AF_NETLINK), IS(2, NETLINK_NETFILTER)));
    for (int i = 0; i < 2; i++) {
        struct scmp_arg_cmp ip = IS(0, i ? AF_INET6 : AF_INET);
        add(SCMP_ACT_ALLOW, "socket", WHERE(ip, TYPE_IS(SOCK_RAW)));
        add(SCMP_ACT_ALLOW, "socket", WHERE(ip, TYPE_IS(SOCK_STREAM), IS(2, 0)));
        add(SCMP_ACT_ALLOW, "socket", WHERE(ip, TYPE_IS(SOCK_STREAM), IS(2, IPPROTO_TCP)));
        add(SCMP_ACT_ALLOW, "socket", WHERE(ip, TYPE_IS(SOCK_DGRAM), IS(2, 0)));
        add(SCMP_ACT_ALLOW, "socket", WHERE(ip, TYPE_IS(SOCK_DGRAM), IS(2, IPPROTO_UDP)));
    }
}

static void describe_container(void)
{
    filter = seccomp_init(SCMP_ACT_ERRNO(ENOSYS));
    failed |= seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, 2) < 0; /* a tree, not a list */
    add(SCMP_ACT_ALLOW, ordinary, ALWAYS);
    add(SCMP_ACT_ALLOW, "clone", WHERE(MASKED(0, ANY_NAMESPACE, 0)));
    allow_sockets();
}

/* gVisor is the boundary here. But it would let a payload kill init, or regain capabilities. */
static void describe_gvisor(void)
{
    const uint32_t refuse = SCMP_ACT_ERRNO(EPERM);
    filter = seccomp_init(SCMP_ACT_ALLOW);
    add(refuse, "clone unshare", WHERE(MASKED(0, CLONE_NEWUSER, CLONE_NEWUSER)));
    add(SCMP_ACT_ERRNO(ENOSYS), "clone3 pidfd_send_signal", ALWAYS);
    for (int i = 0; i < 2; i++) {
        int signal = i ? SIGKILL : SIGSTOP;
        add(refuse, "kill tkill rt_sigqueueinfo", WHERE(IS(0, 1), IS(1, signal)));
        add(refuse, "tgkill rt_tgsigqueueinfo", WHERE(IS(0, 1), IS(2, signal)));
        add(refuse, "fcntl", WHERE(IS(1, F_SETSIG), IS(2, signal)));
    }
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "container") == 0)
        describe_container();
    else if (argc == 2 && strcmp(argv[1], "gvisor") == 0)
        describe_gvisor();
    if (filter && !failed && seccomp_export_bpf(filter, STDOUT_FILENO) == 0)
        return 0;
    fputs("compile-filter: cannot make that filter\n", stderr);
    return 1;
}
