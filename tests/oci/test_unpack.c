/* An image cannot make the host spend much more on unpacking it than its size suggests. */
#include <limits.h>
#include <sys/stat.h>

#include "little_endian.h"
#include "mayfly.h"
#include "tools/oci/unpack.h"
#include "unit.h"

#define BLOCK       ((size_t)4096)
#define INODE_SIZE  ((size_t)32)
#define DIRENT_SIZE ((size_t)12)
#define PER_BLOCK   300 /* entries with names of one letter */
#define FIRST_DATA  4   /* after the superblock, and the inodes with room for attributes */

static uint8_t image[48 << 20];
static size_t blocks;

/* Only root could give the files away. */
int __wrap_lchown(const char *path, uid_t user, gid_t group);
int __wrap_lchown(const char *path, uid_t user, gid_t group)
{
    (void)path, (void)user, (void)group;
    return 0;
}

/* Its root is inode 0. */
static void new_image(void)
{
    memset(image, 0, blocks * BLOCK);
    put(image + 1024, 0xe0f5e1e2, 4);
    put(image + 1024 + 12, 12, 1);
    put(image + 1024 + 40, 1, 4);
    blocks = FIRST_DATA;
}

static uint8_t *put_inode(unsigned number, mode_t type, size_t first_block, size_t count)
{
    uint8_t *inode = image + BLOCK + number * INODE_SIZE;
    put(inode + 4, type | 0700, 2);
    put(inode + 8, count * BLOCK, 4);
    put(inode + 16, first_block, 4);
    return inode;
}

/* Its one entry is the next inode. */
static void put_parent(unsigned number, size_t name_length)
{
    uint8_t *block = image + blocks * BLOCK;
    put(block, number + 1, 8);
    put(block + 8, DIRENT_SIZE, 2);
    memset(block + DIRENT_SIZE, 'd', name_length);
    put_inode(number, S_IFDIR, blocks++, 1);
}

/* Every entry is the same device. That is left out, so the test need not wait for real files. */
static void put_crowd(unsigned number, size_t entries)
{
    uint8_t block[BLOCK] = {0};
    for (size_t i = 0; i < PER_BLOCK; i++) {
        put(block + i * DIRENT_SIZE, number + 1, 8);
        put(block + i * DIRENT_SIZE + 8, PER_BLOCK * DIRENT_SIZE + i, 2);
        block[PER_BLOCK * DIRENT_SIZE + i] = 'x';
    }
    put_inode(number, S_IFDIR, blocks, entries / PER_BLOCK);
    put_inode(number + 1, S_IFCHR, 0, 0);
    for (size_t i = 0; i < entries / PER_BLOCK; i++)
        memcpy(image + blocks++ * BLOCK, block, BLOCK);
}

static int try_unpacking(void)
{
    int file = file_holding(image, blocks * BLOCK);
    scratch_enter();
    int error = unpack(file, "root");
    scratch_leave();
    close(file);
    return error;
}

static int unpack_crowd(unsigned depth, size_t entries)
{
    new_image();
    for (unsigned i = 0; i < depth; i++)
        put_parent(i, 250);
    put_crowd(depth, entries);
    return try_unpacking();
}

TEST(two_million_files_are_unpacked_and_three_million_are_refused)
{
    assert_int_equal(unpack_crowd(0, 2000000), 0);
    assert_int_equal(unpack_crowd(0, 3000000), -E2BIG);
    assert_says(mayfly_error(), "too many files");
}

/* The heap holds the path of each. */
TEST(long_paths_leave_room_for_fewer_files)
{
    assert_int_equal(unpack_crowd(15, 3000), 0);
    assert_int_equal(unpack_crowd(15, 150000), -E2BIG);
}

/* They are read again for each name that the inode has. */
TEST(an_inode_may_have_4096_bytes_of_attributes)
{
    const unsigned most_words = (4096 - 12) / 4 + 1;
    new_image();
    put_parent(0, 1);
    uint8_t *file = put_inode(1, S_IFREG, 0, 0);
    put(file + 2, most_words, 2);
    assert_int_equal(try_unpacking(), 0);
    put(file + 2, most_words + 1, 2);
    assert_int_equal(try_unpacking(), -EBADMSG);
}

TEST(files_that_share_blocks_cannot_outgrow_the_image)
{
    new_image();
    put_parent(0, 1);
    put_inode(1, S_IFREG, 0, blocks - 1);
    assert_int_equal(try_unpacking(), 0);
    put_inode(1, S_IFREG, 0, blocks);
    assert_int_equal(try_unpacking(), -EBADMSG);
}
