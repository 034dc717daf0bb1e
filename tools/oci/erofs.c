/* The offsets here are those of Linux's fs/erofs/erofs_fs.h. The host's kernel never sees an image.
 */
#include "erofs.h"

#include <errno.h>
#include <limits.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>

#define MAGIC 0xe0f5e1e2

#define SUPERBLOCK_AT   1024
#define SUPERBLOCK_SIZE 128
#define INODE_SLOT      32 /* an extended inode takes two */
#define ATTRIBUTES_HEAD 12
#define DIRENT_SIZE     12

#define MOST_ATTRIBUTES 4096 /* bytes; our images have capabilities alone */
#define SECURITY_PREFIX 6
#define CAPABILITY      "capability"

enum layout {
    FLAT = 0,
    FLAT_WITH_TAIL = 2, /* the last block's worth follows the inode */
};

/* Every read goes through these two. A slice that does not fit has no data. */
static struct erofs_bytes slice(struct erofs_bytes whole, uint64_t at, uint64_t size)
{
    if (!whole.data || at > whole.size || size > whole.size - at)
        return (struct erofs_bytes){0};
    return (struct erofs_bytes){whole.data + at, size};
}

static uint64_t number_at(struct erofs_bytes whole, uint64_t at, size_t size)
{
    struct erofs_bytes bytes = slice(whole, at, size);
    uint64_t number = 0;
    while (bytes.size > 0)
        number = number << 8 | bytes.data[--bytes.size];
    return number;
}

int erofs_open(struct erofs *image, const void *data, size_t size)
{
    image->all = (struct erofs_bytes){data, size};
    struct erofs_bytes super = slice(image->all, SUPERBLOCK_AT, SUPERBLOCK_SIZE);
    uint64_t block_bits = number_at(super, 12, 1);
    if (number_at(super, 0, 4) != MAGIC || block_bits < 9 || block_bits > 16)
        return -EBADMSG;
    image->block_size = UINT64_C(1) << block_bits;
    image->root = number_at(super, 14, 2);
    image->built =
        (struct timespec){(time_t)number_at(super, 24, 8), (long)number_at(super, 32, 4)};
    image->inodes_at = number_at(super, 40, 4) << block_bits;
    image->attributes_at = number_at(super, 44, 4) << block_bits;
    return 0;
}

/* Returns the size of the attribute that starts at `at`. */
static uint64_t read_attribute(struct erofs_bytes whole, uint64_t at, struct erofs_inode *inode)
{
    struct erofs_bytes name = slice(whole, at + 4, number_at(whole, at, 1));
    uint64_t value_size = number_at(whole, at + 2, 2);
    if (number_at(whole, at + 1, 1) == SECURITY_PREFIX && name.size == strlen(CAPABILITY) &&
        memcmp(name.data, CAPABILITY, name.size) == 0)
        inode->capabilities = slice(whole, at + 4 + name.size, value_size);
    return (4 + name.size + value_size + 3) / 4 * 4;
}

/* References to those that inodes share come first, and then the inode's own. */
static void read_attributes(const struct erofs *image, struct erofs_bytes attributes,
                            struct erofs_inode *inode)
{
    uint64_t at = ATTRIBUTES_HEAD;
    for (uint64_t shared = number_at(attributes, 4, 1); shared > 0; shared--, at += 4)
        read_attribute(image->all, image->attributes_at + 4 * number_at(attributes, at, 4), inode);
    while (at < attributes.size)
        at += read_attribute(attributes, at, inode);
}

static int find_contents(const struct erofs *image, struct erofs_bytes record, uint64_t size,
                         uint64_t tail_at, struct erofs_inode *inode)
{
    enum layout layout = number_at(record, 0, 2) >> 1 & 7;
    if (size == 0 || !(S_ISREG(inode->mode) || S_ISDIR(inode->mode) || S_ISLNK(inode->mode)))
        return 0;
    if (layout != FLAT && layout != FLAT_WITH_TAIL)
        return -EBADMSG;
    uint64_t tail_size = layout == FLAT ? 0 : (size - 1) % image->block_size + 1;
    inode->contents[0] =
        slice(image->all, number_at(record, 16, 4) * image->block_size, size - tail_size);
    inode->contents[1] = slice(image->all, tail_at, tail_size);
    return inode->contents[0].size + inode->contents[1].size == size ? 0 : -EBADMSG;
}

int erofs_read_inode(const struct erofs *image, uint64_t number, struct erofs_inode *inode)
{
    if (number > image->all.size / INODE_SLOT)
        return -EBADMSG;
    uint64_t at = image->inodes_at + number * INODE_SLOT;
    bool extended = number_at(image->all, at, 2) & 1;
    struct erofs_bytes record = slice(image->all, at, extended ? 2 * INODE_SLOT : INODE_SLOT);
    uint64_t words = number_at(record, 2, 2);
    struct erofs_bytes attributes =
        slice(image->all, at + record.size, words ? ATTRIBUTES_HEAD + 4 * (words - 1) : 0);
    if (!record.data || !attributes.data || attributes.size > MOST_ATTRIBUTES)
        return -EBADMSG;

    *inode = (struct erofs_inode){
        .number = number,
        .mode = number_at(record, 4, 2),
        .uid = extended ? number_at(record, 24, 4) : number_at(record, 24, 2),
        .gid = extended ? number_at(record, 28, 4) : number_at(record, 26, 2),
        .links = extended ? number_at(record, 44, 4) : number_at(record, 6, 2),
        .modified = image->built,
    };
    if (extended)
        inode->modified =
            (struct timespec){(time_t)number_at(record, 32, 8), (long)number_at(record, 40, 4)};
    read_attributes(image, attributes, inode);
    return find_contents(image, record, number_at(record, 8, extended ? 8 : 4),
                         at + record.size + attributes.size, inode);
}

/* A block has its entries and then their names, each of which ends where the next begins. */
static int list_block(struct erofs_bytes block, erofs_child_fn *found, void *context)
{
    uint64_t count = number_at(block, 8, 2) / DIRENT_SIZE;
    int error = count ? 0 : -EBADMSG;
    for (uint64_t i = 0; i < count && !error; i++) {
        uint64_t start = number_at(block, i * DIRENT_SIZE + 8, 2);
        uint64_t end = i + 1 < count ? number_at(block, (i + 1) * DIRENT_SIZE + 8, 2) : block.size;
        struct erofs_bytes text = slice(block, start, end - start);
        size_t length = text.data ? strnlen((const char *)text.data, text.size) : 0;
        if (length == 0 || length > NAME_MAX || memchr(text.data, '/', length))
            return -EBADMSG;
        char name[NAME_MAX + 1] = "";
        memcpy(name, text.data, length);
        if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0)
            error = found(context, name, number_at(block, i * DIRENT_SIZE, 8));
    }
    return error;
}

int erofs_list(const struct erofs *image, const struct erofs_inode *directory,
               erofs_child_fn *found, void *context)
{
    int error = 0;
    for (int part = 0; part < 2; part++) {
        struct erofs_bytes blocks = directory->contents[part];
        for (uint64_t at = 0; at < blocks.size && !error; at += image->block_size) {
            uint64_t left = blocks.size - at;
            error =
                list_block(slice(blocks, at, left < image->block_size ? left : image->block_size),
                           found, context);
        }
    }
    return error;
}
