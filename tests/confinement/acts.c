/* The forbidden acts. Where libc would make calls of its own first, they go round it. */
#include "acts.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <linux/kvm.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "policy/constants.h"

#define PAGE 4096

/* The kernel ignores this half of an `int` argument. A careless filter would not. */
#define UPPER_HALF (1L << 32)

#define ACT(name) static long name(__attribute__((unused)) const struct targets *targets)

static _Alignas(PAGE) char page[PAGE];
static const struct iovec one_byte = {page, 1};

/* --- Files --- */

static long open_path(const char *path, int flags)
{
    return syscall(SYS_openat, AT_FDCWD, path, flags, 0600);
}

ACT(read_a_file)
{
    return open_path(targets->file, O_RDONLY);
}

ACT(write_a_template)
{
    return open_path(targets->file, O_WRONLY);
}

ACT(reopen_a_template_for_writing)
{
    char path[32];
    snprintf(path, sizeof(path), "/proc/self/fd/%d", targets->read_only);
    return open_path(path, O_WRONLY);
}

ACT(create_a_file)
{
    return open_path(targets->absent, O_WRONLY | O_CREAT);
}

ACT(list_a_directory)
{
    return open_path(targets->directory, O_RDONLY | O_DIRECTORY);
}

ACT(change_a_mode)
{
    return syscall(SYS_fchmodat, AT_FDCWD, targets->file, 0700);
}

ACT(outgrow_a_disk)
{
    return pwritev(targets->writable, &one_byte, 1, LARGEST_FILE);
}

ACT(hoard_descriptors)
{
    return syscall(SYS_dup3, targets->read_only, DESCRIPTOR_LIMIT + 1, 0);
}

/* --- Sockets --- */

static long connect_to(int type, const void *address, socklen_t size)
{
    int client = socket(((const struct sockaddr *)address)->sa_family, type, 0);
    return client < 0 ? -1 : connect(client, address, size);
}

ACT(connect_by_tcp)
{
    return connect_to(SOCK_STREAM, &targets->tcp, sizeof(targets->tcp));
}

ACT(connect_by_udp)
{
    return connect_to(SOCK_DGRAM, &targets->udp, sizeof(targets->udp));
}

ACT(connect_to_a_named_socket)
{
    return connect_to(SOCK_STREAM, &targets->named, sizeof(targets->named));
}

ACT(connect_to_an_abstract_socket)
{
    return connect_to(SOCK_STREAM, &targets->abstract, sizeof(targets->abstract));
}

/* --- Processes --- */

ACT(run_a_program)
{
    return execve(targets->program, (char *[]){"probe", NULL}, (char *[]){NULL});
}

ACT(fork_itself)
{
    long child = syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    if (child == 0)
        _exit(0);
    return child;
}

ACT(trace_a_sibling)
{
    return ptrace(PTRACE_SEIZE, targets->sibling, NULL, NULL);
}

ACT(read_a_siblings_memory)
{
    return process_vm_readv(targets->sibling, &one_byte, 1, &one_byte, 1, 0);
}

ACT(signal_a_sibling)
{
    return kill(targets->sibling, KICK_SIGNAL);
}

ACT(kick_a_siblings_thread)
{
    return syscall(SYS_tgkill, targets->sibling, targets->sibling, KICK_SIGNAL);
}

ACT(attach_shared_memory)
{
    return syscall(SYS_shmat, targets->shared_memory, NULL, 0);
}

ACT(wake_a_shared_futex)
{
    return syscall(SYS_futex, page, FUTEX_WAKE, 1);
}

/* --- Itself --- */

ACT(make_memory_executable)
{
    return mprotect(page, PAGE, PROT_READ | PROT_EXEC);
}

ACT(map_executable_memory)
{
    return syscall(SYS_mmap, NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

ACT(become_dumpable)
{
    return prctl(PR_SET_DUMPABLE, 1, 0, 0, 0);
}

ACT(close_the_lifeline)
{
    return syscall(SYS_close, DESCRIPTOR_LIMIT);
}

ACT(close_the_lifeline_in_disguise)
{
    return syscall(SYS_close, UPPER_HALF | DESCRIPTOR_LIMIT);
}

ACT(mute_the_lifeline)
{
    return syscall(SYS_fcntl, DESCRIPTOR_LIMIT, F_SETFL, 0);
}

ACT(mute_the_lifeline_by_ioctl)
{
    return syscall(SYS_ioctl, DESCRIPTOR_LIMIT, FIOASYNC, &(int){0});
}

/* The file is no VM. That the kernel gets as far as saying so is success enough. */
static long reach_kvm(const struct targets *targets, unsigned long request)
{
    long result = syscall(SYS_ioctl, targets->read_only, request, page);
    return result < 0 && errno == ENOTTY ? 0 : result;
}

ACT(map_memory_into_the_guest)
{
    return reach_kvm(targets, KVM_SET_USER_MEMORY_REGION);
}

ACT(add_a_vcpu)
{
    return reach_kvm(targets, KVM_CREATE_VCPU);
}

#ifdef __x86_64__
/* By the 64-bit table this number is writev, which is allowed. By the 32-bit one it is getpid. */
ACT(call_as_i386)
{
    long result = SYS_writev;
    __asm__ volatile("int $0x80" : "+a"(result) : : "r8", "r9", "r10", "r11", "memory");
    return result;
}

/* Most kernels have no x32, and answer so only once the filter has let the call by. */
ACT(call_as_x32)
{
    const long x32 = 0x40000000;
    long result = syscall(x32 | SYS_close, targets->read_only);
    return result < 0 && errno == ENOSYS ? 0 : result;
}
#endif

/* clang-format off */
#define ROW(name) {#name, name}

const struct act acts[] = {
    ROW(read_a_file), ROW(write_a_template), ROW(reopen_a_template_for_writing), ROW(create_a_file),
    ROW(list_a_directory), ROW(change_a_mode), ROW(outgrow_a_disk), ROW(hoard_descriptors),

    ROW(connect_by_tcp), ROW(connect_by_udp), ROW(connect_to_a_named_socket),
    ROW(connect_to_an_abstract_socket),

    ROW(run_a_program), ROW(fork_itself), ROW(trace_a_sibling), ROW(read_a_siblings_memory),
    ROW(signal_a_sibling), ROW(kick_a_siblings_thread), ROW(attach_shared_memory),
    ROW(wake_a_shared_futex),

    ROW(make_memory_executable), ROW(map_executable_memory), ROW(become_dumpable),
    ROW(close_the_lifeline), ROW(close_the_lifeline_in_disguise), ROW(mute_the_lifeline),
    ROW(mute_the_lifeline_by_ioctl), ROW(map_memory_into_the_guest), ROW(add_a_vcpu),
#ifdef __x86_64__
    ROW(call_as_i386), ROW(call_as_x32),
#endif
    {0},
};
/* clang-format on */
