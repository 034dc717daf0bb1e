/* A list that grows at one end and is cut at the other. */
#include "backlog.h"

#include <stdlib.h>
#include <string.h>

#include "util.h"

static uint64_t weight_of(const struct piece *piece)
{
    return piece->size + PIECE_OVERHEAD;
}

static void forget_oldest(struct backlog *backlog)
{
    struct piece *piece = backlog->oldest;
    backlog->oldest = piece->next;
    backlog->weight -= weight_of(piece);
    free(piece);
}

void backlog_add(struct backlog *backlog, bool is_stderr, const void *data, size_t size)
{
    struct piece *piece = must(malloc(sizeof(*piece) + size));
    *piece = (struct piece){.number = ++backlog->count, .is_stderr = is_stderr, .size = size};
    piece->end = (backlog->newest ? backlog->newest->end : 0) + weight_of(piece);
    memcpy(piece->data, data, size);

    *(backlog->newest ? &backlog->newest->next : &backlog->oldest) = piece;
    backlog->newest = piece;
    backlog->weight += weight_of(piece);
    if (backlog->has_reader && !backlog->unread)
        backlog->unread = piece;
    while (backlog->weight > backlog->limit && backlog->oldest != piece &&
           backlog->oldest != backlog->unread)
        forget_oldest(backlog);
}

uint64_t backlog_attach(struct backlog *backlog, uint64_t number)
{
    backlog->has_reader = true;
    backlog->unread = backlog->oldest;
    while (backlog->unread && backlog->unread->number <= number)
        backlog->unread = backlog->unread->next;
    return backlog->unread ? backlog->unread->number - number - 1 : 0;
}

void backlog_detach(struct backlog *backlog)
{
    backlog->has_reader = false;
    backlog->unread = NULL;
}

const struct piece *backlog_read(struct backlog *backlog)
{
    const struct piece *piece = backlog->unread;
    if (piece)
        backlog->unread = piece->next;
    return piece;
}

bool backlog_is_ahead(const struct backlog *backlog)
{
    const struct piece *unread = backlog->unread;
    return unread && backlog->newest->end - unread->end + weight_of(unread) > backlog->limit / 16;
}

void backlog_free(struct backlog *backlog)
{
    while (backlog->oldest)
        forget_oldest(backlog);
    backlog->newest = backlog->unread = NULL;
}
