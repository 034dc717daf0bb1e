/* emuhost-qemu, run.sh's launcher: becomes QEMU, with the devices that the script adds. */
#include "machine.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

#define MAX_ARGUMENTS 100

static int become_qemu(int argc, char **argv, struct failure *failure)
{
    if (argc < 3 || argc > MAX_ARGUMENTS)
        return fail(failure, EINVAL, "usage: emuhost-qemu CPUS MEMORY [QEMU-OPTION...]");

    unsigned cpus, memory_mib;
    struct machine machine;
    if (parse_setting("--cpus", argv[1], 1, MACHINE_MAX_CPUS, &cpus, failure) < 0 ||
        parse_setting("--memory", argv[2], MACHINE_MIN_MEMORY_MIB, MACHINE_MAX_MEMORY_MIB,
                      &memory_mib, failure) < 0 ||
        machine_init(&machine, "command", cpus, memory_mib, failure) < 0)
        return -EINVAL;

    struct command_line line = {0};
    machine_describe(&machine, &line);
    command_line_extend(&line, (const char *const *)argv + 3);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    execv(line.words[0], (char *const *)line.words);
    return fail(failure, errno, "cannot run %s: %m", line.words[0]);
}

int main(int argc, char **argv)
{
    struct failure failure;
    become_qemu(argc, argv, &failure);
    fprintf(stderr, "emuhost-qemu: %s\n", failure.text);
    return 1;
}
