/* The beginning and the end of a stream of any length, for a reader with little room. */
#ifndef MAYFLY_MCP_EXCERPT_H
#define MAYFLY_MCP_EXCERPT_H

#include <stdint.h>
#include <stdio.h>

struct excerpt {
    size_t half;
    char *kept; /* the first `half` bytes, and then a ring of the last */
    uint64_t total;
};

struct excerpt excerpt_new(size_t limit);
void excerpt_add(struct excerpt *excerpt, const char *data, size_t size);

/* Prints nothing if it is empty, and otherwise whole lines under `heading`. Frees it. */
void excerpt_finish(struct excerpt *excerpt, const char *heading, FILE *out);

/* How much of `text` is left without any UTF-8 character that its end has cut in two. */
size_t whole_characters(const char *text, size_t size);

/* Aborts on NULL: nothing here is large enough to fail while the process could go on. */
void *must(void *allocated);

#endif
