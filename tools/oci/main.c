/*
 * mayfly-oci runs one sandbox under an OCI runtime, and is its monitor to the library.
 *
 * usage: mayfly-oci gvisor|container RUNTIME PARTS CACHE PARENT_CGROUP CPUS MEMORY_BYTES
 *
 * It works as PID 1 of new process and mount namespaces. So however it ends, the kernel ends every
 * process of the sandbox's and drops every mount.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "bundle.h"
#include "descriptors.h"
#include "error.h"
#include "host_limits.h"
#include "messages.h"
#include "owner.h"
#include "packet.h"
#include "runtime.h"

#define READY_TIMEOUT_MS 120000
#define STREAMS_ROOM     (1 << 20) /* for several hundred on their way to init */

struct sandbox {
    int init;    /* its socket */
    int process; /* a pidfd */
    struct limits limits;
};

/* Whatever the child is stuck in, it ends with the owner. */
static _Noreturn void outlast(const struct plan *plan, pid_t child)
{
    close(IMAGE_FD);
    close(DISK_FD);
    struct pollfd waits[] = {
        {(int)syscall(SYS_pidfd_open, child, 0), POLLIN, 0},
        {MONITOR_LIFELINE_FD, POLLIN, 0},
        {MONITOR_CONTROL_FD, POLLRDHUP, 0},
    };
    while (poll(waits, 3, -1) < 0 && errno == EINTR)
        continue;
    kill(child, SIGKILL);
    shutdown(MONITOR_CONTROL_FD, SHUT_RDWR);
    waitpid(child, NULL, 0);
    limits_remove(plan);
    _exit(0);
}

/* Only the child returns. Its parent stays, to remove the cgroups once they are empty. */
static int become_pid_1(const struct plan *plan)
{
    pid_t child = unshare(CLONE_NEWPID) < 0 ? -1 : fork();
    if (child > 0)
        outlast(plan, child);
    if (child < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || unshare(CLONE_NEWNS) < 0 ||
        mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0 ||
        mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) < 0)
        return fail_errno("this tier needs to make namespaces and mounts, and cannot");
    return 0;
}

static int await_init(const struct plan *plan, const struct sandbox *sandbox)
{
    struct oci_terms terms = {plan->memory_bytes, plan->gvisor, !plan->has_disk};
    packet_send(sandbox->init, &terms, sizeof(terms), sandbox->limits.directories,
                plan->gvisor ? 0 : sandbox->limits.count);
    struct outcome outcome;
    struct pollfd waits[] = {{sandbox->init, POLLIN, 0}, {sandbox->process, POLLIN, 0}};
    poll(waits, 2, READY_TIMEOUT_MS);
    if (recv(sandbox->init, &outcome, sizeof(outcome), MSG_DONTWAIT) != sizeof(outcome))
        return fail(EIO, "the sandbox did not start: its init said nothing");
    outcome.text[sizeof(outcome.text) - 1] = '\0';
    return outcome.code ? fail(outcome.code, "the sandbox did not start: %s", outcome.text) : 0;
}

static int start(const struct plan *plan, struct sandbox *sandbox)
{
    int ends[2], error;
    if ((error = become_pid_1(plan)) || (error = bundle_make(plan)))
        return error;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno("cannot make init's socket");
    sandbox->init = ends[0];
    setsockopt(ends[0], SOL_SOCKET, SO_SNDBUFFORCE, &(int){STREAMS_ROOM}, sizeof(int));
    pid_t pid = runtime_start(plan, ends[1]);
    close(ends[1]);
    if (pid < 0)
        return pid;
    if ((sandbox->process = (int)syscall(SYS_pidfd_open, pid, 0)) < 0)
        return fail_errno("cannot watch the sandbox");
    if ((error = limits_open(plan, pid, &sandbox->limits)) ||
        (!plan->gvisor && (error = limits_delegate(&sandbox->limits))))
        return error;
    return await_init(plan, sandbox);
}

static void report_ending(const struct plan *plan, const struct sandbox *sandbox)
{
    if (plan->gvisor && limits_ran_out_of_memory(&sandbox->limits))
        owner_report(REPORT_FAILED,
                     -fail(EDQUOT, "the sandbox ran out of memory, and all of it was killed"));
    else
        owner_report(REPORT_GUEST_HALTED, -fail(EPIPE, "the sandbox's init has died"));
}

int main(int argc, char **argv)
{
    struct stat disk;
    uint64_t unique;
    if (argc != 8 || fstat(DISK_FD, &disk) < 0 || getrandom(&unique, sizeof(unique), 0) < 0) {
        fputs("mayfly-oci is started by libmayfly; try `mayfly run --tier gvisor`\n", stderr);
        return 2;
    }
    struct plan plan = {
        .gvisor = strcmp(argv[1], "gvisor") == 0,
        .has_disk = S_ISREG(disk.st_mode),
        .runtime = argv[2],
        .parts = argv[3],
        .cache = argv[4],
        .parent_cgroup = argv[5],
        .cpus = strtoul(argv[6], NULL, 10),
        .memory_bytes = strtoull(argv[7], NULL, 10),
    };
    snprintf(plan.name, sizeof(plan.name), "mayfly-oci-%016" PRIx64, unique);

    struct sandbox sandbox = {0};
    int error = start(&plan, &sandbox);
    owner_report(error ? REPORT_FAILED : REPORT_RUNNING, -error);
    if (!error && owner_serve(sandbox.init, sandbox.process))
        report_ending(&plan, &sandbox);
    shutdown(MONITOR_CONTROL_FD, SHUT_RDWR);
    return error ? 1 : 0;
}
