/*
 * From the request to the guest's first instruction. That instruction, or the first interrupt,
 * faults with nowhere to go, so the monitor's report that its guest has stopped marks the moment.
 */
#include <elf.h>
#include <fcntl.h>
#include <linux/virtio_mmio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "big_files.h"
#include "descriptors.h"
#include "guest.h"
#include "paths.h"
#include "probe.h"
#include "tree.h"

#define LOAD_ADDRESS 0x100000

static const struct shape shape = {MAYFLY_ACCEL_KVM, 1, 512 * MIB, 0};

static const uint8_t stop_at_once[] = {0x0f, 0x0b}; /* ud2 */

#define VSOCK(name) (0xd0001000 + VIRTIO_MMIO_##name)
#define RINGS       0x200000

/* clang-format off */
static const struct {
    uint8_t code[20];
    uint32_t stores[17][2];
} sleeper = {
    {
        0xbe, 20, 0, 0x10, 0, /*    mov $stores, %esi */
        0xad, 0x85, 0xc0,     /* 1: lodsl; test %eax, %eax */
        0x74, 0x05,           /*    jz 2f */
        0x97, 0xad, 0xab,     /*    xchg %eax, %edi; lodsl; stosl */
        0xeb, 0xf6,           /*    jmp 1b */
        0xfb, 0xf4,           /* 2: sti; hlt */
    },
    {
        /* Turn on the APIC, and route vsock's line to it. */
        {0xfee000f0, 0x1ff}, {0xfec00000, 0x10 + 2 * 16}, {0xfec00010, 0x30},
        /* Offer one buffer to receive in. */
        {RINGS, RINGS + 0x800}, {RINGS + 8, 0x100}, {RINGS + 12, 2}, {RINGS + 0x100, 1 << 16},
        {VSOCK(DRIVER_FEATURES_SEL), 1}, {VSOCK(DRIVER_FEATURES), 1}, {VSOCK(STATUS), 11},
        {VSOCK(QUEUE_NUM), 1}, {VSOCK(QUEUE_DESC_LOW), RINGS},
        {VSOCK(QUEUE_AVAIL_LOW), RINGS + 0x100}, {VSOCK(QUEUE_USED_LOW), RINGS + 0x200},
        {VSOCK(QUEUE_READY), 1}, {VSOCK(STATUS), 15},
    },
};
/* clang-format on */

static int make_kernel(const void *code, size_t size)
{
    struct {
        Elf64_Ehdr header;
        Elf64_Phdr segment;
    } headers = {
        {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64},
         .e_machine = EM_X86_64,
         .e_entry = LOAD_ADDRESS,
         .e_phoff = sizeof(Elf64_Ehdr),
         .e_phentsize = sizeof(Elf64_Phdr),
         .e_phnum = 1},
        {.p_type = PT_LOAD,
         .p_offset = sizeof(headers),
         .p_paddr = LOAD_ADDRESS,
         .p_filesz = size,
         .p_memsz = size},
    };
    SCOPED int file = check(memfd_create("kernel", MFD_CLOEXEC), "memfd_create");
    check(write_fully(file, &headers, sizeof(headers)), "write");
    check(write_fully(file, code, size), "write");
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

/* As in a pool, the clone has gone to sleep, and it is a call on its vsock that wakes it. */
static double time_pooled(const struct origin *origin)
{
    mayfly_sandbox *sandbox;
    must(sandbox_new(&shape, &sandbox));
    must(guest_restore(sandbox, origin));
    settle();
    if (!mayfly_alive(sandbox))
        die("the sleeping guest stopped by itself");
    double began = now_ms();
    SCOPED int stream = must(monitor_open_stream(&sandbox->monitor, CONTROL_CONNECT, INIT_PORT));
    return finish(sandbox, began);
}

/* Not the library's spawn(), which takes more care than a floor should. */
static pid_t start_floor(const char *program, int done)
{
    pid_t pid = vfork(); /* NOLINT */
    if (pid == 0) {
        dup2(done, STDOUT_FILENO); /* NOLINT */
        execve(program, (char *[]){"floor", NULL}, (char *[]){NULL});
        _exit(1);
    }
    return check(pid, "vfork");
}

static double time_floor(const char *program)
{
    int ends[2];
    char word;
    double began = now_ms();
    check(pipe2(ends, O_CLOEXEC), "pipe");
    pid_t pid = start_floor(program, ends[1]);
    close(ends[1]);
    if (read(ends[0], &word, 1) != 1)
        die("the floor's guest did not run");
    double took = now_ms() - began;
    close(ends[0]);
    waitpid(pid, NULL, 0);
    settle();
    return took;
}

void probe_start(int count)
{
    char parts[PATH_MAX], floor[PATH_MAX];
    must(path_in_place(MAYFLY_INSTALLED, NULL, parts));
    must(path_format(floor, "%s/../../bench/floor", parts));
    int kernel = make_kernel(stop_at_once, sizeof(stop_at_once));
    struct origin origin = {0, make_template(kernel), -1, -1, kernel};
    struct origin sleeping = origin;
    sleeping.whole = make_template(make_kernel(&sleeper, sizeof(sleeper)));

    /* With no other machine alive, KVM rewrites its own code as each comes and goes. */
    mayfly_sandbox *resident;
    must(sandbox_new(&shape, &resident));
    struct control_request boot = {
        .type = CONTROL_BOOT, .sources = 1, .cpus = 1, .memory_bytes = shape.memory_bytes};
    must(monitor_ask(&resident->monitor, boot, &kernel, 1, TIME_LIMIT_MS));

    for (int i = 0; i < count; i++) {
        emit(time_floor(floor), "floor_ms");
        emit(time_start(&origin), "start_ms");
        emit(time_pooled(&sleeping), "pooled_ms");
    }
    mayfly_destroy(resident);
}
