/* The microVM platform: mounts the image under a writable overlay, furnishes it, and moves in. */
#include <errno.h>
#include <fcntl.h>
#include <linux/random.h>
#include <net/if.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <time.h>
#include <unistd.h>

#include "cgroup_kind.h"
#include "furnish.h"
#include "image.h"
#include "text_file.h"
#include "vsock.h"

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))

#define OPEN_FILES 65536

#define PLAIN     (MS_NOSUID | MS_NODEV | MS_NOEXEC)
#define READ_ONLY (MS_REMOUNT | MS_BIND | MS_RDONLY | PLAIN)

struct mount_step {
    const char *source, *target, *type;
    unsigned long flags;
    const char *options;
};

static int random_device;

/* An image need not have the mount point, and may have something else by its name. */
static int mount_all(const struct mount_step *steps, size_t count, struct outcome *outcome)
{
    for (const struct mount_step *step = steps; step < steps + count; step++) {
        unlink(step->target);
        mkdir(step->target, 0755);
        if (mount(step->source, step->target, step->type, step->flags, step->options) < 0) {
            char subject[80];
            snprintf(subject, sizeof(subject), "cannot mount %s", step->source);
            return outcome_fail(outcome, errno, subject, NULL);
        }
    }
    return 0;
}

static int mount_layers(struct outcome *outcome)
{
    static const struct mount_step first[] = {
        {"devtmpfs", "/dev", "devtmpfs", 0, NULL},
        {"/dev/vda", "/image", "erofs", MS_RDONLY, NULL},
        {"cgroup2", "/cgroups", "cgroup2", PLAIN, NULL},
        {"spool", "/spool", "tmpfs", PLAIN, "mode=0711"},
    };
    static const struct mount_step in_memory = {"tmpfs", "/changes", "tmpfs", 0, "nr_inodes=0"};
    static const struct mount_step on_disk = {"/dev/vdb", "/changes", "ext4", MS_NOATIME,
                                              "noinit_itable,no_prefetch_block_bitmaps"};
    static const struct mount_step overlay = {
        "overlay", "/root", "overlay", MS_NOATIME | MS_NODEV,
        "lowerdir=/image/root,upperdir=/changes/upper,workdir=/changes/work,xino=on"};

    int error = mount_all(first, LENGTH(first), outcome);
    if (error || (error = image_load("/image/config", outcome)) ||
        (error = mount_all(access("/dev/vdb", F_OK) == 0 ? &on_disk : &in_memory, 1, outcome)))
        return error;
    mkdir("/changes/upper", 0755);
    mkdir("/changes/work", 0755);
    return mount_all(&overlay, 1, outcome);
}

/* /dev is made by hand, so that it has no disks. Relative paths are in the new root. */
static int mount_interfaces(struct outcome *outcome)
{
    static const struct mount_step steps[] = {
        {"proc", "proc", "proc", PLAIN, NULL},
        {"proc/sys", "proc/sys", NULL, MS_BIND, NULL},
        {"proc/sys", "proc/sys", NULL, READ_ONLY, NULL},
        {"sysfs", "sys", "sysfs", PLAIN | MS_RDONLY, NULL},
        {"tmpfs", "dev", "tmpfs", MS_NOSUID, "mode=0755,size=1m"},
        {"devpts", "dev/pts", "devpts", MS_NOSUID | MS_NOEXEC, "mode=0620,gid=5,ptmxmode=0666"},
        {"shm", "dev/shm", "tmpfs", MS_NOSUID | MS_NODEV, NULL},
        {"mqueue", "dev/mqueue", "mqueue", PLAIN, NULL},
        {"/spool", "." SPOOL_PATH, NULL, MS_BIND, NULL},
        {"/spool", "." SPOOL_PATH, NULL, READ_ONLY, NULL},
    };
    return mount_all(steps, LENGTH(steps), outcome);
}

/* The file system is then mounted nowhere, so only the holder can reach it. */
static int detach(const char *path)
{
    int directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return umount2(path, MNT_DETACH) < 0 ? -1 : directory;
}

static int make_devices(void)
{
    static const struct {
        const char *path;
        unsigned major, minor;
    } nodes[] = {
        {"/dev/null", 1, 3},   {"/dev/zero", 1, 5},    {"/dev/full", 1, 7}, {"/dev/tty", 5, 0},
        {"/dev/random", 1, 8}, {"/dev/urandom", 1, 9}, {"/dev/ptmx", 5, 2},
    };
    static const char *const links[][2] = {
        {"/proc/self/fd", "/dev/fd"},
        {"/proc/self/fd/0", "/dev/stdin"},
        {"/proc/self/fd/1", "/dev/stdout"},
        {"/proc/self/fd/2", "/dev/stderr"},
    };
    for (size_t i = 0; i < LENGTH(nodes); i++) {
        if (mknod(nodes[i].path, S_IFCHR | 0666, makedev(nodes[i].major, nodes[i].minor)) < 0)
            return -1;
    }
    for (size_t i = 0; i < LENGTH(links); i++) {
        if (symlink(links[i][0], links[i][1]) < 0)
            return -1;
    }
    random_device = open("/dev/urandom", O_RDONLY | O_CLOEXEC);
    return random_device;
}

static int raise_loopback(void)
{
    struct ifreq request = {.ifr_name = "lo", .ifr_flags = IFF_UP};
    int any = socket(AF_INET, SOCK_DGRAM, 0);
    int result = ioctl(any, SIOCSIFFLAGS, &request);
    close(any);
    return result;
}

static int prepare(int *spool, struct outcome *outcome)
{
    if (mknod("/null", S_IFCHR | 0666, makedev(1, 3)) < 0 ||
        furnish_standard_streams("/null") < 0 ||
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){OPEN_FILES, OPEN_FILES}) < 0)
        return outcome_fail(outcome, errno, "cannot start init", NULL);
    int error = mount_layers(outcome);
    if (error)
        return error;
    if (chdir("/root") < 0)
        return outcome_fail(outcome, errno, "cannot enter the image", NULL);
    if ((error = mount_interfaces(outcome)))
        return error;

    int cgroups = detach("/cgroups");
    if (cgroups < 0 || (*spool = detach("/spool")) < 0 ||
        mount(".", "/", NULL, MS_MOVE, NULL) < 0 || chroot(".") < 0)
        return outcome_fail(outcome, errno, "cannot make the image the root", NULL);
    if (make_devices() < 0 || furnish_root() < 0 || raise_loopback() < 0)
        return outcome_fail(outcome, errno, "cannot furnish the image", NULL);
    uint64_t available = text_number(AT_FDCWD, "/proc/meminfo", "MemFree:") << 10;
    return cgroups_prepare(&cgroups_v2, &cgroups, available, outcome);
}

/* Adding entropy alone leaves the generator's key, and so its output, as the template had it. */
static int renew(const struct hello *hello)
{
    struct {
        int bits, size;
        uint8_t bytes[sizeof(hello->seed)];
    } entropy = {8 * sizeof(hello->seed), sizeof(hello->seed), {0}};
    memcpy(entropy.bytes, hello->seed, sizeof(hello->seed));
    if (ioctl(random_device, RNDADDENTROPY, &entropy) < 0 ||
        ioctl(random_device, RNDRESEEDCRNG) < 0)
        return -1;
    struct timespec now = {hello->time_ns / 1000000000, hello->time_ns % 1000000000};
    return clock_settime(CLOCK_REALTIME, &now);
}

const struct platform platform_microvm = {prepare, vsock_listen, vsock_announce, renew};
