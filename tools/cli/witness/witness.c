/*
 * The half of `mayfly doctor --self-test` that runs in the guest. It is static, so any image does.
 *
 * usage: witness kernel|identity|processors|hold|release|spin
 * Each prints what it found and exits with 0, or prints what is wrong and exits with 1.
 */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#include "vectors.h"

#define CPUS       2
#define HOPS       40
#define HELD_WORDS (32u << 10)

#define wrong(...) (printf(__VA_ARGS__), 1)

static bool move_to(int cpu)
{
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(cpu, &only);
    return sched_setaffinity(0, sizeof(only), &only) == 0 && sched_getcpu() == cpu;
}

static void nap(void)
{
    nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
}

static int64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static int tell_kernel(void)
{
    struct utsname system;
    return uname(&system) < 0 || printf("%s %s", system.sysname, system.release) < 0;
}

/* Prints the time of day and a random number, and leaves a mark that no other sandbox may find. */
static int tell_identity(void)
{
    uint64_t drawn;
    if (open("/tmp/witness.mark", O_CREAT | O_EXCL | O_WRONLY, 0600) < 0)
        return wrong("a new clone cannot make a file of its own: %m");
    if (getrandom(&drawn, sizeof(drawn), 0) != sizeof(drawn))
        return wrong("a clone has no random numbers: %m");
    return printf("%" PRId64 " %" PRIx64, (int64_t)time(NULL), drawn) < 0;
}

/* A move needs an interrupt between processors, and a nap needs the timer of the one moved to. */
static int try_processors(void)
{
    for (int hop = 0; hop < HOPS; hop++) {
        int64_t before = now_ns();
        if (!move_to(hop % CPUS))
            return wrong("vCPU %d does not run", hop % CPUS);
        int64_t after = now_ns();
        if (after < before)
            return wrong("time goes back by %" PRId64 " ns between vCPUs", before - after);
        nap();
    }
    return 0;
}

/* --- State that is held while the sandbox is forked --- */

enum verdict {
    PENDING,
    KEPT,
    REGISTERS_CHANGED,
    MEMORY_CHANGED
};

struct board {
    atomic_uint released;
    atomic_uint holding[CPUS];
    atomic_uint verdicts[CPUS];
};

static struct board *map_board(void)
{
    int file = open("/tmp/witness.board", O_CREAT | O_RDWR, 0600);
    if (file < 0 || ftruncate(file, sizeof(struct board)) < 0)
        return NULL;
    void *board = mmap(NULL, sizeof(struct board), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    return board == MAP_FAILED ? NULL : board;
}

static uint64_t pattern(int cpu, uint64_t index)
{
    return (index * CPUS + cpu + 1) * UINT64_C(0x9e3779b97f4a7c15);
}

static enum verdict hold_on(int cpu, struct board *board)
{
    static const struct timespec holders_nap = {.tv_nsec = 10000000};
    static uint64_t held[HELD_WORDS];
    char found[MOST_VECTOR_BYTES];
    for (uint64_t i = 0; i < HELD_WORDS; i++)
        held[i] = pattern(cpu, i);
    struct vectors vectors = widest_vectors();
    vectors.hold(held, found, &board->holding[cpu], &board->released, &holders_nap);
    for (uint64_t i = 0; i < HELD_WORDS; i++) {
        if (held[i] != pattern(cpu, i))
            return MEMORY_CHANGED;
    }
    return memcmp(found, held, vectors.bytes) == 0 ? KEPT : REGISTERS_CHANGED;
}

/*
 * Leaves a process on each vCPU. While one sleeps, Linux has a copy of its registers in memory; but
 * it reloads that only if another program has run there, and otherwise relies on the vCPU's.
 */
static int hold(void)
{
    struct board *board = map_board();
    for (int cpu = 0; cpu < CPUS; cpu++) {
        pid_t holder = board && move_to(cpu) ? fork() : -1;
        if (holder < 0)
            return wrong("cannot start a process on vCPU %d: %m", cpu);
        if (holder == 0) {
            close(STDOUT_FILENO);
            close(STDERR_FILENO);
            board->verdicts[cpu] = hold_on(cpu, board);
            _exit(0);
        }
        while (!board->holding[cpu])
            nap();
    }
    return 0;
}

static int release(void)
{
    struct board *board = map_board();
    if (!board || !board->holding[0])
        return wrong("a file that was written before the fork is gone");
    if (atomic_exchange(&board->released, 1))
        return wrong("what one copy wrote shows in another");
    const char *name = widest_vectors().name;
    for (int cpu = 0; cpu < CPUS; cpu++) {
        while (board->verdicts[cpu] == PENDING)
            nap();
        if (board->verdicts[cpu] == MEMORY_CHANGED)
            return wrong("the memory of a process has changed");
        if (board->verdicts[cpu] == REGISTERS_CHANGED)
            return wrong("the %s registers of vCPU %d have changed", name, cpu);
    }
    return printf("%s", name) < 0;
}

static int spin(void)
{
    while (now_ns() < INT64_MAX)
        continue;
    return 1;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        int (*run)(void);
    } acts[] = {
        {"kernel", tell_kernel}, {"identity", tell_identity}, {"processors", try_processors},
        {"hold", hold},          {"release", release},        {"spin", spin},
    };
    for (size_t i = 0; argc == 2 && i < sizeof(acts) / sizeof(acts[0]); i++) {
        if (strcmp(argv[1], acts[i].name) == 0)
            return acts[i].run();
    }
    return wrong("this program is a part of `mayfly doctor --self-test`\n");
}
