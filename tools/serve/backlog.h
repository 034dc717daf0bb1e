/* The latest output of an exec, as numbered pieces. The caller does any locking. */
#ifndef MAYFLY_SERVE_BACKLOG_H
#define MAYFLY_SERVE_BACKLOG_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What each piece counts for beyond its bytes, so that tiny writes cannot outgrow the limit. */
#define PIECE_OVERHEAD 64

struct piece {
    struct piece *next;
    uint64_t number; /* from 1 */
    uint64_t end;    /* the weight of all pieces so far, with this one */
    bool is_stderr;
    size_t size;
    char data[];
};

/* All zeros but `limit` is an empty one. */
struct backlog {
    uint64_t limit;
    uint64_t count;  /* ever added */
    uint64_t weight; /* of those that are kept */
    struct piece *oldest, *newest;

    /* The reader's place. */
    bool has_reader;
    struct piece *unread; /* NULL if it has read everything */
};

/* Forgets the oldest that are over the limit, but never the newest, nor one that is unread. */
void backlog_add(struct backlog *backlog, bool is_stderr, const void *data, size_t size);

/* Puts the reader after piece `number`. Returns how many since then have been forgotten. */
uint64_t backlog_attach(struct backlog *backlog, uint64_t number);
void backlog_detach(struct backlog *backlog);

/* Gives the next piece, which is valid until the next is added, or NULL. */
const struct piece *backlog_read(struct backlog *backlog);

/* Whether the writer should wait. Most of the limit is left for what is still in a socket. */
bool backlog_is_ahead(const struct backlog *backlog);

void backlog_free(struct backlog *backlog);

#endif
