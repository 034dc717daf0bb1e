/* Small things that every part needs: scoped resources, text as people type it, plain files. */
#ifndef MAYFLY_IMAGE_UTIL_H
#define MAYFLY_IMAGE_UTIL_H

#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

#define COUNT(array)      (sizeof(array) / sizeof((array)[0]))
#define CLEANUP(function) __attribute__((cleanup(function)))

#define WHITESPACE      " \t\r\n"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

void close_fd(const int *fd);
void close_stream(FILE **stream);
void free_text(char **text);

/* What follows `prefix` in `text`, or NULL if `text` begins otherwise. */
const char *after_prefix(const char *text, const char *prefix);
bool has_suffix(const char *text, const char *suffix);

/* What follows the last slash, or all of `path` if it has none. */
const char *last_part(const char *path);

/* Cuts a byte order mark and surrounding whitespace, in place. */
char *trim(char *text);
void fold_case(char *text, size_t length);

/* Creates a private file. Errors in writing it surface in stream_finish(), which also closes. */
int stream_create(int directory, const char *name, FILE **stream);
int stream_finish(FILE **stream);

#endif
