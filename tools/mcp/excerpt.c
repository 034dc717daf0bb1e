/* Keeps both ends of a stream: a command's last lines are the ones that say why it failed. */
#include "excerpt.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdlib.h>

#define LONGEST_CHARACTER 4

void *must(void *allocated)
{
    if (!allocated)
        abort();
    return allocated;
}

static bool continues_character(char byte)
{
    return (byte & 0xc0) == 0x80;
}

size_t whole_characters(const char *text, size_t size)
{
    for (size_t have = 1; have < LONGEST_CHARACTER && have <= size; have++) {
        unsigned char byte = text[size - have];
        size_t needed = byte >= 0xf0 ? 4 : byte >= 0xe0 ? 3 : byte >= 0xc0 ? 2 : 1;
        if (!continues_character((char)byte))
            return have < needed ? size - have : size;
    }
    return size;
}

struct excerpt excerpt_new(size_t limit)
{
    return (struct excerpt){.half = limit / 2, .kept = must(calloc(1, limit))};
}

static char *place_of(const struct excerpt *excerpt, uint64_t position)
{
    size_t half = excerpt->half;
    return &excerpt->kept[position < half ? position : half + position % half];
}

void excerpt_add(struct excerpt *excerpt, const char *data, size_t size)
{
    for (size_t i = 0; i < size; i++)
        *place_of(excerpt, excerpt->total++) = data[i];
}

static void print_ends(const struct excerpt *excerpt, FILE *out)
{
    size_t head = whole_characters(excerpt->kept, excerpt->half);
    uint64_t tail = excerpt->total - excerpt->half;
    for (int i = 1; i < LONGEST_CHARACTER && continues_character(*place_of(excerpt, tail)); i++)
        tail++;
    fwrite(excerpt->kept, 1, head, out);
    fprintf(out, "\n[truncated: %" PRIu64 " of %" PRIu64 " bytes are left out here]\n", tail - head,
            excerpt->total);
    while (tail < excerpt->total)
        fputc(*place_of(excerpt, tail++), out);
}

void excerpt_finish(struct excerpt *excerpt, const char *heading, FILE *out)
{
    if (excerpt->total > 0) {
        fputs(heading, out);
        if (excerpt->total <= 2 * excerpt->half)
            fwrite(excerpt->kept, 1, excerpt->total, out);
        else
            print_ends(excerpt, out);
        if (*place_of(excerpt, excerpt->total - 1) != '\n')
            fputc('\n', out);
    }
    free(excerpt->kept);
    excerpt->kept = NULL;
}
