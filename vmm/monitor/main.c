/*
 * mayfly-vmm: one process for one sandbox. It shuts itself in, builds a machine from the
 * descriptors that it is sent, puts a filter on every thread, and only then runs the guest.
 */
#include <sys/prctl.h>
#include <unistd.h>

#include "confine.h"
#include "failure.h"
#include "report.h"
#include "requests.h"
#include "snapshot.h"

static int prepare_process(void)
{
    /* A huge page would turn the first touch of any byte into two megabytes. */
    if (prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0) < 0)
        return fail_errno("cannot turn off huge pages");
    prctl(PR_SET_NAME, "mayfly-vmm", 0, 0, 0);

    /* Nothing is ever printed, so these would only be something more to aim a call at. */
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        close(fd);

    /* Both have an errno that says as much. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    return 0;
}

static int acquire(struct machine *machine)
{
    struct request request;
    int error = request_receive(&request, 0);
    if (error)
        return error;
    const struct control_request *start = &request.body;
    if (start->type != CONTROL_BOOT && start->type != CONTROL_RESTORE)
        return fail(EPROTO, "the monitor must first be asked to boot or restore");

    error = machine_create(machine, start, request.fds + start->sources,
                           request.fd_count - start->sources);
    if (error)
        return error;
    int second = start->sources == 2 ? request.fds[1] : -1;
    if (start->type == CONTROL_BOOT)
        error = machine_boot(machine, request.fds[0], second, start->command_line);
    else
        error = snapshot_restore(machine, request.fds[0], second);

    for (unsigned i = 0; i < start->sources; i++)
        close(request.fds[i]);
    close(MONITOR_KVM_FD);
    return error;
}

static uint64_t largest_file(const struct machine *machine)
{
    uint64_t largest = snapshot_largest_size(machine);
    for (unsigned i = 0; i < MONITOR_MAX_DISKS; i++) {
        const struct block *disk = &machine->bus.disks[i];
        if (disk->writable && disk->sectors * BLOCK_SECTOR_SIZE > largest)
            largest = disk->sectors * BLOCK_SECTOR_SIZE;
    }
    return largest;
}

static int run(struct machine *machine)
{
    uint32_t layers;
    int error;
    if ((error = prepare_process()) || (error = confine_process(&layers)) ||
        (error = acquire(machine)))
        return error;
    vcpus_prime(&machine->vcpus);
    if ((error = requests_watch(machine)) || (error = confine_resources(largest_file(machine))) ||
        (error = confine_thread(CONTROL_THREAD)))
        return error;
    vcpus_await_parking(&machine->vcpus);
    report(REPORT_RUNNING, layers);
    return requests_serve(machine);
}

int main(void)
{
    static struct machine machine;
    report_console_from(&machine.bus.serial);
    int error = run(&machine);
    if (error != -EPIPE)
        report_and_exit(REPORT_FAILED, -error);
    _exit(0);
}
