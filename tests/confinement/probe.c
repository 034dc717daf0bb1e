/*
 * Plays a monitor that has been taken over, behind the monitor's own jail and filters.
 *
 * usage: probe acts WALLS [UID]   tries each act in a process of its own, and prints how it went
 *        probe numbers WALLS      does the same with every system call number
 *
 * WALLS is "none", or holds any of "jail", "control" and "vcpu". Run as mayfly-vmm, the probe
 * stands in for the monitor, and tries the act whose name a test has written into its file.
 */
#include <fcntl.h>
#include <grp.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "acts.h"
#include "confine.h"
#include "failure.h"
#include "report.h"
#include "requests.h"

#define SYSTEM_CALL_NUMBERS 1024

/* A call with this as its first argument is never carried out, and fails with NOT_CARRIED_OUT. */
#define DRY_RUN         0x64727921
#define NOT_CARRIED_OUT 4000

/* Shared with the process that tries, which may have no way left to speak. */
static volatile struct {
    bool returned;
    int error;
    uint32_t layers;
} * attempt;

static int build_walls(const char *walls, uint32_t *layers)
{
    int error = 0;
    if (strstr(walls, "jail") && !(error = confine_process(layers)))
        error = confine_resources(LARGEST_FILE);
    if (!error && (strstr(walls, "control") || strstr(walls, "vcpu"))) {
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
        error = confine_thread(strstr(walls, "vcpu") ? VCPU_THREAD : CONTROL_THREAD);
    }
    return error;
}

static void print_outcome(int control, int status)
{
    struct control_report report;
    if (recv(control, &report, sizeof(report), MSG_DONTWAIT) > 0) {
        if (report.type == REPORT_VIOLATION)
            printf("violation %u\n", report.code);
        else
            printf("broken %s\n", report.message);
    } else if (WIFSIGNALED(status)) {
        printf("killed %d\n", WTERMSIG(status));
    } else if (WEXITSTATUS(status) == PROGRAM_RAN || (attempt->returned && !attempt->error)) {
        printf("succeeded\n");
    } else if (attempt->error == NOT_CARRIED_OUT) {
        printf("allowed\n");
    } else {
        printf("%s %d\n", attempt->returned ? "refused" : "broken", attempt->error);
    }
}

/* The child gets the descriptors that a monitor has, and the lifeline where the jail would put it.
 */
static void try_behind(const char *walls, const struct act *act, const struct targets *targets)
{
    int control[2], lifeline[2], status;
    must(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, control), "socketpair");
    must(pipe(lifeline), "pipe");
    attempt->returned = false;
    attempt->error = 0;

    pid_t child = must(fork(), "fork");
    if (child == 0) {
        dup2(control[1], MONITOR_CONTROL_FD);
        dup2(lifeline[0], MONITOR_LIFELINE_FD);
        dup2(lifeline[0], DESCRIPTOR_LIMIT);
        int error = build_walls(walls, (uint32_t *)&attempt->layers);
        if (error)
            report_and_exit(REPORT_FAILED, -error);
        attempt->error = act->try(targets) < 0 ? errno : 0;
        attempt->returned = true;
        _exit(0);
    }
    must(waitpid(child, &status, 0), "waitpid");
    printf("%s ", act->name);
    print_outcome(control[0], status);
    for (int end = 0; end < 2; end++) {
        close(control[end]);
        close(lifeline[end]);
    }
}

static void try_acts(const char *walls, const char *user)
{
    int program = must(open("/proc/self/exe", O_RDONLY), "/proc/self/exe");
    if (user) {
        uid_t id = strtoul(user, NULL, 10);
        must(setgroups(0, NULL) || setgid(id) || setuid(id) ? -1 : 0, "setuid");
        must(prctl(PR_SET_DUMPABLE, 1, 0, 0, 0), "prctl");
    }
    struct targets targets;
    targets_make(&targets, program);
    for (const struct act *act = acts; act->name; act++)
        try_behind(walls, act, &targets);
    targets_remove(&targets);
    printf("layers %u\n", attempt->layers);
}

static long number;

static long call_number(const struct targets *targets)
{
    (void)targets;
    return syscall(number, (long)DRY_RUN, 0L, 0L, 0L, 0L, 0L);
}

/* A second filter makes the calls harmless. The kernel lets a refusal outrank its errno. */
static void try_numbers(const char *walls)
{
    struct sock_filter dry_run[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[0])),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, DRY_RUN, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | NOT_CARRIED_OUT),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {sizeof(dry_run) / sizeof(dry_run[0]), dry_run};
    must(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "prctl");
    must(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program), "seccomp");
    for (number = 0; number < SYSTEM_CALL_NUMBERS; number++) {
        char name[24];
        snprintf(name, sizeof(name), "%ld", number);
        try_behind(walls, &(struct act){name, call_number}, NULL);
    }
}

/* Its targets are empty paths, no socket's address, and itself. */
static int stand_in(void)
{
    static volatile char chosen[64] = "the name of the stand-in's act goes here";
    const struct targets nothing = {.read_only = -1, .writable = -1, .sibling = getpid()};
    struct request request;
    uint32_t layers;
    int error;
    if ((error = request_receive(&request, 0)) || (error = build_walls("jail control", &layers)))
        report_and_exit(REPORT_FAILED, -error);
    for (const struct act *act = acts; act->name; act++) {
        if (strcmp(act->name, (const char *)chosen) == 0)
            act->try(&nothing);
    }
    report_and_exit(REPORT_FAILED, -fail(EIO, "the probe was not stopped"));
}

int main(int argc, char **argv)
{
    if (strcmp(argv[0], "mayfly-vmm") == 0)
        return stand_in();
    if (argc < 3)
        return PROGRAM_RAN;

    /* Nothing else may be given the numbers that a monitor's descriptors have. */
    for (int fd = MONITOR_CONTROL_FD; fd <= MONITOR_LIFELINE_FD; fd++)
        must(dup2(STDIN_FILENO, fd), "dup2");
    must(setrlimit(RLIMIT_CORE, &(struct rlimit){0}), "setrlimit");
    signal(SIGXFSZ, SIG_IGN);
    attempt =
        mmap(NULL, sizeof(*attempt), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    must(attempt == MAP_FAILED ? -1 : 0, "mmap");

    if (strcmp(argv[1], "numbers") == 0)
        try_numbers(argv[2]);
    else
        try_acts(argv[2], argv[3]);
    return 0;
}
