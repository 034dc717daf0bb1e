/*
 * A container may make the system calls that ordinary programs need. Any other seems not to exist,
 * which is what a libc is ready for: among them mounts, namespaces, modules, keys, BPF, AIO,
 * io_uring, userfaultfd and perf. A name that an architecture lacks is ignored.
 */
#include "profile.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <sched.h>
#include <signal.h>
#include <sys/socket.h>

#include <linux/netlink.h>

#include "words.h"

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

static json_t *masked(int argument, json_int_t mask, json_int_t value)
{
    return json_pack("{s:i, s:I, s:I, s:s}", "index", argument, "value", mask, "valueTwo", value,
                     "op", "SCMP_CMP_MASKED_EQ");
}

/* An int is the low half of its register. */
static json_t *equal(int argument, json_int_t value)
{
    return masked(argument, 0xffffffff, value);
}

/* Either condition may be NULL. Returns the rule's list of them. */
static json_t *add_rule(json_t *rules, const char *action, const char *names, json_t *first,
                        json_t *second)
{
    json_t *conditions = json_pack("[o*, o*]", first, second);
    json_array_append_new(rules, json_pack("{s:s, s:o, s:o}", "action", action, "names",
                                           json_words(names), "args", conditions));
    return conditions;
}

/* Other types and protocols would reach packet sockets, SCTP and the like. */
static void allow_ip(json_t *rules, int family)
{
    static const struct {
        int type, protocol;
    } kinds[] = {
        {SOCK_STREAM, 0},
        {SOCK_STREAM, IPPROTO_TCP},
        {SOCK_DGRAM, 0},
        {SOCK_DGRAM, IPPROTO_UDP},
    };
    const int type_bits = 0xf;
    add_rule(rules, "SCMP_ACT_ALLOW", "socket", equal(0, family), masked(1, type_bits, SOCK_RAW));
    for (size_t i = 0; i < sizeof(kinds) / sizeof(kinds[0]); i++) {
        json_t *conditions = add_rule(rules, "SCMP_ACT_ALLOW", "socket", equal(0, family),
                                      masked(1, type_bits, kinds[i].type));
        json_array_append_new(conditions, equal(2, kinds[i].protocol));
    }
}

/* Above all not vsock, which belongs to no network namespace. */
json_t *profile_for_container(void)
{
    const char *allow = "SCMP_ACT_ALLOW";
    json_t *rules = json_array();
    add_rule(rules, allow, ordinary, NULL, NULL);
    add_rule(rules, allow, "clone", masked(0, ANY_NAMESPACE, 0), NULL);
    add_rule(rules, allow, "socket socketpair", equal(0, AF_UNIX), NULL);
    allow_ip(rules, AF_INET);
    allow_ip(rules, AF_INET6);
    add_rule(rules, allow, "socket", equal(0, AF_NETLINK), equal(2, NETLINK_ROUTE));
    add_rule(rules, allow, "socket", equal(0, AF_NETLINK), equal(2, NETLINK_NETFILTER));
    return json_pack("{s:s, s:i, s:o}", "defaultAction", "SCMP_ACT_ERRNO", "defaultErrnoRet",
                     ENOSYS, "syscalls", rules);
}

/* gVisor is the boundary here. But it would let a payload kill init, or regain capabilities. */
json_t *profile_for_gvisor(void)
{
    const char *refuse = "SCMP_ACT_ERRNO";
    json_t *rules = json_array();
    add_rule(rules, refuse, "clone unshare", masked(0, CLONE_NEWUSER, CLONE_NEWUSER), NULL);
    for (int i = 0; i < 2; i++) {
        int signal = i ? SIGKILL : SIGSTOP;
        add_rule(rules, refuse, "kill tkill rt_sigqueueinfo", equal(0, 1), equal(1, signal));
        add_rule(rules, refuse, "tgkill rt_tgsigqueueinfo", equal(0, 1), equal(2, signal));
        add_rule(rules, refuse, "fcntl", equal(1, F_SETSIG), equal(2, signal));
    }
    return json_pack("{s:s, s:o}", "defaultAction", "SCMP_ACT_ALLOW", "syscalls", rules);
}
