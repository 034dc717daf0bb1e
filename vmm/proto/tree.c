/* What sending and receiving a tree have in common: trails, and plain file chores. */
#include "tree.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

void trail_start(struct trail *trail, const char *path, struct outcome *outcome)
{
    snprintf(trail->path, sizeof(trail->path), "%s", path);
    trail->length = strlen(trail->path);
    trail->depth = 0;
    trail->outcome = outcome;
}

size_t trail_enter(struct trail *trail, const char *name)
{
    size_t mark = trail->length;
    bool has_slash = mark > 0 && trail->path[mark - 1] == '/';
    snprintf(trail->path + mark, sizeof(trail->path) - mark, "%s%s", has_slash ? "" : "/", name);
    trail->length += strlen(trail->path + mark);
    trail->depth++;
    return mark;
}

void trail_leave(struct trail *trail, size_t mark)
{
    trail->path[mark] = '\0';
    trail->length = mark;
    trail->depth--;
}

int trail_fail(struct trail *trail, int code, const char *reason)
{
    return outcome_fail(trail->outcome, code, trail->path, reason);
}

int make_parents(const char *path, mode_t mode)
{
    char copy[PATH_MAX];
    if (snprintf(copy, sizeof(copy), "%s", path) >= (int)sizeof(copy)) {
        errno = ENAMETOOLONG;
        return -1;
    }
    for (char *slash = copy; *slash && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (access(copy, F_OK) < 0 && mkdir(copy, mode) < 0 && errno != EEXIST)
            return -1;
        *slash = '/';
    }
    return 0;
}

int make_path(const char *path, mode_t mode)
{
    if (access(path, F_OK) == 0)
        return 0;
    return make_parents(path, mode) < 0 || (mkdir(path, mode) < 0 && errno != EEXIST) ? -1 : 0;
}

int write_fully(int fd, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = write(fd, (const char *)data + done, size - done);
        if (written < 0 && errno != EINTR)
            return -1;
        done += written > 0 ? written : 0;
    }
    return 0;
}
