/* Makes the things that tests run on. */
#include "fixtures.h"

#include <assert.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "vmm/proto/tree.h"

int file_holding(const void *data, size_t size)
{
    int file = memfd_create("test", MFD_CLOEXEC);
    assert(file >= 0 && write_fully(file, data, size) == 0 && lseek(file, 0, SEEK_SET) == 0);
    return file;
}

int open_descriptors(void)
{
    int count = 0;
    for (int fd = 0; fd < 64; fd++)
        count += fcntl(fd, F_GETFD) >= 0;
    return count;
}

/* A prime, so that no size of a buffer or a window is a multiple of it. */
#define PATTERN_PERIOD 65521u

/* Two periods, so that a whole one can be had from any offset. */
static const uint8_t *pattern_at(size_t offset)
{
    static uint8_t pattern[2 * PATTERN_PERIOD];
    static bool made;
    for (uint32_t i = 0; !made && i < PATTERN_PERIOD; i++)
        pattern[i] = pattern[i + PATTERN_PERIOD] = (i + 1) * (i + 1) * 2654435761u >> 24;
    made = true;
    return pattern + offset % PATTERN_PERIOD;
}

static size_t within_period(size_t size)
{
    return size < PATTERN_PERIOD ? size : PATTERN_PERIOD;
}

void pattern_fill(void *data, size_t size, size_t offset)
{
    for (size_t done = 0; done < size; done += PATTERN_PERIOD)
        memcpy((uint8_t *)data + done, pattern_at(offset), within_period(size - done));
}

bool pattern_matches(const void *data, size_t size, size_t offset)
{
    for (size_t done = 0; done < size; done += PATTERN_PERIOD) {
        if (memcmp((uint8_t *)data + done, pattern_at(offset), within_period(size - done)) != 0)
            return false;
    }
    return true;
}

void channels_open(struct channel *one, struct channel *other)
{
    int sockets[2];
    assert(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) == 0);
    channel_init(one, sockets[0], FRAME_MAX, 0);
    channel_init(other, sockets[1], FRAME_MAX, 0);
}

static char scratch[64];
static int previous_directory;

void scratch_enter(void)
{
    snprintf(scratch, sizeof(scratch), "/dev/shm/mayfly-test-XXXXXX");
    previous_directory = open(".", O_PATH | O_CLOEXEC);
    assert(previous_directory >= 0 && mkdtemp(scratch) && chdir(scratch) == 0);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

void scratch_leave(void)
{
    assert(fchdir(previous_directory) == 0 && close(previous_directory) == 0);
    assert(nftw(scratch, remove_entry, 16, FTW_PHYS | FTW_DEPTH) == 0);
}

void write_file(const char *path, const char *text)
{
    assert(make_parents(path, 0755) == 0);
    int file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    assert(file >= 0 && write_fully(file, text, strlen(text)) == 0 && close(file) == 0);
}

/* FNV-1a. */
static uint64_t hash_more(uint64_t hash, const void *data, size_t size)
{
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const uint8_t *)data)[i]) * UINT64_C(0x100000001b3);
    return hash;
}

static uint64_t digest;
static size_t top_length;

static int digest_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)type, (void)place;
    char data[PATH_MAX];
    ssize_t size = 0;
    uint64_t hash = hash_more(status->st_mode, path + top_length, strlen(path + top_length));
    if (S_ISLNK(status->st_mode) && (size = readlink(path, data, sizeof(data))) > 0)
        hash = hash_more(hash, data, size);
    if (S_ISREG(status->st_mode)) {
        int file = open(path, O_RDONLY | O_CLOEXEC);
        while ((size = read(file, data, sizeof(data))) > 0)
            hash = hash_more(hash, data, size);
        close(file);
        hash = hash_more(hash, &status->st_mtim, sizeof(status->st_mtim));
    }
    digest += hash;
    return size < 0;
}

uint64_t tree_digest(const char *path)
{
    digest = 0;
    top_length = strlen(path);
    assert(nftw(path, digest_entry, 16, FTW_PHYS) == 0);
    return digest;
}
