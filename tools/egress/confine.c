/* After this, no file can be opened, no program started, and no Unix socket or process reached. */
#include "confine.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "waits.h"

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))

/* Descriptors are all below this but the lifeline, which is here and so cannot be closed. */
#define DESCRIPTOR_LIMIT 640
#define MEMORY_LIMIT     (128u << 20)

_Static_assert(MAX_WAITS + 16 < DESCRIPTOR_LIMIT, "every tunnel must fit");

#define IS(argument, value)                                                                        \
    {                                                                                              \
        argument, SCMP_CMP_EQ, value, 0                                                            \
    }
#define BELOW_LIFELINE                                                                             \
    {                                                                                              \
        0, SCMP_CMP_LT, DESCRIPTOR_LIMIT, 0                                                        \
    }
#define OF_TYPE(type)                                                                              \
    {                                                                                              \
        1, SCMP_CMP_MASKED_EQ, 0xff, type                                                          \
    }

/* clang-format off */
static const struct permission {
    const char *call;
    struct scmp_arg_cmp conditions[3];
} permissions[] = {
    /* TCP for the guest and UDP for the resolver; a pair for each stream to the monitor. */
    {"socket",     {IS(0, AF_INET),  OF_TYPE(SOCK_STREAM), IS(2, 0)}},
    {"socket",     {IS(0, AF_INET6), OF_TYPE(SOCK_STREAM), IS(2, 0)}},
    {"socket",     {IS(0, AF_INET),  OF_TYPE(SOCK_DGRAM),  IS(2, 0)}},
    {"socket",     {IS(0, AF_INET6), OF_TYPE(SOCK_DGRAM),  IS(2, 0)}},
    {"socketpair", {IS(0, AF_UNIX),  OF_TYPE(SOCK_STREAM)}},
    {"connect",    {{0}}},
    {"accept4",    {{0}}},
    {"getsockopt", {IS(1, SOL_SOCKET), IS(2, SO_ERROR)}},
    {"setsockopt", {IS(1, SOL_SOCKET), IS(2, SO_KEEPALIVE)}},
    {"setsockopt", {IS(1, SOL_SOCKET), IS(2, SO_SNDBUF)}},
    {"setsockopt", {IS(1, IPPROTO_TCP), IS(2, TCP_NODELAY)}},
    {"fcntl",      {BELOW_LIFELINE, IS(1, F_GETFL)}},
    {"fcntl",      {BELOW_LIFELINE, IS(1, F_SETFL)}},
    {"fcntl",      {BELOW_LIFELINE, IS(1, F_SETFD)}},

    {"poll",     {{0}}},
    {"ppoll",    {{0}}},
    {"sendto",   {{0}}},
    {"recvfrom", {{0}}},
    {"splice",   {{0}}},
    {"read",     {{0}}},
    {"writev",   {{0}}},
    {"sendmsg",  {IS(0, EGRESS_MONITOR_FD)}},
    {"recvmsg",  {IS(0, EGRESS_OWNER_FD)}},
    {"shutdown", {{0}}},
    {"close",    {BELOW_LIFELINE}},

    /* Memory that cannot be executed, the time, and the resolver's query numbers. */
    {"brk",    {{0}}},
    {"mmap",   {IS(2, PROT_READ | PROT_WRITE), IS(3, MAP_PRIVATE | MAP_ANONYMOUS)}},
    {"munmap", {{0}}},
    {"clock_gettime",   {{0}}},
    {"getrandom",       {{0}}},
    {"restart_syscall", {{0}}},
    {"exit_group",      {{0}}},
};
/* clang-format on */

/* A library that tries a file, as c-ares does for "localhost", is told no and goes on. */
static int install_filter(void)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_KILL_PROCESS);
    int error =
        filter ? seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOENT), SCMP_SYS(openat), 0) : -ENOMEM;
    for (size_t i = 0; i < LENGTH(permissions) && !error; i++) {
        const struct permission *row = &permissions[i];
        unsigned count = 0;
        while (count < LENGTH(row->conditions) && row->conditions[count].op)
            count++;
        error =
            seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, seccomp_syscall_resolve_name(row->call),
                                   count, row->conditions);
    }
    error =
        error ? error : seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS);
    error = error ? error : seccomp_load(filter);
    seccomp_release(filter);
    errno = -error;
    return error ? -1 : 0;
}

/* If the owner has gone already, its socket says so as soon as the loop starts. */
static int tie_to_owner(void)
{
    int lifeline = dup2(EGRESS_LIFELINE_FD, DESCRIPTOR_LIMIT);
    if (lifeline < 0 || fcntl(lifeline, F_SETOWN, getpid()) < 0 ||
        fcntl(lifeline, F_SETSIG, SIGKILL) < 0 || fcntl(lifeline, F_SETFL, O_ASYNC) < 0)
        return -1;
    return close(EGRESS_LIFELINE_FD);
}

static int limit(int resource, rlim_t most)
{
    return setrlimit(resource, &(struct rlimit){most, most}) < 0 && errno != EPERM ? -1 : 0;
}

int confine(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    signal(SIGPIPE, SIG_IGN);
    if (tie_to_owner() < 0 || syscall(SYS_capset, &header, none) < 0 ||
        limit(RLIMIT_NOFILE, DESCRIPTOR_LIMIT) < 0 || limit(RLIMIT_DATA, MEMORY_LIMIT) < 0 ||
        limit(RLIMIT_CORE, 0) < 0 || prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0)
        return -1;
    return install_filter();
}
