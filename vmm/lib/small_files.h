/* Reads and writes the small files of /proc and of cgroups, each in one call. */
#ifndef MAYFLY_LIB_SMALL_FILES_H
#define MAYFLY_LIB_SMALL_FILES_H

#include <stddef.h>

/* Gives as much as fits, as a string. That is empty if the file cannot be read. */
void read_text(int directory, const char *name, char *text, size_t size);

/* Returns -1 with errno on failure. */
int write_text(int directory, const char *name, const char *text);

#endif
