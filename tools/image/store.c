/*
 * Keeps the directory of images: publishes, lists and removes them.
 *
 * NAME.img is made in the directory .NAME.work, which is also its lock. A workspace that nobody
 * has locked was left by a process that was killed, and whoever comes next removes it.
 */
#include "store.h"

#include <dirent.h>
#include <fcntl.h>
#include <jansson.h>
#include <mayfly.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>

#include "report.h"
#include "util.h"

#define IMAGE_SUFFIX     ".img"
#define WORKSPACE_SUFFIX ".work"
#define MEBIBYTE         (1024.0 * 1024.0)

static int find_path(const char *name, char **path)
{
    int error = mayfly_path(MAYFLY_IMAGES, name, path);
    return error ? fail(-error, "%s", mayfly_error()) : 0;
}

static int open_directory(int parent, const char *name)
{
    return openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

/* A workspace holds an image's symbolic links, so nothing here follows one. */
static void remove_contents(int parent, const char *name)
{
    int fd = open_directory(parent, name);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (!listing) {
        close_fd(&fd);
        return;
    }
    for (struct dirent *item; (item = readdir(listing));) {
        if (strcmp(item->d_name, ".") == 0 || strcmp(item->d_name, "..") == 0 ||
            unlinkat(fd, item->d_name, 0) == 0)
            continue;
        remove_contents(fd, item->d_name);
        unlinkat(fd, item->d_name, AT_REMOVEDIR);
    }
    closedir(listing);
}

/* The caller holds the lock. */
static void remove_workspace(int store, const char *name)
{
    remove_contents(store, name);
    unlinkat(store, name, AT_REMOVEDIR);
}

/* A lock counts only if its directory was not removed by the previous holder. */
static bool is_current(int store, const char *name, int workspace)
{
    struct stat named, locked;
    return fstatat(store, name, &named, AT_SYMLINK_NOFOLLOW) == 0 &&
           fstat(workspace, &locked) == 0 && named.st_ino == locked.st_ino;
}

static int is_workspace(const struct dirent *item)
{
    return item->d_name[0] == '.' && has_suffix(item->d_name, WORKSPACE_SUFFIX);
}

static void sweep(int store)
{
    struct dirent **items = NULL;
    int count = scandirat(store, ".", &items, is_workspace, NULL);
    for (int i = 0; i < count; i++) {
        const char *name = items[i]->d_name;
        CLEANUP(close_fd) int workspace = open_directory(store, name);
        if (workspace >= 0 && flock(workspace, LOCK_EX | LOCK_NB) == 0 &&
            is_current(store, name, workspace))
            remove_workspace(store, name);
        free(items[i]);
    }
    free(items);
}

static int open_store(void)
{
    CLEANUP(free_text) char *path = NULL;
    int error = find_path(NULL, &path);
    if (error)
        return error;
    int store = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (store < 0)
        return fail_errno("cannot open %s", path);
    sweep(store);
    return store;
}

static int lock_workspace(const struct draft *draft)
{
    const char *name = draft->workspace_name;
    for (;;) {
        if (mkdirat(draft->store, name, 0700) < 0 && errno != EEXIST)
            return fail_errno("cannot write to the image store");
        int workspace = open_directory(draft->store, name);
        if (workspace < 0 && errno == ENOENT)
            continue;
        if (workspace < 0)
            return fail_errno("cannot open %s in the image store", name);

        int locked = flock(workspace, LOCK_EX | LOCK_NB);
        if (locked < 0 && errno == EWOULDBLOCK) {
            progress("waiting for another process that is making the image %s", draft->name);
            locked = flock(workspace, LOCK_EX);
        }
        int error = locked < 0 ? fail_errno("cannot lock %s in the image store", name) : 0;
        if (!error && is_current(draft->store, name, workspace))
            return workspace;
        close(workspace);
        if (error)
            return error;
    }
}

int draft_open(struct draft *draft, const char *name)
{
    *draft = (struct draft){.store = -1, .workspace = -1};
    CLEANUP(free_text) char *path = NULL;
    int error = find_path(name, &path);
    if (error)
        return error;
    const char *file = last_part(path);
    int length = strlen(file) - strlen(IMAGE_SUFFIX);
    snprintf(draft->file, sizeof(draft->file), "%s", file);
    snprintf(draft->name, sizeof(draft->name), "%.*s", length, file);
    snprintf(draft->workspace_name, sizeof(draft->workspace_name), ".%.*s" WORKSPACE_SUFFIX, length,
             file);

    if ((draft->store = open_store()) < 0)
        return draft->store;
    if ((draft->workspace = lock_workspace(draft)) < 0)
        return draft->workspace;
    /* The process that was waited for may have been killed. */
    remove_contents(draft->workspace, ".");
    return 0;
}

int draft_publish(struct draft *draft)
{
    CLEANUP(close_fd) int fd = openat(draft->workspace, DRAFT_FILE, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fchmod(fd, 0444) < 0 || fsync(fd) < 0 || fstat(fd, &status) < 0 ||
        renameat(draft->workspace, DRAFT_FILE, draft->store, draft->file) < 0 ||
        fsync(draft->store) < 0)
        return fail_errno("cannot write %s to the image store", draft->file);
    progress("the image %s is ready (%.1f MiB)", draft->name, status.st_size / MEBIBYTE);
    return 0;
}

void draft_close(struct draft *draft)
{
    if (draft->workspace >= 0)
        remove_workspace(draft->store, draft->workspace_name);
    close_fd(&draft->workspace);
    close_fd(&draft->store);
}

int store_has(const char *name)
{
    CLEANUP(free_text) char *path = NULL;
    int error = find_path(name, &path);
    return error ? error : access(path, F_OK) == 0;
}

/* Sandboxes that use the image hold it open, and run on. */
int store_remove(const char *name)
{
    CLEANUP(free_text) char *path = NULL;
    int error = find_path(name, &path);
    if (error)
        return error;
    CLEANUP(close_fd) int store = open_store();
    if (store < 0)
        return store;
    if (unlink(path) == 0)
        return 0;
    if (errno == ENOENT)
        return fail(ENOENT, "there is no image %s; `mayfly image ls` lists them", name);
    return fail_errno("cannot remove %s", path);
}

static int is_image(const struct dirent *item)
{
    return item->d_name[0] != '.' && has_suffix(item->d_name, IMAGE_SUFFIX);
}

/* Gives NULL for a file that has just been removed, or that is no image. */
static json_t *describe_image(int store, const char *file)
{
    struct stat status;
    struct tm utc;
    if (fstatat(store, file, &status, 0) < 0 || !S_ISREG(status.st_mode) ||
        !gmtime_r(&status.st_mtime, &utc))
        return NULL;
    char created[40];
    strftime(created, sizeof(created), "%Y-%m-%dT%H:%M:%SZ", &utc);
    return json_pack("{s:s%, s:I, s:s}", "name", file, strlen(file) - strlen(IMAGE_SUFFIX),
                     "size_bytes", (json_int_t)status.st_size, "created", created);
}

static void print_table(json_t *images)
{
    int width = strlen("NAME");
    for (size_t i = 0; i < json_array_size(images); i++) {
        int length = json_string_length(json_object_get(json_array_get(images, i), "name"));
        width = length > width ? length : width;
    }
    printf("%-*s  %11s  %s\n", width, "NAME", "SIZE", "CREATED");
    for (size_t i = 0; i < json_array_size(images); i++) {
        json_t *image = json_array_get(images, i);
        printf("%-*s  %7.1f MiB  %s\n", width, json_string_value(json_object_get(image, "name")),
               json_integer_value(json_object_get(image, "size_bytes")) / MEBIBYTE,
               json_string_value(json_object_get(image, "created")));
    }
}

int store_list(bool as_json)
{
    CLEANUP(close_fd) int store = open_store();
    if (store < 0)
        return store;
    struct dirent **items;
    int count = scandirat(store, ".", &items, is_image, alphasort);
    if (count < 0)
        return fail_errno("cannot list the image store");

    json_auto_t *images = json_array();
    for (int i = 0; i < count; i++) {
        json_t *image = describe_image(store, items[i]->d_name);
        if (image)
            json_array_append_new(images, image);
        free(items[i]);
    }
    free(items);

    if (as_json) {
        json_dumpf(images, stdout, 0);
        putchar('\n');
    } else {
        print_table(images);
    }
    return fflush(stdout) == 0 ? 0 : fail_errno("cannot print the list");
}
