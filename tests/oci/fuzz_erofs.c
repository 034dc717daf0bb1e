/* A small sound image, damaged. What the reader gives must lie in it, and a name must be one. */
#include <sys/stat.h>

#include "input.h"
#include "little_endian.h"
#include "tools/oci/erofs.h"

#define BLOCK   512
#define BLOCKS  6
#define INODES  (3 * BLOCK)
#define SHARED  (4 * BLOCK)
#define VISITS  64
#define GRANTED "capabilityGRANTS"

struct walk {
    struct erofs image;
    unsigned visits, with_capabilities;
};

static void put_attribute(uint8_t *at)
{
    memcpy(at, (uint8_t[]){strlen("capability"), 6, strlen("GRANTS"), 0}, 4);
    memcpy(at + 4, GRANTED, sizeof(GRANTED) - 1);
}

/* A directory of two files: one extended, with a tail and its own attribute, and one that is not.
 */
static void build(uint8_t *image)
{
    uint8_t *super = image + 1024, *root = image + INODES, *first = root + 64, *second = root + 192;
    put(super, 0xe0f5e1e2, 4);
    put(super + 12, 9, 1);
    put(super + 40, INODES / BLOCK, 4);
    put(super + 44, SHARED / BLOCK, 4);

    put(root, 2 << 1, 2);
    put(root + 4, S_IFDIR, 2);
    put(root + 8, 26, 4);
    put(root + 32, 2, 8);
    put(root + 40, 24, 2);
    put(root + 44, 6, 8);
    put(root + 52, 25, 2);
    put(root + 56, 'a' | 'b' << 8, 2);

    put(first, 2 << 1 | 1, 2);
    put(first + 2, 6, 2);
    put(first + 4, S_IFREG, 2);
    put(first + 8, BLOCK + 9, 8);
    put(first + 16, 5, 4);
    put_attribute(first + 64 + 12);

    put(second + 2, 2, 2);
    put(second + 4, S_IFREG, 2);
    put(second + 32 + 4, 1, 1);
    put_attribute(image + SHARED);
}

static int visit(void *context, const char *name, uint64_t number)
{
    struct walk *walk = context;
    assert(*name && !strchr(name, '/') && strcmp(name, ".") != 0 && strcmp(name, "..") != 0);
    struct erofs_inode inode;
    if (++walk->visits > VISITS || erofs_read_inode(&walk->image, number, &inode))
        return 1;
    const struct erofs_bytes all = walk->image.all,
                             given[] = {inode.contents[0], inode.contents[1], inode.capabilities};
    for (size_t i = 0; i < COUNT(given); i++)
        assert(!given[i].size || (given[i].data >= all.data && given[i].size <= all.size &&
                                  (size_t)(given[i].data - all.data) <= all.size - given[i].size));
    walk->with_capabilities += inode.capabilities.size == strlen("GRANTS");
    return S_ISDIR(inode.mode) ? erofs_list(&walk->image, &inode, visit, walk) : 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint8_t whole[BLOCKS * BLOCK] = {0};
    build(whole);
    input_begin(data, size);
    while (input_left())
        whole[take_rarely() ? 1024 + take_below(48) : INODES + take_below(BLOCK + 32)] =
            take_byte();
    size_t length = size % 8 == 7 ? size * 61 % sizeof(whole) : sizeof(whole);
    uint8_t *image = memcpy(malloc(length + !length), whole, length);

    struct walk walk = {0};
    if (erofs_open(&walk.image, image, length) == 0)
        visit(&walk, "root", walk.image.root);
    assert(size > 0 || (walk.visits == 3 && walk.with_capabilities == 2));
    free(image);
    return 0;
}
