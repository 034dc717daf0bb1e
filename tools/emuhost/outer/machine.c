/* The one description of the emulated machine, which the daemon and run.sh share. */
#include "machine.h"

#include <assert.h>
#include <errno.h>
#include <libgen.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#include <x86intrin.h>

#define QEMU "qemu-system-x86_64"

/*
 * QEMU emulates `rep movsb` byte by byte, and without ERMS and FSRM Linux copies words instead.
 * A fifth level of page tables would lengthen every nested walk.
 *
 * QEMU 7.2 does not intercept XSETBV, so KVM would never learn which registers a guest has turned
 * on. XSAVE goes, and with it every feature whose registers only XSAVE can keep.
 */
static const char CPU_MODEL[] = "max,erms=off,fsrm=off,la57=off,xsave=off,xsaveopt=off,xgetbv1=off,"
                                "avx=off,avx2=off,fma=off,f16c=off,vaes=off,mpx=off,pku=off";

static const char BOOT_OPTIONS[] =
    "console=ttyS0 quiet panic=-1 reboot=t "
    /* There is no second clock to check the TSC against, and a busy host makes timers late. */
    "tsc=reliable no_timer_check nowatchdog rcupdate.rcu_cpu_stall_suppress=1 "
    /* inner/heartbeat.c writes to the IOAPIC. */
    "iomem=relaxed "
    /* Hardening that costs much under emulation, in a machine that is no boundary. */
    "mitigations=off init_on_alloc=0 randomize_kstack_offset=off lsm=landlock audit=0 "
    "cryptomgr.notests";

void command_line_extend(struct command_line *line, const char *const *words)
{
    for (; *words; words++) {
        assert(line->count + 1 < sizeof line->words / sizeof *line->words);
        line->words[line->count++] = *words;
    }
    line->words[line->count] = NULL;
}

int find_program(const char *name, char path[PATH_MAX])
{
    const char *directories = getenv("PATH");
    while (directories && *directories) {
        int length = strcspn(directories, ":");
        char candidate[PATH_MAX];
        snprintf(candidate, sizeof candidate, "%.*s/%s", length, directories, name);
        if (access(candidate, X_OK) == 0 && realpath(candidate, path))
            return 0;
        directories += length + (directories[length] == ':');
    }
    return -ENOENT;
}

int parse_setting(const char *name, const char *text, unsigned min, unsigned max, unsigned *value,
                  struct failure *failure)
{
    char *end;
    unsigned long number = strtoul(text, &end, 10);
    if (*text < '0' || *text > '9' || *end || number < min || number > max)
        return fail(failure, EINVAL, "%s is \"%s\"; give a whole number from %u to %u", name, text,
                    min, max);
    *value = number;
    return 0;
}

static int find_boot_file(const char *name, char path[PATH_MAX], struct failure *failure)
{
    char self[PATH_MAX];
    if (!realpath("/proc/self/exe", self))
        return fail(failure, errno, "cannot find my own executable: %m; mount /proc");
    snprintf(path, PATH_MAX, "%s/%s", dirname(self), name);
    if (access(path, R_OK) < 0)
        return fail(failure, errno, "cannot read %s: %m; run make", path);
    return 0;
}

struct instant {
    uint64_t ticks;
    double microseconds;
};

/* Reads both clocks at once. The tightest of many tries is the one that nothing interrupted. */
static struct instant read_clocks(void)
{
    struct instant best = {0};
    uint64_t best_spread = UINT64_MAX;
    for (int try = 0; try < 100; try++) {
        struct timespec now;
        uint64_t before = __rdtsc();
        clock_gettime(CLOCK_MONOTONIC_RAW, &now);
        uint64_t spread = __rdtsc() - before;
        if (spread < best_spread) {
            best_spread = spread;
            best.ticks = before + spread / 2;
            best.microseconds = (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
        }
    }
    return best;
}

/*
 * The emulated TSC is this machine's. Linux would calibrate it differently on each boot, and
 * snapshots record the rate, so it is measured here and rounded far above the measurement's noise.
 */
static unsigned tsc_megahertz(void)
{
    struct instant start = read_clocks();
    nanosleep(&(struct timespec){.tv_nsec = 20 * 1000 * 1000}, NULL);
    struct instant end = read_clocks();
    double rate = (double)(end.ticks - start.ticks) / (end.microseconds - start.microseconds);
    return ((unsigned)(2 * rate) + 1) / 2;
}

int machine_init(struct machine *machine, const char *role, unsigned cpus, unsigned memory_mib,
                 struct failure *failure)
{
    if (find_program(QEMU, machine->qemu) < 0)
        return fail(failure, ENOENT, QEMU " is not on PATH; install the package qemu-system-x86");
    int error = find_boot_file("emuhost-vmlinux", machine->kernel, failure);
    if (!error)
        error = find_boot_file("emuhost-initramfs", machine->initramfs, failure);
    if (error)
        return error;

    snprintf(machine->cpus, sizeof machine->cpus, "%u", cpus);
    snprintf(machine->memory, sizeof machine->memory, "%uM", memory_mib);
    snprintf(machine->boot_options, sizeof machine->boot_options, "%s tsc_early_khz=%u000 -- %s",
             BOOT_OPTIONS, tsc_megahertz(), role);
    return 0;
}

void machine_describe(const struct machine *machine, struct command_line *line)
{
    COMMAND_LINE_ADD(line, machine->qemu, "-nodefaults", "-no-user-config", "-no-reboot");
    /* microvm has neither an HPET nor a PM timer, by which Linux would refine the TSC rate. */
    COMMAND_LINE_ADD(line, "-machine", "microvm,rtc=on", "-accel", "tcg", "-cpu", CPU_MODEL);
    COMMAND_LINE_ADD(line, "-smp", machine->cpus, "-m", machine->memory);
    COMMAND_LINE_ADD(line, "-kernel", machine->kernel, "-initrd", machine->initramfs);
    COMMAND_LINE_ADD(line, "-append", machine->boot_options);
    COMMAND_LINE_ADD(line, "-display", "none", "-serial", "stdio");
    COMMAND_LINE_ADD(line, "-sandbox",
                     "on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny");
}
