/*
 * An init that starts the real one, beside a process that will wreck the guest on request. No
 * payload could: SIGUSR1 to "saboteur" panics the kernel, and SIGUSR2 stops init for good.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>
#include <unistd.h>

static void sabotage(const sigset_t *requests, int log)
{
    prctl(PR_SET_NAME, "saboteur", 0, 0, 0);
    int request = sigwaitinfo(requests, NULL);
    dprintf(log, "<0>the saboteur strikes\n");
    ptrace(PTRACE_ATTACH, 1, NULL, NULL);
    waitpid(1, NULL, __WALL);

    /* With its stack pointer at nothing, init faults, and a kernel cannot outlive its init. */
    if (request == SIGUSR1) {
        unsigned long registers[128] = {0};
        struct {
            void *base;
            size_t size;
        } set = {registers, sizeof(registers)};
        const long general_registers = 1;
        ptrace(PTRACE_GETREGSET, 1, general_registers, &set);
        for (size_t i = 0; i < set.size / sizeof(registers[0]); i++)
            registers[i] = registers[i] >> 32 ? 0 : registers[i];
        ptrace(PTRACE_SETREGSET, 1, general_registers, &set);
        ptrace(PTRACE_DETACH, 1, NULL, NULL);
    }
    for (;;)
        pause();
}

int main(int argc, char **argv)
{
    (void)argc;
    sigset_t requests, before;
    sigemptyset(&requests);
    sigaddset(&requests, SIGUSR1);
    sigaddset(&requests, SIGUSR2);
    sigprocmask(SIG_BLOCK, &requests, &before);
    mknod("/kmsg", S_IFCHR | 0600, makedev(1, 11));
    int log = open("/kmsg", O_WRONLY | O_CLOEXEC);
    if (fork() == 0)
        sabotage(&requests, log);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return execv("/real-init", argv);
}
