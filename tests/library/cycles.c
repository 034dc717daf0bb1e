/* cycles N: creates, uses and destroys N sandboxes, and prints what it holds before and after. */
#include <errno.h>
#include <malloc.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

#define WARM_UP 10

static void cycle(long count)
{
    for (long i = 0; i < count; i++) {
        mayfly_sandbox *sandbox;
        CHECK(mayfly_create(SMALL, &sandbox) == 0);
        check_output(sandbox, (const char *[]){"/bin/true", NULL}, "");
        mayfly_destroy(sandbox);
    }
}

static size_t address_space_bytes(void)
{
    char pages[32];
    FILE *file = fopen("/proc/self/statm", "re");
    CHECK(file && fgets(pages, sizeof(pages), file));
    fclose(file);
    return strtoul(pages, NULL, 10) * sysconf(_SC_PAGESIZE);
}

/* Monitors are buried by threads, which are given as long as they need. */
static void report(void)
{
    while (count_entries("/proc/self/task") > 1)
        usleep(10000);
    siginfo_t child;
    CHECK(waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) < 0 && errno == ECHILD);
    struct mallinfo2 heap = mallinfo2();
    printf("{\"descriptors\": %zu, \"heap\": %zu, \"address_space\": %zu}\n",
           count_entries("/proc/self/fd"), heap.uordblks + heap.hblkhd, address_space_bytes());
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    mallopt(M_ARENA_MAX, 1);
    setvbuf(stdout, NULL, _IONBF, 0);
    cycle(WARM_UP);
    report();
    cycle(strtol(argv[1], NULL, 10));
    report();
    return 0;
}
