/* QEMU's microvm with KVM, stripped of all that it can do without, and with vsock in the kernel. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include <linux/vm_sockets.h>

#include "descriptors.h"
#include "guest.h"
#include "machine.h"
#include "paths.h"
#include "probe.h"
#include "spawn.h"

#define GUEST_CID 0x6d617966u

/* With RAM in a file that is left out of the stream, a snapshot is only the devices' state. */
#define LEAVE_OUT_RAM                                                                              \
    "{'execute':'qmp_capabilities'}{'execute':'migrate-set-capabilities','arguments':"             \
    "{'capabilities':[{'capability':'x-ignore-shared','state':true},"                              \
    "{'capability':'events','state':true}]}}"

enum start {
    BOOT,
    BOOT_INTO_FILE,
    RESTORE
};

static int commands = -1; /* QMP */

static int call(const struct machine *machine, uint32_t port)
{
    (void)machine;
    struct sockaddr_vm guest = {.svm_family = AF_VSOCK, .svm_cid = GUEST_CID, .svm_port = port};
    SCOPED int stream = check(socket(AF_VSOCK, SOCK_STREAM | SOCK_CLOEXEC, 0), "vsock");
    return connect(stream, (struct sockaddr *)&guest, sizeof(guest)) < 0 ? -1 : take_fd(&stream);
}

static void await_event(const char *words)
{
    char text[4096] = "";
    setsockopt(commands, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = 60},
               sizeof(struct timeval));
    for (size_t size = 0; !strstr(text, words);) {
        size = size > sizeof(text) / 2 ? 0 : size;
        ssize_t more = read(commands, text + size, sizeof(text) - size - 1);
        if (more <= 0)
            die("QEMU never said %s, only %s", words, text);
        text[size += more] = '\0';
    }
}

static int open_state(int flags)
{
    char path[PATH_MAX];
    must(path_format(path, "%s/qemu-state", machine_parts()->scratch));
    return check(open(path, flags | O_CLOEXEC, 0600), path);
}

static bool launch(struct machine *machine, enum start start)
{
    const struct parts *parts = machine_parts();
    char program[PATH_MAX], memory[PATH_MAX], drive[PATH_MAX], vsock[PATH_MAX];
    if (!machine_find("qemu-system-x86_64", program) || access("/dev/vhost-vsock", W_OK) < 0)
        return false;
    if (start == BOOT)
        must(path_format(memory, "memory-backend-ram,id=ram,size=512M"));
    else
        must(path_format(memory,
                         "memory-backend-file,id=ram,size=512M,mem-path=%s/qemu-ram,share=%s",
                         parts->scratch, start == RESTORE ? "off" : "on"));
    must(path_format(drive, "id=image,if=none,format=raw,readonly=on,file=%s", parts->image));
    must(path_format(vsock, "vhost-vsock-device,guest-cid=%u", GUEST_CID));

    /* clang-format off */
    const char *argv[] = {
        program, "-nodefaults", "-no-user-config", "-no-reboot", "-display", "none",
        "-accel", "kvm", "-cpu", "host", "-m", "512", "-object", memory,
        "-machine", "microvm,memory-backend=ram,acpi=off,pit=off,pic=off,rtc=off,isa-serial=off",
        "-global", "virtio-mmio.force-legacy=false",
        "-drive", drive, "-device", "virtio-blk-device,drive=image", "-device", vsock,
        "-chardev", "socket,id=qmp,fd=3", "-mon", "qmp,mode=control",
        start == RESTORE ? "-incoming" : "-kernel", start == RESTORE ? "defer" : parts->kernel,
        start == RESTORE ? NULL : "-initrd", parts->initramfs,
        "-append", start == BOOT ? KERNEL_OPTIONS : KERNEL_OPTIONS " " FOR_TEMPLATE, NULL,
    };
    /* clang-format on */
    int ends[2];
    check(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), "socketpair");
    close_fd(&commands);
    commands = ends[0];
    SCOPED int theirs = ends[1];
    SCOPED int state = start == BOOT ? -1 : open_state(O_RDWR | O_CREAT);
    struct spawn how = {program, argv, (const char *[]){NULL}, {-1, -1, 2, theirs, state}, 5, -1};
    *machine = (struct machine){call, must(spawn(&how)), NULL};
    return true;
}

static bool boot(struct machine *machine, enum start start)
{
    struct sockaddr_vm any = {
        .svm_family = AF_VSOCK, .svm_cid = VMADDR_CID_ANY, .svm_port = READY_PORT};
    SCOPED int listener = socket(AF_VSOCK, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (listener < 0 || bind(listener, (struct sockaddr *)&any, sizeof(any)) < 0 ||
        listen(listener, 1) < 0 || !launch(machine, start))
        return false;
    setsockopt(listener, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = 120},
               sizeof(struct timeval));
    machine_await_init(check(accept4(listener, NULL, NULL, SOCK_CLOEXEC), "QEMU's guest"));
    return true;
}

bool qemu_boot(struct machine *machine)
{
    return boot(machine, BOOT);
}

void qemu_make_template(void)
{
    struct machine machine;
    if (!boot(&machine, BOOT_INTO_FILE))
        die("cannot start QEMU");
    usleep(100000);
    dprintf(commands, LEAVE_OUT_RAM "{'execute':'migrate','arguments':{'uri':'exec:cat >%s/%s'}}",
            machine_parts()->scratch, "qemu-state");
    await_event("\"completed\"");
    usleep(500000);
    machine_stop(&machine);
}

void qemu_restore(struct machine *machine)
{
    launch(machine, RESTORE);
    dprintf(commands, LEAVE_OUT_RAM "{'execute':'migrate-incoming','arguments':{'uri':'fd:4'}}");
    await_event("\"RESUME\"");
}
