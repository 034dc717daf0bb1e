/* Boots, restores and captures guests. */
#include "guest.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "accel.h"
#include "big_files.h"
#include "descriptors.h"
#include "disks.h"
#include "paths.h"
#include "spawn.h"

#define START_TIMEOUT_MS 180000
#define SLOWEST_SAVE     5000 /* bytes a millisecond */

/*
 * The boot console is the only one: as a terminal, a UART with no interrupt is polled for ever.
 * It comes last, or it would print all that was logged before the level is read.
 */
#define COMMAND_LINE KERNEL_OPTIONS " keep_bootcon earlycon=uart8250,mmio,0xd0000000"

static int share(int *copy, int fd)
{
    *copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    spawn_set_aside(copy);
    return *copy < 0 ? fail_errno("cannot keep a file open") : 0;
}

static int start(mayfly_sandbox *sandbox, struct control_request request, int first, int second)
{
    int fds[CONTROL_MAX_FDS] = {first, second};
    size_t count = request.sources = second < 0 ? 1 : 2;
    fds[count++] = sandbox->image;
    if (sandbox->disk >= 0)
        fds[count++] = sandbox->disk;
    request.cpus = sandbox->shape.cpus;
    request.memory_bytes = sandbox->shape.memory_bytes;
    return monitor_ask_then(&sandbox->monitor, request, fds, count, START_TIMEOUT_MS,
                            request.type == CONTROL_RESTORE ? CONTROL_RESUME : 0);
}

static int resume(mayfly_sandbox *sandbox)
{
    return monitor_tell(&sandbox->monitor, (struct control_request){.type = CONTROL_RESUME}, NULL,
                        0);
}

/* --- Booting --- */

static int open_installed(const char *name)
{
    char path[PATH_MAX];
    int error = path_in_place(MAYFLY_INSTALLED, name, path);
    if (error)
        return error;
    int file = open(path, O_RDONLY | O_CLOEXEC);
    return file < 0 ? fail_errno("%s", path) : file;
}

static int explain_failed_boot(mayfly_sandbox *sandbox, int error)
{
    char console[CONSOLE_SIZE + 1];
    int ending = monitor_inquest(&sandbox->monitor, console);
    const char *cause = strstr(console, "Kernel panic");
    if (!cause)
        cause = ending ? mayfly_error() : error == -ETIMEDOUT ? "it hung" : "its init is broken";
    return fail(ending ? -ending : -error, "the guest did not boot: %.*s",
                (int)strcspn(cause, "\n"), cause);
}

/* Once init has hung up, the guest has no connection that a snapshot would leave dangling. */
static int await_init(mayfly_sandbox *sandbox, int socket)
{
    struct channel channel;
    struct frame frame;
    struct outcome outcome = {0};
    channel_init(&channel, socket, FRAME_MAX, START_TIMEOUT_MS);
    int error = channel_receive(&channel, &frame);
    if (!error && (frame.type != FRAME_DONE || !get_done(frame.body, &outcome) ||
                   channel_receive(&channel, &frame) != -EPIPE))
        error = -EPROTO;
    channel_close(&channel);
    if (error)
        return explain_failed_boot(sandbox, error);
    return outcome.code ? fail(outcome.code, "the guest did not boot: %s", outcome.text) : 0;
}

int guest_boot(mayfly_sandbox *sandbox, int image, bool for_template)
{
    SCOPED int kernel = open_installed("vmlinux");
    SCOPED int initramfs = kernel < 0 ? kernel : open_installed("initramfs");
    int error = initramfs < 0 ? initramfs : share(&sandbox->image, image);
    if (error)
        return error;
    if (sandbox->shape.disk_bytes &&
        (sandbox->disk = disk_make_scratch(sandbox->shape.disk_bytes)) < 0)
        return sandbox->disk;

    struct control_request request = {.type = CONTROL_BOOT};
    snprintf(request.command_line, sizeof(request.command_line), COMMAND_LINE "%s",
             for_template ? " " FOR_TEMPLATE : "");
    sandbox->epoch = 1;
    if ((error = start(sandbox, request, kernel, initramfs)))
        return error;
    SCOPED int socket = monitor_open_stream(&sandbox->monitor, CONTROL_ACCEPT, READY_PORT);
    error = socket < 0 ? socket : resume(sandbox);
    return error ? explain_failed_boot(sandbox, error) : await_init(sandbox, take_fd(&socket));
}

static void describe_file(const struct stat *status, uint64_t facts[4])
{
    facts[0] = status->st_ino;
    facts[1] = status->st_size;
    facts[2] = status->st_mtim.tv_sec;
    facts[3] = status->st_mtim.tv_nsec;
}

int guest_boot_inputs(const struct shape *shape, int image, uint64_t *inputs)
{
    static const char *const installed[] = {"vmlinux", "initramfs", "mayfly-vmm"};
    struct {
        uint64_t files[4][4];
        char command_line[512];
        char processor[PROCESSOR_NAME_MAX];
        struct utsname host;
    } facts;
    memset(&facts, 0, sizeof(facts));
    snprintf(facts.command_line, sizeof(facts.command_line), COMMAND_LINE);
    accel_describe_processor(shape->accel, facts.processor);
    uname(&facts.host);
    memset(facts.host.nodename, 0, sizeof(facts.host.nodename));

    struct stat status;
    char directory[PATH_MAX];
    int error = path_in_place(MAYFLY_INSTALLED, NULL, directory);
    if (error)
        return error;
    SCOPED int parts = open(directory, O_PATH | O_CLOEXEC);
    for (int i = 0; i < 3; i++) {
        if (fstatat(parts, installed[i], &status, 0) < 0)
            return fail_errno("%s/%s", directory, installed[i]);
        describe_file(&status, facts.files[i]);
    }
    if (fstat(image, &status) < 0)
        return fail_errno("the image");
    describe_file(&status, facts.files[3]);
    *inputs = checksum_of(&facts, sizeof(facts));
    return 0;
}

/* --- Snapshots --- */

int guest_restore(mayfly_sandbox *sandbox, const struct origin *origin)
{
    char cache[PATH_MAX];
    int error;
    if ((error = share(&sandbox->image, origin->image)) ||
        (error = share(&sandbox->ancestor, origin->whole)))
        return error;
    if (origin->disk >= 0) {
        if ((error = path_of_cache(cache)))
            return error;
        if ((sandbox->disk = file_nameless_copy(origin->disk, cache)) < 0)
            return sandbox->disk;
        spawn_set_aside(&sandbox->disk);
    }
    sandbox->epoch = origin->epoch + 1;
    return start(sandbox, (struct control_request){.type = CONTROL_RESTORE}, origin->whole,
                 origin->changes);
}

/* The guest's page cache and its disk agree only if both are copied during one pause. */
int guest_capture(mayfly_sandbox *sandbox, const char *directory, bool whole, int *memory,
                  int *disk)
{
    if ((*memory = file_nameless(directory)) < 0)
        return *memory;
    struct control_request save = {.type = whole ? CONTROL_SAVE : CONTROL_SAVE_CHANGES};
    int timeout_ms = GUEST_PATIENCE_MS + (int)(sandbox->shape.memory_bytes / SLOWEST_SAVE);

    sandbox->paused = true;
    int error = monitor_ask(&sandbox->monitor, save, memory, 1, timeout_ms);
    if (error == -ENOSPC || error == -EDQUOT)
        error = fail(-error, "there is no room for a snapshot in %s", directory);
    if (!error && sandbox->disk >= 0 && (*disk = file_nameless_copy(sandbox->disk, directory)) < 0)
        error = *disk;
    int resumed = resume(sandbox);
    sandbox->paused = false;
    return resumed ? resumed : error;
}
