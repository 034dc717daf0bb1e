/*
 * Merges layers into one root file system, in memory.
 *
 * Nothing is ever taken out of the tree. An entry is hidden when its layer is below its floor, and
 * floors are handed down to children on the way from the root. So a whiteout costs the same however
 * much it hides, and spares its own layer's files in whichever order the archive lists them.
 */
#include "tree.h"

#include <fcntl.h>
#include <limits.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "report.h"
#include "util.h"

#define LINK_LIMIT 40       /* symbolic links in one lookup, as in Linux */
#define HIDDEN     UINT_MAX /* a floor above every layer */

struct tree {
    struct dentry *root, *last;
    void *index; /* a search tree of the entries, by parent and name */
    int spool;
    unsigned layer;
    unsigned entry_count, member_count;
    uint64_t content_bytes;
};

/* An entry as it is allocated. A hard link leaves its own inode unused. */
struct record {
    struct dentry entry;
    struct inode inode;
    char text[]; /* the name, then any link target */
};

/* Where a path leads: a name in a directory, and the entry there if there is one. */
struct place {
    struct dentry *directory;
    char name[TREE_NAME_LIMIT + 1];
    struct dentry *entry;
};

enum {
    FOLLOW_LAST = 1,
    MAKE_PARENTS = 2
};

static const struct attributes plain_directory = {.mode = S_IFDIR | 0755};

static bool is_directory(const struct dentry *entry)
{
    return S_ISDIR(entry->inode->attributes.mode);
}

static int compare_entries(const void *left, const void *right)
{
    const struct dentry *a = left, *b = right;
    if (a->parent != b->parent)
        return (uintptr_t)a->parent < (uintptr_t)b->parent ? -1 : 1;
    return strcmp(a->name, b->name);
}

/* The parent's floor must be up to date, as it is for anyone who came from the root. */
static bool is_visible(struct dentry *entry)
{
    if (entry->parent && entry->floor < entry->parent->floor)
        entry->floor = entry->parent->floor;
    return entry->layer >= entry->floor;
}

static struct dentry *find_child(struct tree *tree, struct dentry *directory, const char *name)
{
    struct dentry key = {.parent = directory, .name = name};
    struct dentry **found = tfind(&key, &tree->index, compare_entries);
    return found && is_visible(*found) ? *found : NULL;
}

static void claim_for_layer(struct tree *tree, struct dentry *entry)
{
    for (; entry; entry = entry->parent)
        entry->layer = tree->layer;
}

static struct dentry *append(struct tree *tree, const char *name, const char *link_target)
{
    size_t name_size = strlen(name) + 1, target_size = link_target ? strlen(link_target) + 1 : 0;
    struct record *record = calloc(1, sizeof(*record) + name_size + target_size);
    if (!record)
        return NULL;
    record->entry.name = memcpy(record->text, name, name_size);
    record->entry.inode = &record->inode;
    if (link_target)
        record->inode.link_target = memcpy(record->text + name_size, link_target, target_size);
    snprintf(record->inode.spool_name, sizeof(record->inode.spool_name), "%u", tree->entry_count++);

    *(tree->last ? &tree->last->next : &tree->root) = &record->entry;
    return tree->last = &record->entry;
}

static int fail_too_many(void)
{
    return fail(E2BIG, "the image is over the limit of %d files", TREE_ENTRY_LIMIT);
}

/* Puts a new entry in the place, instead of whatever was there. */
static int occupy(struct tree *tree, struct place *place, const struct attributes *attributes,
                  const char *link_target)
{
    struct dentry *parent = place->directory;
    if (!parent)
        return fail(EISDIR, "it would replace the root directory");
    size_t path_length = parent->path_length + 1 + strlen(place->name);
    if (parent->depth >= TREE_DEPTH_LIMIT)
        return fail(ENAMETOOLONG, "it is over the limit of %d levels", TREE_DEPTH_LIMIT);
    if (path_length > TREE_PATH_LIMIT)
        return fail(ENAMETOOLONG, "its path is over the limit of %d bytes", TREE_PATH_LIMIT);
    if (tree->entry_count > TREE_ENTRY_LIMIT)
        return fail_too_many();

    struct dentry *entry = append(tree, place->name, link_target);
    if (!entry)
        return fail_memory();
    entry->parent = parent;
    entry->depth = parent->depth + 1;
    entry->path_length = path_length;
    entry->inode->attributes = *attributes;
    claim_for_layer(tree, entry);

    struct dentry **slot = tsearch(entry, &tree->index, compare_entries);
    if (!slot)
        return fail_memory();
    if (*slot != entry)
        tree_hide(*slot);
    *slot = place->entry = entry;
    return 0;
}

static void stand_at(struct place *place, struct dentry *entry)
{
    place->directory = entry->parent;
    place->entry = entry;
    snprintf(place->name, sizeof(place->name), "%s", entry->name);
}

/* Moves from the place, which has to be a directory, to one name in it. */
static int step(struct tree *tree, struct place *place, const char *name, size_t length, int flags)
{
    if (!place->entry && !(flags & MAKE_PARENTS))
        return fail(ENOENT, "there is no directory \"%s\"", place->name);
    int error = place->entry ? 0 : occupy(tree, place, &plain_directory, NULL);
    if (error)
        return error;
    struct dentry *directory = place->entry;
    if (!is_directory(directory))
        return fail(ENOTDIR, "\"%s\" is not a directory", place->name);
    if (length > TREE_NAME_LIMIT)
        return fail(ENAMETOOLONG, "a name in it is over the limit of %d bytes", TREE_NAME_LIMIT);

    memcpy(place->name, name, length);
    place->name[length] = '\0';
    if (strcmp(place->name, "..") == 0 && directory->parent) {
        stand_at(place, directory->parent);
    } else if (strcmp(place->name, "..") == 0 || strcmp(place->name, ".") == 0) {
        stand_at(place, directory);
    } else {
        place->directory = directory;
        place->entry = find_child(tree, directory, place->name);
    }
    return 0;
}

/* Resolves a path as the guest would: both "/" and the parent of "/" are the tree's root. */
static int locate(struct tree *tree, const char *path, int flags, struct place *place)
{
    /* What is left to walk: of the path, and on top of it, of each link that is being followed. */
    const char *pending[LINK_LIMIT + 1] = {path + strspn(path, "/")};
    int top = 0, links = 0;

    stand_at(place, tree->root);
    for (;;) {
        while (top >= 0 && !*pending[top])
            top--;
        const char *target = place->entry ? place->entry->inode->link_target : NULL;
        if (target && (top >= 0 || (flags & FOLLOW_LAST))) {
            if (++links > LINK_LIMIT)
                return fail(ELOOP, "it leads through too many symbolic links");
            stand_at(place, target[0] == '/' ? tree->root : place->directory);
            pending[++top] = target + strspn(target, "/");
            continue;
        }
        if (top < 0)
            return 0;

        const char *name = pending[top];
        size_t length = strcspn(name, "/");
        pending[top] = name + length + strspn(name + length, "/");
        int error = step(tree, place, name, length, flags);
        if (error)
            return error;
    }
}

int tree_create(int directory, const char *spool_name, struct tree **result)
{
    struct tree *tree = *result = calloc(1, sizeof(*tree));
    if (!tree)
        return fail_memory();
    tree->spool = -1;
    if (!append(tree, "", NULL))
        return fail_memory();
    tree->root->inode->attributes = plain_directory;

    if (mkdirat(directory, spool_name, 0700) == 0)
        tree->spool = openat(directory, spool_name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return tree->spool < 0 ? fail_errno("cannot write to the image store") : 0;
}

static void keep(void *entry)
{
    (void)entry;
}

void tree_free(struct tree **tree)
{
    if (!*tree)
        return;
    tdestroy((*tree)->index, keep);
    for (struct dentry *entry = (*tree)->root, *next; entry; entry = next) {
        next = entry->next;
        free(entry);
    }
    close_fd(&(*tree)->spool);
    free(*tree);
    *tree = NULL;
}

int tree_spool(const struct tree *tree)
{
    return tree->spool;
}

void tree_begin_layer(struct tree *tree)
{
    tree->root->layer = ++tree->layer;
}

int tree_count_member(struct tree *tree)
{
    return ++tree->member_count > TREE_ENTRY_LIMIT ? fail_too_many() : 0;
}

int tree_add(struct tree *tree, const char *path, const struct attributes *attributes,
             const char *link_target)
{
    struct place place;
    int error = locate(tree, path, MAKE_PARENTS, &place);
    if (error)
        return error;
    if (!place.entry || !is_directory(place.entry) || !S_ISDIR(attributes->mode))
        return occupy(tree, &place, attributes, link_target);

    /* Archives of a private directory are common, and such a root would shut out every user. */
    if (place.entry != tree->root)
        place.entry->inode->attributes = *attributes;
    claim_for_layer(tree, place.entry);
    return 0;
}

int tree_add_file(struct tree *tree, const char *path, const struct attributes *attributes,
                  uint64_t size)
{
    if (size > TREE_CONTENT_LIMIT - tree->content_bytes)
        return fail(EFBIG, "the image is over the limit of %d GiB",
                    (int)(TREE_CONTENT_LIMIT >> 30));
    tree->content_bytes += size;
    int error = tree_add(tree, path, attributes, NULL);
    if (error)
        return error;
    int fd = openat(tree->spool, tree->last->inode->spool_name,
                    O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return fd < 0 ? fail_errno("cannot write to the image store") : fd;
}

int tree_add_hard_link(struct tree *tree, const char *path, const char *existing)
{
    struct place place;
    if (locate(tree, existing, 0, &place) < 0 || !place.entry || is_directory(place.entry))
        return fail(ENOENT, "it is a hard link to \"%.200s\", which is not a file in the image",
                    existing);
    struct inode *inode = place.entry->inode;
    int error = tree_add(tree, path, &inode->attributes, NULL);
    if (!error)
        tree->last->inode = inode;
    return error;
}

static int locate_directory(struct tree *tree, const char *path, struct place *place)
{
    int error = locate(tree, path, FOLLOW_LAST | MAKE_PARENTS, place);
    return error ? error : step(tree, place, ".", 1, MAKE_PARENTS);
}

int tree_make_directories(struct tree *tree, const char *path)
{
    struct place place;
    return locate_directory(tree, path, &place);
}

int tree_whiteout(struct tree *tree, const char *path)
{
    struct place place;
    int error = locate(tree, path, 0, &place);
    if (!error && place.entry)
        place.entry->floor = tree->layer;
    return error == -ENOENT || error == -ENOTDIR ? 0 : error;
}

int tree_make_opaque(struct tree *tree, const char *directory)
{
    struct place place;
    int error = locate_directory(tree, directory, &place);
    if (error)
        return error;
    claim_for_layer(tree, place.entry);
    place.entry->floor = tree->layer;
    return 0;
}

void tree_hide(struct dentry *entry)
{
    entry->floor = HIDDEN;
}

int tree_open(struct tree *tree, const char *path)
{
    struct place place;
    if (locate(tree, path, FOLLOW_LAST, &place) < 0 || !place.entry ||
        !S_ISREG(place.entry->inode->attributes.mode))
        return fail(ENOENT, "the file \"%.200s\" is missing", path);
    int fd = openat(tree->spool, place.entry->inode->spool_name, O_RDONLY | O_CLOEXEC);
    return fd < 0 ? fail_errno("cannot read from the image store") : fd;
}

struct dentry *tree_next(struct tree *tree, struct dentry *entry)
{
    entry = entry ? entry->next : tree->root;
    while (entry && !is_visible(entry))
        entry = entry->next;
    return entry;
}

void tree_path(const struct dentry *entry, char *path)
{
    path[entry->path_length] = '\0';
    for (; entry->parent; entry = entry->parent) {
        char *start = path + entry->parent->path_length;
        *start = '/';
        memcpy(start + 1, entry->name, entry->path_length - entry->parent->path_length - 1);
    }
}
