/* Does for a sandbox what a memory cgroup would, as a user who is not root may have none. */
#include "ledger.h"

#include <stdatomic.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/statvfs.h>

#define SIZE (LEDGER_LINES * sizeof(*lines))

static _Atomic uint64_t *lines;
static uint64_t total;

int ledger_create(uint64_t memory_bytes)
{
    total = memory_bytes;
    lines = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    return lines == MAP_FAILED ? -1 : 0;
}

int ledger_withhold(void)
{
    return madvise((void *)lines, SIZE, MADV_DONTFORK);
}

uint64_t ledger_total(void)
{
    return total;
}

void ledger_write(unsigned line, uint64_t bytes)
{
    lines[line] = bytes;
}

static uint64_t bytes_in_files(void)
{
    struct statvfs root;
    return statvfs("/", &root) < 0 ? 0 : (root.f_blocks - root.f_bfree) * root.f_frsize;
}

/* Of two that are equal, the earlier goes. */
bool ledger_condemns(unsigned line)
{
    uint64_t used = bytes_in_files(), most = 0;
    unsigned largest = LEDGER_LINES;
    for (unsigned i = 0; i < LEDGER_LINES; i++) {
        uint64_t bytes = lines[i];
        used += bytes;
        if (bytes > most) {
            most = bytes;
            largest = i;
        }
    }
    return used > total && largest == line;
}
