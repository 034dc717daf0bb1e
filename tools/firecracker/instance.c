/* Boots a plan in a monitor, and stays with it to the end. */
#include "instance.h"

#include <string.h>
#include <sys/socket.h>

#include "accel.h"
#include "bridge.h"
#include "descriptors.h"
#include "output.h"
#include "say.h"

#define BOOT_TIMEOUT_MS 300000

/* The monitor's words for a triple fault, which is how a guest reboots. */
#define REBOOTED "the guest's kernel stopped"

static int load(struct monitor *monitor, const struct plan *plan, const struct shape *shape)
{
    struct control_request request = {.type = CONTROL_BOOT,
                                      .sources = plan->initrd < 0 ? 1 : 2,
                                      .cpus = shape->cpus,
                                      .memory_bytes = shape->memory_bytes};
    int error = plan_command_line(plan, request.command_line);
    if (error)
        return error;
    int fds[CONTROL_MAX_FDS] = {plan->kernel, plan->initrd};
    size_t count = request.sources;
    for (unsigned i = 0; i < plan->drive_count; i++)
        fds[count++] = plan->drives[i].file;
    return monitor_ask(monitor, request, fds, count, BOOT_TIMEOUT_MS);
}

/* Both ends block, so that a slow reader of stdout costs the guest time and never bytes. */
static int open_console(struct instance *instance)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno("cannot make the console's socket");
    instance->console = ends[0];
    SCOPED int theirs = ends[1];
    return monitor_tell(&instance->monitor, (struct control_request){.type = CONTROL_COPY_CONSOLE},
                        &theirs, 1);
}

int instance_start(struct instance *instance)
{
    const struct plan *plan = &instance->plan;
    struct monitor *monitor = &instance->monitor;
    if (plan->kernel < 0)
        return fail(EINVAL, "Cannot start microvm without kernel configuration.");
    int error, accel = accel_choose(instance->accel);
    if (accel < 0)
        return accel;
    struct shape shape = {accel, plan->cpus, (uint64_t)plan->memory_mib << 20, 0};

    instance->console = -1;
    if ((error = monitor_start(monitor, &shape)) || (error = load(monitor, plan, &shape)) ||
        (error = open_console(instance)) ||
        (plan->vsock >= 0 && (error = bridge_start(monitor, plan->vsock, plan->vsock_path)))) {
        monitor_free(monitor);
        close_fd(&instance->console);
        return error;
    }
    if (accel == MAYFLY_ACCEL_EMULATED)
        say("warning: emulating the host, which is slow and no security boundary");

    /* The bridge's threads hold the monitor by now, so a failure here is the machine's end. */
    if (monitor_tell(monitor, (struct control_request){.type = CONTROL_RESUME}, NULL, 0))
        monitor_kill(monitor);
    instance->running = true;
    return 0;
}

int instance_attend(struct instance *instance)
{
    char text[CONSOLE_SIZE + 1];
    bool heard = true; /* a guest outlives the reader of its console */
    for (ssize_t size;
         (size = TEMP_FAILURE_RETRY(read(instance->console, text, CONSOLE_SIZE))) > 0;)
        heard = heard && write_output(STDOUT_FILENO, text, size) == 0;
    bridge_finish();
    if (monitor_inquest(&instance->monitor, text) == 0)
        return say("the monitor closed the console");
    return strcmp(mayfly_error(), REBOOTED) == 0 ? 0 : say("%s", mayfly_error());
}
