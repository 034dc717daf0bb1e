/* A tree gets its name only once it is whole, and whoever uses it holds a shared lock on it. */
#include "trees.h"

#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "descriptors.h"
#include "error.h"
#include "mayfly.h"
#include "unpack.h"

#define TREES      ".trees"
#define UNFINISHED ".unfinished"
#define TREES_KEPT 8

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

static void remove_unfinished(void)
{
    nftw(UNFINISHED, remove_one, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

static int is_tree(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

static int latest_first(const struct dirent **a, const struct dirent **b)
{
    struct stat first = {0}, second = {0};
    stat((*a)->d_name, &first);
    stat((*b)->d_name, &second);
    return (first.st_mtime < second.st_mtime) - (first.st_mtime > second.st_mtime);
}

static void make_room(void)
{
    struct dirent **trees = NULL;
    int count = scandir(".", &trees, is_tree, latest_first);
    for (int i = 0; i < count; i++) {
        SCOPED int tree =
            i + 1 < TREES_KEPT
                ? -1
                : open(trees[i]->d_name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        if (tree >= 0 && flock(tree, LOCK_EX | LOCK_NB) == 0 &&
            rename(trees[i]->d_name, UNFINISHED) == 0)
            remove_unfinished();
        free(trees[i]);
    }
    free(trees);
}

static bool has(int tree, const char *name, mode_t type)
{
    struct stat status;
    return fstatat(tree, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           (status.st_mode & S_IFMT) == type;
}

/* A tree may be removed while we wait for its lock. Its time is that of its latest use. */
static int hold(const char *name)
{
    SCOPED int tree = open(name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (tree < 0 || flock(tree, LOCK_SH) < 0 || !has(tree, "config", S_IFREG) ||
        !has(tree, "root", S_IFDIR))
        return -1;
    futimens(tree, NULL);
    return take_fd(&tree);
}

static int build_and_hold(const char *name, int image)
{
    SCOPED int trees = open(".", O_RDONLY | O_CLOEXEC);
    if (trees < 0 || flock(trees, LOCK_EX) < 0)
        return fail_errno("cannot lock the cache");
    int tree = hold(name);
    if (tree >= 0)
        return tree;
    remove_unfinished();
    if (rename(name, UNFINISHED) == 0)
        remove_unfinished();
    make_room();
    int error = unpack(image, UNFINISHED);
    if (!error && (syncfs(trees) < 0 || rename(UNFINISHED, name) < 0))
        error = fail_errno("cannot unpack the image");
    remove_unfinished();
    tree = error ? error : hold(name);
    return error || tree >= 0 ? tree : fail(EBADMSG, "the image was not made by mayfly");
}

int trees_enter(const char *cache, int image)
{
    struct stat status;
    if (fstat(image, &status) < 0 || chdir(cache) < 0 ||
        (mkdir(TREES, 0700) < 0 && errno != EEXIST) || chdir(TREES) < 0)
        return fail_errno("%s", cache);
    char name[96];
    snprintf(name, sizeof(name), "%jx-%jx-%jx-%jx.%lx", (uintmax_t)status.st_dev,
             (uintmax_t)status.st_ino, (uintmax_t)status.st_size, (uintmax_t)status.st_mtim.tv_sec,
             status.st_mtim.tv_nsec);
    int tree = hold(name);
    if (tree < 0 && (tree = build_and_hold(name, image)) < 0)
        return fail(-tree, "%s, in %s", mayfly_error(), cache);
    return fchdir(tree) < 0 ? fail_errno("%s", cache) : 0;
}
