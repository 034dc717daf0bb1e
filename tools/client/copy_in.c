/* Walks a tree on this host, and makes each entry in the guest. */
#include <dirent.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "api.h"
#include "copy.h"
#include "say.h"

static int put(const char *sandbox, const char *path, const char *type, const char *key,
               const char *value, FILE *file)
{
    return api_send(&(struct request){
        "PUT", sandbox, "/files", (const char *[]){"path", path, "type", type, key, value, NULL},
        .file = file});
}

static int put_file(const char *sandbox, const char *from, const char *to, const char *mode)
{
    FILE *file = fopen(from, "re");
    if (!file)
        return say("%s: %m", from);
    int status = put(sandbox, to, "file", "mode", mode, file);
    fclose(file);
    return status;
}

static int put_link(const char *sandbox, const char *from, const char *to)
{
    char target[PATH_MAX] = "";
    if (readlink(from, target, sizeof(target) - 1) < 0)
        return say("%s: %m", from);
    return put(sandbox, to, "symlink", "target", target, NULL);
}

static int is_child(const struct dirent *entry)
{
    return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

static int put_children(const char *sandbox, const char *from, const char *to)
{
    struct dirent **children;
    int status = 0, count = scandir(from, &children, is_child, NULL);
    if (count < 0)
        return say("%s: %m", from);
    for (int i = 0; i < count; i++) {
        char *source = path_join(from, children[i]->d_name),
             *copy = path_join(to, children[i]->d_name);
        struct stat child;
        if (!status)
            status = lstat(source, &child) < 0 ? say("%s: %m", source)
                                               : copy_in(sandbox, source, &child, copy);
        free(source);
        free(copy);
        free(children[i]);
    }
    free(children);
    return status;
}

/* A mode of 0 cannot be asked for, and stays private to its owner. */
int copy_in(const char *sandbox, const char *from, const struct stat *status, const char *to)
{
    char mode[8];
    snprintf(mode, sizeof(mode), "%o", status->st_mode & 07777 ? status->st_mode & 07777 : 0400);
    if (S_ISREG(status->st_mode))
        return put_file(sandbox, from, to, mode);
    if (S_ISLNK(status->st_mode))
        return put_link(sandbox, from, to);
    if (!S_ISDIR(status->st_mode))
        return 0;
    int failure = put(sandbox, to, "directory", "mode", mode, NULL);
    return failure ? failure : put_children(sandbox, from, to);
}
