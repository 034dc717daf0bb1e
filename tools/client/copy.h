/* Copies a file, a link or a tree so that `to` is the copy. Others, such as FIFOs, are left out. */
#ifndef MAYFLY_CLIENT_COPY_H
#define MAYFLY_CLIENT_COPY_H

#include <jansson.h>
#include <sys/stat.h>

#define COPY_MAX_DEPTH 200

/* Free it with free(). */
char *path_join(const char *directory, const char *name);

/* `status` and `entry` describe `from`. Each returns 0, or an exit status. */
int copy_in(const char *sandbox, const char *from, const struct stat *status, const char *to);
int copy_out(const char *sandbox, const char *from, const json_t *entry, const char *to);

#endif
