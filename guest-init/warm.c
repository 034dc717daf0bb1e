/*
 * Reads what most commands begin by reading. Every clone then shares those pages with the
 * template, instead of reading a private copy from its disk. No code of the image's is run.
 */
#include "warm.h"

#include <fcntl.h>
#include <glob.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "text_file.h"

/* The commonest first, as a small guest stops early. */
static const char *const patterns[] = {
    "/etc/passwd",
    "/etc/ld.so.cache",
    "/lib*/ld-*.so*",
    "/lib/*-linux-gnu/libc.so*",
    "/bin/true",
    "/bin/sh",
    "/bin/echo",
    "/bin/cat",
    "/bin/bash",
    "/lib/*-linux-gnu/libtinfo.so*",
    "/lib/*-linux-gnu/libm.so*",
    "/lib/*-linux-gnu/libz.so*",
    "/lib/*-linux-gnu/libexpat.so*",
    "/usr/lib/locale/C.utf8/*",
    "/usr/bin/python3",
    "/usr/local/lib/libpython3.*.so*",
    "/usr/lib/python3.*/encodings/__pycache__/__init__.*",
    "/usr/lib/python3.*/encodings/__pycache__/aliases.*",
    "/usr/lib/python3.*/encodings/__pycache__/utf_8.*",
};

static void warm_file(const char *path, uint64_t *budget)
{
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode) || (uint64_t)status.st_size > *budget)
        return;
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return;
    void *pages = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, file, 0);
    if (pages != MAP_FAILED)
        munmap(pages, status.st_size);
    close(file);
    *budget -= status.st_size;
}

void warm_page_cache(void)
{
    uint64_t budget = text_number(AT_FDCWD, "/proc/meminfo", "MemFree:") * 1024 / 8;
    for (size_t i = 0; i < sizeof(patterns) / sizeof(patterns[0]); i++) {
        glob_t found = {0};
        if (glob(patterns[i], 0, NULL, &found) != 0)
            continue;
        for (size_t match = 0; match < found.gl_pathc; match++)
            warm_file(found.gl_pathv[match], &budget);
        globfree(&found);
    }
}
