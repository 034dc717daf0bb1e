/* A runner's seccomp policy: its own memory and threads, the sandbox's files, and the time. */
#include "filter.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <seccomp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "ending.h"

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))

/*
 * When RLIMIT_DATA refuses a module more memory, Wasmtime tells the module and not us, and the
 * module's answer is usually a trap like any other. So a call for writable memory is diverted to
 * on_diverted_call(), which makes it again and sees the result. The second call is told from the
 * first by this sixth argument, which mprotect and an anonymous mmap ignore. It is no secret: a
 * runner that uses it meets the same limit.
 */
#define WATCHED UINT64_C(0x6d6179666c790000)

#define THREAD_FLAGS (CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD)
#define THREAD_EXTRAS                                                                              \
    (CLONE_SYSVSEM | CLONE_SETTLS | CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID | CLONE_DETACHED)

/* clang-format off */
#define IS(argument, value)         {argument, SCMP_CMP_EQ, value, 0}
#define BITS(argument, mask, value) {argument, SCMP_CMP_MASKED_EQ, mask, value}

#define WRITABLE     IS(2, PROT_READ | PROT_WRITE), IS(5, WATCHED)
#define NOT_WRITABLE BITS(2, ~(uint64_t)(PROT_READ | PROT_EXEC), 0)
#define PLAIN_MEMORY BITS(3, (uint32_t)~(MAP_FIXED | MAP_NORESERVE | MAP_STACK), MAP_PRIVATE | MAP_ANONYMOUS)

static const struct rule {
    const char *call;
    struct scmp_arg_cmp conditions[3];
    int refusal; /* an errno, for what is tried and can be done without */
} rules[] = {
    /* Memory of the kinds that RLIMIT_DATA counts, and never writable code. */
    {.call = "mmap",     {PLAIN_MEMORY, WRITABLE}},
    {.call = "mmap",     {PLAIN_MEMORY, NOT_WRITABLE}},
    {.call = "mprotect", {WRITABLE}},
    {.call = "mprotect", {NOT_WRITABLE}},
    {.call = "madvise",  {IS(2, MADV_DONTNEED)}},
    {.call = "mremap"}, {.call = "munmap"}, {.call = "brk"},
    {.call = "membarrier"},
    {.call = "prlimit64", {IS(0, 0), IS(1, RLIMIT_DATA)}},

    /* Threads, on which WASI does what may block. The flags of clone3 cannot be seen. */
    {.call = "clone",  {BITS(0, ~(uint64_t)THREAD_EXTRAS, THREAD_FLAGS)}},
    {.call = "clone3", .refusal = ENOSYS},
    {.call = "prctl",  .refusal = EINVAL},
    {.call = "sched_getaffinity", .refusal = EPERM},
    {.call = "futex"}, {.call = "set_robust_list"}, {.call = "rseq"}, {.call = "sched_yield"},
    {.call = "getpid"}, {.call = "gettid"}, {.call = "exit"}, {.call = "exit_group"},

    /* A trap is a signal. None can be sent, so abort() faults instead. */
    {.call = "rt_sigaction"}, {.call = "rt_sigprocmask"}, {.call = "rt_sigreturn"},
    {.call = "sigaltstack"}, {.call = "restart_syscall"},
    {.call = "tgkill", .refusal = EPERM},

    /* Waiting, the time, and random numbers. */
    {.call = "epoll_create1"}, {.call = "epoll_ctl"}, {.call = "epoll_wait"}, {.call = "epoll_pwait"},
    {.call = "eventfd2"}, {.call = "poll"}, {.call = "ppoll"}, {.call = "clock_nanosleep"},
    {.call = "clock_gettime"}, {.call = "clock_getres"}, {.call = "getrandom"},

    /* The streams, and the files under the sandbox's root. Nothing is a terminal. */
    {.call = "read"}, {.call = "readv"}, {.call = "pread64"}, {.call = "preadv"},
    {.call = "write"}, {.call = "writev"}, {.call = "pwrite64"}, {.call = "pwritev"},
    {.call = "pwritev2"}, {.call = "lseek"}, {.call = "ftruncate"}, {.call = "fadvise64"},
    {.call = "fsync"}, {.call = "fdatasync"}, {.call = "close"},
    {.call = "open"}, {.call = "openat"}, {.call = "openat2"}, {.call = "getdents64"},
    {.call = "fstat"}, {.call = "newfstatat"}, {.call = "statx"}, {.call = "utimensat"},
    {.call = "mkdirat"}, {.call = "unlinkat"}, {.call = "renameat"}, {.call = "renameat2"},
    {.call = "linkat"}, {.call = "symlinkat"}, {.call = "readlinkat"},
    {.call = "fcntl", {IS(1, F_GETFL)}},
    {.call = "fcntl", {IS(1, F_GETFD)}},
    {.call = "fcntl", {IS(1, F_DUPFD_CLOEXEC)}},
    {.call = "ioctl", .refusal = ENOTTY},
};
/* clang-format on */

#if defined(__x86_64__)
static long argument_of(const mcontext_t *machine, int index)
{
    static const int registers[] = {REG_RDI, REG_RSI, REG_RDX, REG_R10, REG_R8};
    return machine->gregs[registers[index]];
}

static void set_result(mcontext_t *machine, long result)
{
    machine->gregs[REG_RAX] = result;
}
#elif defined(__aarch64__)
static long argument_of(const mcontext_t *machine, int index)
{
    return (long)machine->regs[index];
}

static void set_result(mcontext_t *machine, long result)
{
    machine->regs[0] = result;
}
#endif

/* If the second call is forbidden too, the kernel kills the runner, as SIGSYS is blocked here. */
static void on_diverted_call(int signal, siginfo_t *call, void *context)
{
    mcontext_t *machine = &((ucontext_t *)context)->uc_mcontext;
    if (call->si_syscall != SYS_mmap && call->si_syscall != SYS_mprotect)
        end_command(ENDED_BY_SIGNAL, signal, "Wasmtime made the forbidden system call %d",
                    call->si_syscall);

    int errno_before = errno;
    long result =
        syscall(call->si_syscall, argument_of(machine, 0), argument_of(machine, 1),
                argument_of(machine, 2), argument_of(machine, 3), argument_of(machine, 4), WATCHED);
    if (result == -1 && errno == ENOMEM)
        end_for_lack_of_memory();
    set_result(machine, result == -1 ? -errno : result);
    errno = errno_before;
}

static int add_rule(scmp_filter_ctx filter, const struct rule *rule)
{
    unsigned count = 0;
    while (count < LENGTH(rule->conditions) && rule->conditions[count].op)
        count++;
    return seccomp_rule_add_array(
        filter, rule->refusal ? SCMP_ACT_ERRNO(rule->refusal) : SCMP_ACT_ALLOW,
        seccomp_syscall_resolve_name(rule->call), count, rule->conditions);
}

int filter_install(struct outcome *outcome)
{
    sigaction(SIGSYS, &(struct sigaction){.sa_sigaction = on_diverted_call, .sa_flags = SA_SIGINFO},
              NULL);
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_TRAP);
    int error =
        filter ? seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS) : -ENOMEM;
    for (size_t i = 0; i < LENGTH(rules) && !error; i++)
        error = add_rule(filter, &rules[i]);
    error = error ? error : seccomp_load(filter);
    seccomp_release(filter);
    return error ? outcome_fail(outcome, -error, "cannot filter the module's calls", NULL) : 0;
}
