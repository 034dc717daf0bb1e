/* Where mayfly keeps things on the host. Every `path` has room for PATH_MAX bytes. */
#ifndef MAYFLY_LIB_PATHS_H
#define MAYFLY_LIB_PATHS_H

#include <limits.h>

#include "mayfly.h"

/* As mayfly_path(). */
int path_in_place(enum mayfly_place place, const char *name, char *path);

/* The directory for templates and nameless temporary files, made if missing. */
int path_of_cache(char *path);

/* A directory for sockets that only this user can enter, made if missing. */
int path_of_runtime(char *path);

int path_format(char *path, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
