/*
 * A root file system held in memory, on which layers are stacked.
 *
 * Every name that an archive supplies is resolved here and never by the host, so no symbolic link,
 * hard link or ".." can lead outside. Contents lie in a spool directory, under numbers.
 */
#ifndef MAYFLY_IMAGE_TREE_H
#define MAYFLY_IMAGE_TREE_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <time.h>

#define TREE_ENTRY_LIMIT   1000000 /* in all layers together */
#define TREE_CONTENT_LIMIT (UINT64_C(64) << 30)
#define TREE_DEPTH_LIMIT   256
#define TREE_NAME_LIMIT    254  /* mkfs.erofs 1.5 cuts the last byte off a name of 255 */
#define TREE_PATH_LIMIT    3072 /* leaves room in PATH_MAX for the path of the store */

#define CAPABILITY_XATTR "security.capability"
#define CAPABILITY_LIMIT 24

struct attributes {
    mode_t mode; /* with the type */
    uid_t uid;
    gid_t gid;
    dev_t device;
    struct timespec mtime;
    uint8_t capability[CAPABILITY_LIMIT];
    size_t capability_size;
};

/* What the names of a hard-linked file share. */
struct inode {
    struct attributes attributes;
    char spool_name[12];
    char *link_target;
};

struct dentry {
    struct dentry *parent; /* NULL for the root */
    const char *name;
    struct inode *inode;
    struct dentry *next; /* in order of creation, so a directory comes before what it holds */

    unsigned depth;
    size_t path_length;
    unsigned layer; /* the latest that wrote this entry, or something below it */
    unsigned floor; /* whatever earlier layers wrote, here and below, is hidden */
};

struct tree;

/* Makes an empty tree, whose spool is the new directory `spool_name`. Free it even on failure. */
int tree_create(int directory, const char *spool_name, struct tree **result);
void tree_free(struct tree **tree);
int tree_spool(const struct tree *tree);

/* What is added from now on belongs to a new layer, and outlives that layer's whiteouts. */
void tree_begin_layer(struct tree *tree);

/* Counts a member of a layer towards the limit, which one that adds no entry would escape. */
int tree_count_member(struct tree *tree);

/*
 * These put something at `path`, and make the directories that lead to it. Whatever was there is
 * replaced, except that a directory keeps its contents when it is added again.
 *
 * tree_add_file() returns a descriptor, to which the caller writes `size` bytes.
 */
int tree_add(struct tree *tree, const char *path, const struct attributes *attributes,
             const char *link_target);
int tree_add_file(struct tree *tree, const char *path, const struct attributes *attributes,
                  uint64_t size);
int tree_add_hard_link(struct tree *tree, const char *path, const char *existing);

/* Like mkdir -p. */
int tree_make_directories(struct tree *tree, const char *path);

/* Hide what earlier layers put at or below `path`. The second leaves the directory itself. */
int tree_whiteout(struct tree *tree, const char *path);
int tree_make_opaque(struct tree *tree, const char *directory);

/* Hides an entry and all below it, whichever layer wrote them. */
void tree_hide(struct dentry *entry);

/* Returns a descriptor of a regular file's contents, or -ENOENT. Follows symbolic links. */
int tree_open(struct tree *tree, const char *path);

/* The entry after `entry` that is not hidden, or NULL. Start from NULL, which gives the root. */
struct dentry *tree_next(struct tree *tree, struct dentry *entry);

/* Writes "/a/b", or "" for the root. `path` has room for TREE_PATH_LIMIT + 1 bytes. */
void tree_path(const struct dentry *entry, char *path);

#endif
