/* Puts the image under a writable overlay, with init in it, as a microVM's init would itself. */
#include "bundle.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/loop.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "descriptors.h"
#include "error.h"
#include "oci.h"
#include "spec.h"
#include "trees.h"

#define ROOT    BUNDLE "/" ROOT_NAME
#define CHANGES BUNDLE "/changes"
#define UPPER   CHANGES "/upper"
#define WORK    CHANGES "/work"

#define LOOP_TRIES 100 /* another process may take a free device before we do */

/* The device goes with its mount. Its file is one that the library has just formatted. */
static int mount_disk(void)
{
    SCOPED int control = open("/dev/loop-control", O_RDWR | O_CLOEXEC);
    struct loop_config config = {.fd = DISK_FD, .info.lo_flags = LO_FLAGS_AUTOCLEAR};
    for (int try = 0; try < LOOP_TRIES && control >= 0; try++) {
        char path[32];
        snprintf(path, sizeof(path), "/dev/loop%d", ioctl(control, LOOP_CTL_GET_FREE));
        SCOPED int device = open(path, O_RDWR | O_CLOEXEC);
        if (device >= 0 && ioctl(device, LOOP_CONFIGURE, &config) == 0 &&
            mount(path, CHANGES, "ext4", MS_NOATIME | MS_NODEV, "noinit_itable,nobarrier") == 0)
            return 0;
        if (errno != EBUSY)
            break;
    }
    return fail_errno("this host cannot give this tier a scratch disk, which needs a loop device");
}

static int mount_changes(const struct plan *plan)
{
    char options[64];
    snprintf(options, sizeof(options), "size=%" PRIu64 ",nr_inodes=0", plan->memory_bytes / 2);
    if (mkdir(CHANGES, 0700) == 0 && plan->has_disk)
        return mount_disk();
    return mount("tmpfs", CHANGES, "tmpfs", MS_NODEV, options) < 0
               ? fail_errno("cannot mount a tmpfs")
               : 0;
}

static int make_directory(const char *path)
{
    return mkdir(path, 0755) < 0 ? -1 : chown(path, FIRST_ID, FIRST_ID);
}

static int copy_file(int directory, const char *name, const char *target)
{
    SCOPED int from = openat(directory, name, O_RDONLY | O_CLOEXEC);
    SCOPED int to = from < 0 ? -1 : open(target, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0755);
    ssize_t size = to < 0 ? -1 : 1;
    while (size > 0)
        size = sendfile(to, from, NULL, 1 << 20);
    return size < 0 || fchown(to, FIRST_ID, FIRST_ID) < 0 ? fail_errno("cannot copy %s", name) : 0;
}

static int add_parts(const struct plan *plan, int parts)
{
    if (make_directory(UPPER) < 0 || make_directory(WORK) < 0 ||
        make_directory(UPPER OCI_PARTS) < 0)
        return fail_errno("cannot prepare the overlay");
    int error;
    if ((error = copy_file(parts, "init", UPPER OCI_INIT)) ||
        (error =
             copy_file(parts, plan->gvisor ? "gvisor.bpf" : "container.bpf", UPPER OCI_FILTER)) ||
        (error = copy_file(AT_FDCWD, "config", UPPER OCI_CONFIG)))
        return error;
    return plan->gvisor ? copy_file(parts, "automount.so", UPPER OCI_SHIM) : 0;
}

/* An image need not have the mount points, and may have something else by their names. */
static int mount_root(void)
{
    static const char *const points[] = {ROOT "/proc", ROOT "/sys", ROOT "/dev"};
    if (mkdir(ROOT, 0755) < 0 ||
        mount("overlay", ROOT, "overlay", MS_NOATIME | MS_NODEV,
              "lowerdir=root,upperdir=" UPPER ",workdir=" WORK ",volatile") < 0)
        return fail_errno("cannot mount an overlay on the unpacked image");
    for (size_t i = 0; i < sizeof(points) / sizeof(points[0]); i++) {
        unlink(points[i]);
        make_directory(points[i]);
    }
    return 0;
}

/* What lies under the bundle's mount point is opened before it is hidden. */
int bundle_make(const struct plan *plan)
{
    umask(0);
    SCOPED int parts = open(plan->parts, O_PATH | O_CLOEXEC);
    if (parts < 0)
        return fail_errno("%s", plan->parts);
    int error = trees_enter(plan->cache, IMAGE_FD);
    if (error)
        return error;
    if (mount("tmpfs", BUNDLE, "tmpfs", MS_NODEV, "mode=0711") < 0)
        return fail_errno("cannot mount a tmpfs");
    if ((error = mount_changes(plan)) || (error = add_parts(plan, parts)) || (error = mount_root()))
        return error;
    umask(022);
    return chdir(BUNDLE) < 0 ? fail_errno(BUNDLE) : spec_write(plan, "config.json");
}
