/* Checks each part of a machine, and opens its files. What it cannot honour, it refuses. */
#include "plan.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "arch.h"
#include "descriptors.h"
#include "error.h"
#include "sockets.h"

#define MOST_CPUS         32
#define DEFAULT_BOOT_ARGS "reboot=k panic=1 pci=off nomodule 8250.nr_uarts=0"
#define ALPHANUMERIC      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

int unpack_body(json_t *body, const char *format, ...)
{
    json_error_t error;
    va_list fields;
    va_start(fields, format);
    int failed = json_vunpack_ex(body, &error, JSON_STRICT, format, fields);
    va_end(fields);
    return failed ? fail(EINVAL, "The body's fields are not valid: %s.", error.text) : 0;
}

/* O_NONBLOCK, or a FIFO would hold the API up before it could be refused. */
static int open_regular(const char *what, const char *path, int access)
{
    struct stat status;
    SCOPED int file = open(path, access | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (file < 0 || fstat(file, &status) < 0)
        return fail_errno("The %s file cannot be opened: %.400s", what, path);
    if (!S_ISREG(status.st_mode))
        return fail(EINVAL, "The %s file is not a regular file: %.400s", what, path);
    return take_fd(&file);
}

/* --- The boot source --- */

static int check_kernel(int kernel)
{
    size_t size = lseek(kernel, 0, SEEK_END);
    char *image = mmap(NULL, size, PROT_READ, MAP_PRIVATE, kernel, 0);
    if (image == MAP_FAILED && size > 0)
        return fail_errno("The kernel file cannot be read");
    const char *magic = ARCH_KERNEL_MAGIC, *mark = ARCH_DEVICE_TREE_MARK;
    bool is_kernel = size >= ARCH_KERNEL_MAGIC_OFFSET + strlen(magic) &&
                     memcmp(image + ARCH_KERNEL_MAGIC_OFFSET, magic, strlen(magic)) == 0;
    bool reads_tree = is_kernel && memmem(image, size, mark, strlen(mark));
    if (size > 0)
        munmap(image, size);
    if (!is_kernel)
        return fail(EINVAL, "The kernel is not an uncompressed " ARCH_KERNEL_KIND ".");
    if (!reads_tree)
        return fail(EINVAL, "The kernel cannot boot from a device tree, and this machine has no "
                            "ACPI or MP table. Build it with CONFIG_OF, CONFIG_VIRTIO_MMIO and "
                            "CONFIG_SERIAL_OF_PLATFORM, or use mayfly's vmlinux.");
    return 0;
}

static int refuse_command_line(void)
{
    return fail(E2BIG,
                "The kernel command line is invalid: with root= and reboot= added, it must be "
                "shorter than %zu bytes.",
                COMMAND_LINE_SIZE);
}

int plan_boot_source(struct plan *plan, json_t *body, const char *id)
{
    (void)id;
    const char *kernel_path, *initrd_path = NULL, *boot_args = DEFAULT_BOOT_ARGS;
    int error = unpack_body(body, "{s:s, s?s, s?s}", "kernel_image_path", &kernel_path,
                            "initrd_path", &initrd_path, "boot_args", &boot_args);
    if (error)
        return error;
    if (strlen(boot_args) >= sizeof(plan->boot_args))
        return refuse_command_line();
    SCOPED int kernel = open_regular("kernel", kernel_path, O_RDONLY);
    if ((error = kernel < 0 ? kernel : check_kernel(kernel)))
        return error;
    SCOPED int initrd = initrd_path ? open_regular("initrd", initrd_path, O_RDONLY) : -1;
    if (initrd_path && initrd < 0)
        return initrd;

    close_fd(&plan->kernel);
    close_fd(&plan->initrd);
    plan->kernel = take_fd(&kernel);
    plan->initrd = take_fd(&initrd);
    snprintf(plan->boot_args, sizeof(plan->boot_args), "%s", boot_args);
    return 0;
}

/* What follows a "--" of its own is for init. */
static size_t kernel_part_length(const char *boot_args)
{
    const char *at = boot_args;
    for (; (at = strstr(at, "--")); at++) {
        if ((at == boot_args || at[-1] == ' ') && (at[2] == ' ' || !at[2]))
            return at - boot_args;
    }
    return strlen(boot_args);
}

/* There is no keyboard controller for reboot=k to use. The last reboot= wins: a triple fault. */
int plan_command_line(const struct plan *plan, char line[COMMAND_LINE_SIZE])
{
    const struct drive *first = &plan->drives[0];
    char root[NAME_SIZE + 32] = "";
    if (first->is_root)
        snprintf(root, sizeof(root), " root=%s%s %s", *first->partition ? "PARTUUID=" : "/dev/vda",
                 first->partition, first->is_read_only ? "ro" : "rw");
    size_t split = kernel_part_length(plan->boot_args);
    const char *for_init = plan->boot_args + split;
    size_t length = snprintf(line, COMMAND_LINE_SIZE, "%.*s%s reboot=t%s%s", (int)split,
                             plan->boot_args, root, *for_init ? " " : "", for_init);
    return length < COMMAND_LINE_SIZE ? 0 : refuse_command_line();
}

/* --- Drives --- */

static int copy_name(char to[NAME_SIZE], const char *name, const char *field, const char *letters)
{
    if (strlen(name) >= NAME_SIZE || name[strspn(name, letters)])
        return fail(EINVAL, "The %s is too long, or has a character that it may not.", field);
    snprintf(to, NAME_SIZE, "%s", name);
    return 0;
}

static int read_drive(json_t *body, const char *id, struct drive *drive)
{
    const char *body_id, *path, *partition = "", *cache = "Unsafe", *engine;
    int is_root, is_read_only = false;
    json_t *limiter = NULL;
    int error = unpack_body(body, "{s:s, s:s, s:b, s?b, s?s, s?s, s?s, s?o}", "drive_id", &body_id,
                            "path_on_host", &path, "is_root_device", &is_root, "is_read_only",
                            &is_read_only, "partuuid", &partition, "cache_type", &cache,
                            "io_engine", &engine, "rate_limiter", &limiter);
    if (error || (error = copy_name(drive->id, id, "drive_id", ALPHANUMERIC "_")) ||
        (error = copy_name(drive->partition, partition, "partuuid", ALPHANUMERIC "-")))
        return error;
    if (strcmp(id, body_id) != 0)
        return fail(EINVAL, "The id from the path does not match the id from the body!");
    if (strcmp(cache, "Unsafe") != 0)
        return fail(ENOTSUP, "The cache_type must be Unsafe: mayfly's disks have no flush.");
    if (limiter && (!json_is_object(limiter) || json_object_size(limiter) > 0))
        return fail(ENOTSUP, "A rate_limiter is not supported: mayfly's disks have none.");
    drive->is_root = is_root;
    drive->is_read_only = is_read_only;
    drive->file = open_regular("drive's", path, is_read_only ? O_RDONLY : O_RDWR);
    return drive->file < 0 ? drive->file : 0;
}

/* The root drive is vda. The others keep the order in which they were first given. */
static int place_drive(struct plan *plan, struct drive drive)
{
    unsigned place = 0;
    while (place < plan->drive_count && strcmp(plan->drives[place].id, drive.id) != 0)
        place++;
    if (drive.is_root && plan->drives[0].is_root && place != 0)
        return fail(EEXIST, "A root block device already exists!");
    if (place == MONITOR_MAX_DISKS)
        return fail(ENOSPC, "mayfly's machine has room for %u drives.", MONITOR_MAX_DISKS);

    if (place < plan->drive_count)
        close(plan->drives[place].file);
    else
        plan->drive_count++;
    for (; drive.is_root && place > 0; place--)
        plan->drives[place] = plan->drives[place - 1];
    plan->drives[place] = drive;
    return 0;
}

int plan_drive(struct plan *plan, json_t *body, const char *id)
{
    struct drive drive = {.file = -1};
    int error = read_drive(body, id, &drive);
    if (error || (error = place_drive(plan, drive)))
        close_fd(&drive.file);
    return error;
}

/* --- The rest --- */

int plan_machine_config(struct plan *plan, json_t *body, const char *id)
{
    (void)id;
    json_int_t cpus, memory_mib;
    int smt = false, track_dirty_pages;
    const char *template = "None", *huge_pages = "None";
    int error =
        unpack_body(body, "{s:I, s:I, s?b, s?b, s?s, s?s}", "vcpu_count", &cpus, "mem_size_mib",
                    &memory_mib, "smt", &smt, "track_dirty_pages", &track_dirty_pages,
                    "cpu_template", &template, "huge_pages", &huge_pages);
    if (error)
        return error;
    if (cpus < 1 || cpus > MOST_CPUS)
        return fail(EINVAL, "The vcpu_count must be from 1 to %d.", MOST_CPUS);
    const unsigned most_mib = MONITOR_MAX_MEMORY >> 20;
    if (memory_mib < 1 || memory_mib > most_mib)
        return fail(EINVAL, "The mem_size_mib must be from 1 to %u.", most_mib);
    if (smt || strcmp(template, "None") != 0 || strcmp(huge_pages, "None") != 0)
        return fail(ENOTSUP, "mayfly's machine has no smt, cpu_template or huge_pages.");
    plan->cpus = cpus;
    plan->memory_mib = memory_mib;
    return 0;
}

int plan_vsock(struct plan *plan, json_t *body, const char *id)
{
    json_int_t cid;
    const char *path;
    int error =
        unpack_body(body, "{s:I, s:s, s?s}", "guest_cid", &cid, "uds_path", &path, "vsock_id", &id);
    if (error)
        return error;
    if (cid < 3 || cid > UINT32_MAX)
        return fail(EINVAL, "The guest_cid must be 3 or more, and fit 32 bits.");
    if (plan->vsock_path && strcmp(path, plan->vsock_path) == 0)
        return 0;
    SCOPED int listener = socket_listen(path);
    if (listener < 0)
        return listener;
    char *copy = strdup(path);
    if (!copy)
        return fail_errno("The uds_path cannot be kept");

    if (plan->vsock_path)
        unlink(plan->vsock_path);
    free(plan->vsock_path);
    close_fd(&plan->vsock);
    plan->vsock_path = copy;
    plan->vsock = take_fd(&listener);
    return 0;
}
