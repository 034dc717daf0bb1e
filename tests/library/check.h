/* How the programs here fail, and the commands that they all run. */
#ifndef MAYFLY_TESTS_CHECK_H
#define MAYFLY_TESTS_CHECK_H

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "mayfly.h"

#define CHECK(condition) check(condition, __FILE__, __LINE__, #condition)

#define SMALL                                                                                      \
    (&(struct mayfly_options){.size = sizeof(struct mayfly_options), .memory_bytes = 64 << 20})

static inline void check(bool holds, const char *file, int line, const char *condition)
{
    if (!holds) {
        fprintf(stderr, "%s:%d: not so: %s (%s)\n", file, line, condition, mayfly_error());
        _Exit(1);
    }
}

static inline void check_output(mayfly_sandbox *sandbox, const char *const *argv, const char *text)
{
    struct mayfly_command command = {.size = sizeof(command), .argv = argv};
    struct mayfly_result *result;
    CHECK(mayfly_run(sandbox, &command, &result) == 0);
    if (result->message)
        fprintf(stderr, "%s\n", result->message);
    CHECK(result->exit_code == 0 && strcmp(result->out.data, text) == 0);
    mayfly_result_free(result);
}

static inline size_t count_entries(const char *path)
{
    DIR *directory = opendir(path);
    CHECK(directory);
    size_t count = 0;
    for (const struct dirent *entry; (entry = readdir(directory));)
        count += entry->d_name[0] != '.';
    closedir(directory);
    return count;
}

#endif
