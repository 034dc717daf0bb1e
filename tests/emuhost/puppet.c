/*
 * Stands in for the monitor, and does what each packet says to the descriptors that come with it.
 *
 * A packet is an order's name and perhaps a number. The answer is text, or "errno N". Descriptors
 * are closed before the answer is sent. A packet that is no order is sent back as it came.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/kvm.h>
#include <linux/landlock.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    CONTROL = 3,
    KVM = 4,
    MAX_PACKET = 8192,
    MAX_FDS = 8,
    PAGE = 4096,
};

struct order {
    char **argv;
    long number;
    int fds[MAX_FDS];
    size_t fd_count;
    char answer[MAX_PACKET];
};

__attribute__((format(printf, 2, 3))) static void say(struct order *order, const char *format, ...)
{
    size_t used = strlen(order->answer);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(order->answer + used, sizeof order->answer - used, format, arguments);
    va_end(arguments);
}

static void await(int fd, short events)
{
    poll(&(struct pollfd){.fd = fd, .events = events}, 1, -1);
}

static int write_all(int fd, const char *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t count = write(fd, bytes + done, length - done);
        if (count >= 0)
            done += count;
        else if (errno == EAGAIN)
            await(fd, POLLOUT);
        else
            return -1;
    }
    return 0;
}

/* Its arguments, its environment, and where each of its descriptors leads. */
static int introduce(struct order *order)
{
    for (char **word = order->argv; *word; word++)
        say(order, "%s ", *word);
    for (char **word = environ; *word; word++)
        say(order, "%s ", *word);
    for (int fd = 0; fd < 64; fd++) {
        char link[32], target[64] = "";
        snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
        if (readlink(link, target, sizeof target - 1) > 0)
            say(order, "%d=%.*s ", fd, (int)strcspn(target, ":"), target);
    }
    return 0;
}

static int describe(struct order *order)
{
    for (size_t i = 0; i < order->fd_count; i++) {
        struct stat status;
        if (fstat(order->fds[i], &status) < 0)
            return -1;
        int flags = fcntl(order->fds[i], F_GETFL) & (O_ACCMODE | O_NONBLOCK);
        say(order, "%s,%d,%lld ", S_ISSOCK(status.st_mode) ? "socket" : "file", flags,
            (long long)status.st_size);
    }
    return 0;
}

/* From the first descriptor to the last, until the first ends. */
static int copy(struct order *order)
{
    static char bytes[256 * 1024];
    long total = 0;
    for (ssize_t length; (length = read(order->fds[0], bytes, sizeof bytes)) != 0;) {
        if (length < 0 && errno == EAGAIN)
            await(order->fds[0], POLLIN);
        else if (length < 0 || write_all(order->fds[order->fd_count - 1], bytes, length) < 0)
            return -1;
        else
            total += length;
    }
    say(order, "%ld", total);
    return 0;
}

/* Writes that many zeros. */
static int fill(struct order *order)
{
    static char zeros[PAGE];
    for (long done = 0; done < order->number; done += PAGE)
        if (write_all(order->fds[0], zeros, PAGE) < 0)
            return -1;
    return 0;
}

static int resize(struct order *order)
{
    return ftruncate(order->fds[0], order->number);
}

/* Shuts itself in with each of the means that the monitor uses. */
static int confine(struct order *order)
{
    (void)order;
    struct landlock_ruleset_attr forbidden = {.handled_access_fs = LANDLOCK_ACCESS_FS_READ_FILE};
    struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    if (unshare(CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWIPC) < 0 ||
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return -1;
    long ruleset = syscall(SYS_landlock_create_ruleset, &forbidden, sizeof forbidden, 0);
    if (ruleset < 0 || syscall(SYS_landlock_restrict_self, ruleset, 0) < 0)
        return -1;
    return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){1, &allow});
}

/* Maps the page at that offset privately, tells the text there, and then overwrites it. */
static int scribble(struct order *order)
{
    char *page =
        mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE, order->fds[0], order->number);
    if (page == MAP_FAILED)
        return -1;
    say(order, "%.64s", page);
    memset(page, '#', PAGE);
    return munmap(page, PAGE);
}

/* Keeps the descriptors open, and never touches them again. */
static int hold(struct order *order)
{
    order->fd_count = 0;
    return 0;
}

/* Says that the first descriptor has no more to send, then copies from it to the last. */
static int half_close(struct order *order)
{
    return shutdown(order->fds[0], SHUT_WR) < 0 ? -1 : copy(order);
}

/* Fills the descriptor, sends the packets "0", "1" and "2", and exits without waiting. */
static int leave(struct order *order)
{
    fill(order);
    for (int number = 0; number < 3; number++)
        dprintf(CONTROL, "%d", number);
    _exit(0);
}

/* Tells its process id, and then heeds neither its socket nor its lifeline. */
static int hang(struct order *order)
{
    (void)order;
    dprintf(CONTROL, "%d", getpid());
    return pause();
}

static int exists(struct order *order)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%ld", order->number);
    say(order, access(path, F_OK) == 0 ? "yes" : "no");
    return 0;
}

/* musl declares the request as an int, which those that read do not fit. */
static int kvm_call(int fd, unsigned request, const void *argument)
{
    return ioctl(fd, (int)request, argument);
}

/* Runs a guest that writes 42 to a port, and tells what it wrote and the rate of its TSC. */
static int run_guest(struct order *order)
{
    static const uint8_t code[] = {0xb0, 42, 0xe6, 0x10}; /* mov $42, %al; out %al, $0x10 */
    static _Alignas(PAGE) uint8_t top_page[PAGE];
    memcpy(top_page + PAGE - 16, code, sizeof code); /* the reset vector */
    struct kvm_userspace_memory_region region = {
        .guest_phys_addr = (UINT64_C(1) << 32) - PAGE,
        .memory_size = PAGE,
        .userspace_addr = (uintptr_t)top_page,
    };
    int vm = kvm_call(KVM, KVM_CREATE_VM, NULL);
    if (kvm_call(vm, KVM_SET_USER_MEMORY_REGION, &region) < 0)
        return -1;
    int vcpu = kvm_call(vm, KVM_CREATE_VCPU, NULL);
    struct kvm_run *run = mmap(NULL, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, vcpu, 0);
    if (run == MAP_FAILED || kvm_call(vcpu, KVM_RUN, NULL) < 0)
        return -1;
    say(order, "%d %d", run->exit_reason == KVM_EXIT_IO ? ((char *)run)[run->io.data_offset] : -1,
        kvm_call(vcpu, KVM_GET_TSC_KHZ, NULL));
    return 0;
}

static const struct {
    const char *name;
    int (*obey)(struct order *);
} ORDERS[] = {
    {"introduce", introduce}, {"describe", describe},   {"copy", copy},
    {"fill", fill},           {"scribble", scribble},   {"hold", hold},
    {"leave", leave},         {"hang", hang},           {"half-close", half_close},
    {"exists", exists},       {"run-guest", run_guest}, {"resize", resize},
    {"confine", confine},
};

static ssize_t receive(char *packet, struct order *order)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof order->fds)];
    struct msghdr message = {
        .msg_iov = &(struct iovec){packet, MAX_PACKET},
        .msg_iovlen = 1,
        .msg_control = control,
        .msg_controllen = sizeof control,
    };
    ssize_t length = recvmsg(CONTROL, &message, 0);
    const struct cmsghdr *header = length < 0 ? NULL : CMSG_FIRSTHDR(&message);
    if (header) {
        order->fd_count = (header->cmsg_len - CMSG_LEN(0)) / sizeof(int);
        memcpy(order->fds, CMSG_DATA(header), order->fd_count * sizeof(int));
    }
    return length;
}

static void answer(const char *packet, size_t length, struct order *order)
{
    for (size_t i = 0; i < sizeof ORDERS / sizeof *ORDERS; i++) {
        size_t name_length = strlen(ORDERS[i].name);
        if (strncmp(packet, ORDERS[i].name, name_length) != 0)
            continue;
        order->number = strtol(packet + name_length, NULL, 10);
        if (ORDERS[i].obey(order) < 0)
            say(order, "errno %d", errno);
        say(order, "\n");
        packet = order->answer;
        length = strlen(packet);
        break;
    }
    for (size_t i = 0; i < order->fd_count; i++)
        close(order->fds[i]);
    send(CONTROL, packet, length, 0);
}

int main(int argc, char **argv)
{
    (void)argc;
    signal(SIGPIPE, SIG_IGN);
    for (;;) {
        static char packet[MAX_PACKET + 1];
        struct order order = {.argv = argv};
        ssize_t length = receive(packet, &order);
        if (length <= 0)
            return 0;
        packet[length] = '\0';
        answer(packet, length, &order);
    }
}
