/* Opens images and formats scratch disks. Only a guest ever mounts either. */
#include "disks.h"

#include <endian.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "big_files.h"
#include "descriptors.h"
#include "error.h"
#include "paths.h"
#include "spawn.h"

#define SUPERBLOCK_OFFSET 1024
#define EROFS_MAGIC       0xe0f5e1e2
#define EXT4_MAGIC        0xef53
#define EXT4_MAGIC_OFFSET (SUPERBLOCK_OFFSET + 56)
#define FORMAT_TIMEOUT_MS 120000

/* As much of it as tells an image's true length. */
struct erofs_superblock {
    uint32_t magic;
    uint8_t skipped[8];
    uint8_t block_bits;
    uint8_t also_skipped[23];
    uint32_t blocks;
};

/* A guest would find a truncation only on reading past it, which may be late in someone's job. */
int disk_open_image(const char *name)
{
    char path[PATH_MAX];
    int error = path_in_place(MAYFLY_IMAGES, name, path);
    if (error)
        return error;
    SCOPED int image = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (image < 0 && errno == ENOENT)
        return fail(ENOENT, "there is no image called %s; make it with `mayfly image`", name);
    struct stat status;
    if (image < 0 || fstat(image, &status) < 0)
        return fail_errno("%s", path);

    struct erofs_superblock super;
    if (pread(image, &super, sizeof(super), SUPERBLOCK_OFFSET) != sizeof(super) ||
        le32toh(super.magic) != EROFS_MAGIC || super.block_bits > 16)
        return fail(EBADMSG, "the image %s is truncated or is not an image; make it again", path);
    if ((uint64_t)le32toh(super.blocks) << super.block_bits > (uint64_t)status.st_size)
        return fail(EBADMSG, "the image %s is truncated; make it again", path);
    return take_fd(&image);
}

/* A disk that dies with its guest needs no journal, and no spare superblocks to fill the file. */
int disk_make_scratch(uint64_t size)
{
    char cache[PATH_MAX], complaint[200];
    int error = path_of_cache(cache);
    if (error)
        return error;
    SCOPED int disk = file_nameless(cache);
    if (disk < 0)
        return disk;
    if (ftruncate(disk, (off_t)size) < 0)
        return fail_errno("cannot make a scratch disk in %s", cache);

    const char *argv[] = {"/sbin/mke2fs",
                          "-qF",
                          "-text4",
                          "-Tdefault",
                          "-m0",
                          "-O^has_journal,^resize_inode,sparse_super2",
                          "-Elazy_itable_init,nodiscard,num_backup_sb=0",
                          "/proc/self/fd/3",
                          NULL};
    if ((error = spawn_and_wait(argv, disk, FORMAT_TIMEOUT_MS, complaint, sizeof(complaint))))
        return error;
    uint16_t magic = 0;
    if (pread(disk, &magic, sizeof(magic), EXT4_MAGIC_OFFSET) < 0 || le16toh(magic) != EXT4_MAGIC)
        return fail(EIO, "cannot format a scratch disk in %s: %s", cache, complaint);
    return take_fd(&disk);
}
