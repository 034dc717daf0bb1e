/*
 * From the request to the guest's first instruction, with a guest that has only one. It faults
 * with nowhere to go, so the monitor's report that it has stopped marks the moment.
 */
#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "big_files.h"
#include "descriptors.h"
#include "guest.h"
#include "paths.h"
#include "probe.h"
#include "spawn.h"

#define LOAD_ADDRESS 0x100000

static const struct shape shape = {MAYFLY_ACCEL_KVM, 1, 512 * MIB, 0};

static int make_kernel(void)
{
    struct {
        Elf64_Ehdr header;
        Elf64_Phdr segment;
        uint8_t code[2];
    } kernel = {
        {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64},
         .e_machine = EM_X86_64,
         .e_entry = LOAD_ADDRESS,
         .e_phoff = sizeof(Elf64_Ehdr),
         .e_phentsize = sizeof(Elf64_Phdr),
         .e_phnum = 1},
        {.p_type = PT_LOAD,
         .p_offset = sizeof(Elf64_Ehdr) + sizeof(Elf64_Phdr),
         .p_paddr = LOAD_ADDRESS,
         .p_filesz = 2,
         .p_memsz = 2},
        {0x0f, 0x0b}, /* ud2 */
    };
    int file = check(memfd_create("kernel", MFD_CLOEXEC), "memfd_create");
    check((int)write(file, &kernel, sizeof(kernel)), "write");
    return must(file_reopen_read_only(file));
}

/* A monitor starts paused, so this is of a guest that has yet to run. */
static int make_template(int kernel)
{
    char cache[PATH_MAX];
    mayfly_sandbox *sandbox;
    must(path_of_cache(cache));
    SCOPED int memory = must(file_nameless(cache));
    must(sandbox_new(&shape, &sandbox));
    struct control_request boot = {
        .type = CONTROL_BOOT, .sources = 1, .cpus = 1, .memory_bytes = shape.memory_bytes};
    must(monitor_ask(&sandbox->monitor, boot, (int[]){kernel, kernel}, 2, TIME_LIMIT_MS));
    must(monitor_ask(&sandbox->monitor, (struct control_request){.type = CONTROL_SAVE}, &memory, 1,
                     TIME_LIMIT_MS));
    mayfly_destroy(sandbox);
    return must(file_reopen_read_only(memory));
}

static double finish(mayfly_sandbox *sandbox, double began)
{
    struct control_report report;
    if (recv(sandbox->monitor.control, &report, sizeof(report), 0) <= 0 ||
        report.type != REPORT_GUEST_HALTED)
        die("the tiny guest did not run");
    double took = now_ms() - began;
    mayfly_destroy(sandbox);
    settle();
    return took;
}

static double time_start(const struct origin *origin)
{
    mayfly_sandbox *sandbox;
    double began = now_ms();
    must(sandbox_new(&shape, &sandbox));
    must(guest_restore(sandbox, origin));
    return finish(sandbox, began);
}

/* A pool's clone is restored and confined already. One packet to its monitor wakes it. */
static double time_pooled(const struct origin *origin)
{
    mayfly_sandbox *sandbox;
    must(sandbox_new(&shape, &sandbox));
    struct control_request restore = {
        .type = CONTROL_RESTORE, .sources = 1, .cpus = 1, .memory_bytes = shape.memory_bytes};
    must(monitor_ask(&sandbox->monitor, restore, (int[]){origin->whole, origin->image}, 2,
                     TIME_LIMIT_MS));
    settle();
    double began = now_ms();
    must(
        monitor_tell(&sandbox->monitor, (struct control_request){.type = CONTROL_RESUME}, NULL, 0));
    return finish(sandbox, began);
}

static double time_floor(const char *program)
{
    int ends[2];
    char word;
    double began = now_ms();
    SCOPED int kvm = check(open("/dev/kvm", O_RDWR | O_CLOEXEC), "/dev/kvm");
    check(pipe2(ends, O_CLOEXEC), "pipe");
    const char *argv[] = {program, NULL};
    int process =
        must(spawn(&(struct spawn){program, argv, argv + 1, {-1, -1, -1, ends[1], kvm}, 5, -1}));
    close(ends[1]);
    if (read(ends[0], &word, 1) != 1)
        die("the floor's guest did not run");
    double took = now_ms() - began;
    close(ends[0]);
    spawn_end(process);
    settle();
    return took;
}

void probe_start(int count)
{
    char parts[PATH_MAX], floor[PATH_MAX];
    must(path_in_place(MAYFLY_INSTALLED, NULL, parts));
    must(path_format(floor, "%s/../../bench/floor", parts));
    int kernel = make_kernel();
    struct origin origin = {0, make_template(kernel), -1, -1, kernel};

    /* With no other machine alive, KVM rewrites its own code as each comes and goes. */
    mayfly_sandbox *resident;
    must(sandbox_new(&shape, &resident));
    struct control_request boot = {
        .type = CONTROL_BOOT, .sources = 1, .cpus = 1, .memory_bytes = shape.memory_bytes};
    must(monitor_ask(&resident->monitor, boot, &kernel, 1, TIME_LIMIT_MS));

    for (int i = 0; i < count; i++) {
        emit(time_floor(floor), "floor_ms");
        emit(time_start(&origin), "start_ms");
        emit(time_pooled(&origin), "pooled_ms");
    }
    mayfly_destroy(resident);
}
