/* Files, directories and sockets for unit tests and fuzz targets. A failure here aborts. */
#ifndef MAYFLY_TESTS_FIXTURES_H
#define MAYFLY_TESTS_FIXTURES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* A new file in memory. */
int file_holding(const void *data, size_t size);

/* How many descriptors are open, among the lowest 64. */
int open_descriptors(void);

/* Bytes from `offset` of an endless text, in which a lost or repeated piece shows. */
void pattern_fill(void *data, size_t size, size_t offset);
bool pattern_matches(const void *data, size_t size, size_t offset);

/* Two channels that are joined. Neither waits: a call that would block gives -ETIMEDOUT. */
struct channel;
void channels_open(struct channel *one, struct channel *other);

/* Makes an empty directory the working one; then removes it, and goes back. */
void scratch_enter(void);
void scratch_leave(void);

void write_file(const char *path, const char *text);

/* A hash of a tree's names, modes, contents and links, and its files' times. Follows no link. */
uint64_t tree_digest(const char *path);

#endif
