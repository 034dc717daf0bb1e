/* Brings the emulated host up: modules, root, file systems, kernel settings and KVM. */
#include "boot.h"

#include "heartbeat.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <linux/kvm.h>
#include <net/if.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <termios.h>
#include <unistd.h>

#define PORT_WAIT_MS     30000
#define MAX_DESCRIPTORS  (1 << 20)
#define APIC_BASE_ENABLE (1 << 11)
#define SERVICE_NICENESS (-15)

void boot_stop(void)
{
    /* QEMU runs with -no-reboot, so a reset ends it. */
    reboot(RB_AUTOBOOT);
    _exit(1);
}

void boot_fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fputs("init: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    tcdrain(STDERR_FILENO);
    boot_stop();
}

long must(long result, const char *action)
{
    if (result < 0)
        boot_fail("cannot %s: %m", action);
    return result;
}

void boot_mount(const char *source, const char *target, const char *type, unsigned long flags,
                const char *options)
{
    char prefix[PATH_MAX];
    for (const char *end = target; *end;) {
        end = strchrnul(end + 1, '/');
        snprintf(prefix, sizeof prefix, "%.*s", (int)(end - target), target);
        mkdir(prefix, 0755);
    }
    if (mount(source, target, type, flags, options) < 0)
        boot_fail("cannot mount %s on %s: %m", type, target);
}

void boot_write_file(const char *path, const char *text)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
    if (fd < 0 || write(fd, text, strlen(text)) < 0 || close(fd) < 0)
        boot_fail("cannot write %s: %m", path);
}

void boot_load_modules(const char *role)
{
    char name[NAME_MAX];
    snprintf(name, sizeof name, "%s.list", role);
    must(chdir("/modules"), "find the modules");
    FILE *list = fopen(name, "re");
    if (!list)
        boot_fail("cannot read %s: %m", name);

    while (fgets(name, sizeof name, list)) {
        name[strcspn(name, "\n")] = '\0';
        int fd = open(name, O_RDONLY | O_CLOEXEC);
        if (fd < 0 || syscall(SYS_finit_module, fd, "", 0) < 0)
            boot_fail("cannot load %s: %m", name);
        close(fd);
    }
    fclose(list);
}

static void mount_kernel_file_systems(void)
{
    boot_mount("dev", "/dev", "devtmpfs", 0, NULL);
    boot_mount("devpts", "/dev/pts", "devpts", 0, "ptmxmode=666");
    boot_mount("shm", "/dev/shm", "tmpfs", 0, NULL);
    boot_mount("proc", "/proc", "proc", 0, NULL);
    boot_mount("sys", "/sys", "sysfs", 0, NULL);
    must(symlink("/proc/self/fd", "/dev/fd"), "link /dev/fd");
    must(symlink("fd/0", "/dev/stdin"), "link /dev/stdin");
    must(symlink("fd/1", "/dev/stdout"), "link /dev/stdout");
    must(symlink("fd/2", "/dev/stderr"), "link /dev/stderr");
}

static void raise_loopback(void)
{
    int fd = must(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), "make a socket");
    struct ifreq request = {.ifr_name = "lo", .ifr_flags = IFF_UP};
    must(ioctl(fd, SIOCSIFFLAGS, &request), "raise the loopback interface");
    close(fd);
}

/* musl declares the request as an int, which those that read do not fit. */
static int kvm_call(int fd, unsigned request, void *argument)
{
    return must(ioctl(fd, (int)request, argument), "create a resident VM");
}

static int create_resident_vcpu(int kvm, bool with_irqchip)
{
    int vm = kvm_call(kvm, KVM_CREATE_VM, NULL);
    if (with_irqchip)
        kvm_call(vm, KVM_CREATE_IRQCHIP, NULL);
    return kvm_call(vm, KVM_CREATE_VCPU, NULL);
}

/*
 * KVM patches its own code when the first vCPU with no LAPIC or a disabled one comes, and when the
 * last goes. That is slow under emulation and can hang QEMU with several CPUs. Two VMs that never
 * run and are never closed keep those counts above zero.
 */
static void pin_kvm_static_keys(void)
{
    int kvm = must(open("/dev/kvm", O_RDWR | O_CLOEXEC), "open /dev/kvm");
    create_resident_vcpu(kvm, false);

    int vcpu = create_resident_vcpu(kvm, true);
    struct kvm_sregs registers = {0};
    kvm_call(vcpu, KVM_GET_SREGS, &registers);
    registers.apic_base &= ~APIC_BASE_ENABLE;
    kvm_call(vcpu, KVM_SET_SREGS, &registers);
    close(kvm);
}

void boot_enter_root(const char *path)
{
    /* Moved over the initramfs, the new root is no chroot, so unshare and pivot_root work in it. */
    must(chdir(path), "enter the new root");
    must(mount(".", "/", NULL, MS_MOVE, NULL), "move the new root");
    must(chroot("."), "change the root");
    mount_kernel_file_systems();

    boot_write_file("/proc/sys/vm/overcommit_memory", "1");
    must(setrlimit(RLIMIT_NOFILE, &(struct rlimit){MAX_DESCRIPTORS, MAX_DESCRIPTORS}),
         "raise the descriptor limit");
    raise_loopback();
    heartbeat_start();
    pin_kvm_static_keys();
}

int boot_open_port(unsigned number, int flags)
{
    char pattern[32];
    snprintf(pattern, sizeof pattern, "/dev/vport*p%u", number);

    /* The driver learns of its ports some time after it has loaded. */
    for (int waited_ms = 0; waited_ms < PORT_WAIT_MS; waited_ms++) {
        glob_t found;
        if (glob(pattern, 0, NULL, &found) == 0) {
            int fd = open(found.gl_pathv[0], O_RDWR | O_CLOEXEC | flags);
            globfree(&found);
            /* A port reads as ended, and polls as hung up, until QEMU reports it connected. */
            struct pollfd port = {.fd = fd, .events = POLLOUT};
            if (fd >= 0 && poll(&port, 1, 0) == 1 && port.revents == POLLOUT)
                return fd;
            close(fd);
        }
        usleep(1000);
    }
    boot_fail("serial port %u did not appear", number);
}

int boot_watch_children(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    return must(signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC), "watch for signals");
}

void boot_raise_priority(void)
{
    /* musl has no working wrapper for this call. */
    must(syscall(SYS_sched_setscheduler, 0, SCHED_OTHER | SCHED_RESET_ON_FORK,
                 &(struct sched_param){0}),
         "set the scheduling policy");
    must(setpriority(PRIO_PROCESS, 0, SERVICE_NICENESS), "raise the priority");
}
