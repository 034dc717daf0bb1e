/* Copies and sums files at a cost that follows their data, not their size. */
#include "big_files.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "descriptors.h"
#include "error.h"
#include "paths.h"

#define BLOCK_BYTES 4096
#define CHUNK_BYTES (256 * BLOCK_BYTES)

struct own_path {
    char text[32];
};

static struct own_path path_of(int file)
{
    struct own_path path;
    snprintf(path.text, sizeof(path.text), "/proc/self/fd/%d", file);
    return path;
}

int file_nameless(const char *directory)
{
    int file = open(directory, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    char path[PATH_MAX];
    if (file < 0 && errno == EOPNOTSUPP &&
        path_format(path, "%s/.nameless-XXXXXX", directory) == 0 &&
        (file = mkostemp(path, O_CLOEXEC)) >= 0)
        unlink(path);
    return file < 0 ? fail_errno("cannot make a file in %s", directory) : file;
}

int file_reopen_read_only(int file)
{
    int reopened = open(path_of(file).text, O_RDONLY | O_CLOEXEC);
    return reopened < 0 ? fail_errno("cannot reopen a file through /proc") : reopened;
}

/* Gets whole blocks, the last padded with zeros. Returns -1 with errno on failure. */
typedef int chunk_fn(void *context, const char *data, size_t size, off_t offset);

static int for_each_chunk(int file, chunk_fn *take, void *context)
{
    char *chunk = malloc(CHUNK_BYTES);
    int result = chunk ? 0 : -1;
    for (off_t offset = 0; result == 0;) {
        off_t data = lseek(file, offset, SEEK_DATA);
        if (data < 0) {
            result = errno == ENXIO ? 0 : -1;
            break;
        }
        offset = data / BLOCK_BYTES * BLOCK_BYTES;
        off_t wanted = (lseek(file, data, SEEK_HOLE) - offset + BLOCK_BYTES - 1) & -BLOCK_BYTES;
        wanted = wanted > 0 && wanted < CHUNK_BYTES ? wanted : CHUNK_BYTES;
        ssize_t size = pread(file, chunk, wanted, offset);
        if (size >= 0)
            memset(chunk + size, 0, wanted - size);
        result = size < 0 ? -1 : take(context, chunk, wanted, offset);
        offset += wanted;
    }
    free(chunk);
    return result;
}

static int write_chunk(void *target, const char *data, size_t size, off_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = pwrite(*(int *)target, data + done, size - done, offset + (off_t)done);
        if (written < 0)
            return -1;
        done += written;
    }
    return 0;
}

/* Where the file system can share blocks, the copy is free. */
static int copy(int source, int target)
{
    struct stat status;
    if (ioctl(target, FICLONE, source) == 0)
        return 0;
    if (fstat(source, &status) < 0 || for_each_chunk(source, write_chunk, &target) < 0)
        return -1;
    return ftruncate(target, status.st_size);
}

int file_nameless_copy(int source, const char *directory)
{
    SCOPED int target = file_nameless(directory);
    if (target >= 0 && copy(source, target) < 0)
        return fail_errno("cannot copy a disk or a snapshot into %s", directory);
    return take_fd(&target);
}

int file_give_name(int file, int directory, const char *name)
{
    if (linkat(AT_FDCWD, path_of(file).text, directory, name, AT_SYMLINK_FOLLOW) == 0)
        return 0;
    SCOPED int target = openat(directory, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return target < 0 || copy(file, target) < 0 ? fail_errno("cannot store the %s", name) : 0;
}

static int sum_chunk(void *context, const char *data, size_t size, off_t offset)
{
    static const char zeros[BLOCK_BYTES];
    uint64_t *checksum = context;
    for (size_t at = 0; at < size; at += BLOCK_BYTES) {
        if (memcmp(data + at, zeros, BLOCK_BYTES) != 0)
            *checksum = XXH3_64bits_withSeed(data + at, BLOCK_BYTES, *checksum + offset + at);
    }
    return 0;
}

int file_checksum(int file, uint64_t *checksum)
{
    *checksum = 0;
    return for_each_chunk(file, sum_chunk, checksum) < 0 ? fail_errno("cannot read a file") : 0;
}

uint64_t checksum_of(const void *data, uint64_t size)
{
    return XXH3_64bits(data, size);
}
