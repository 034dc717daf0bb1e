/* Each line is an address and its names, up to any '#'. */
#include "hosts.h"

#include <stdio.h>
#include <string.h>

#define BLANK " \t\r"
#define BOM   "\xef\xbb\xbf"

/* A word that is too long comes out as "". Returns false at the end of the line. */
static bool take_word(const char **at, char word[HOST_NAME_SIZE + 1])
{
    *at += strspn(*at, BLANK);
    size_t length = strcspn(*at, BLANK "#\n");
    snprintf(word, HOST_NAME_SIZE + 1, "%.*s", length <= HOST_NAME_SIZE ? (int)length : 0, *at);
    *at += length;
    return length > 0;
}

static bool line_has(const char *line, const char *name, struct address *address)
{
    char word[HOST_NAME_SIZE + 1], listed[HOST_NAME_SIZE];
    if (!take_word(&line, word) || !address_parse(word, address))
        return false;
    while (take_word(&line, word)) {
        if (name_normalize(word, listed) && strcmp(listed, name) == 0)
            return true;
    }
    return false;
}

void hosts_find(const char *text, const char *name, struct addresses *found)
{
    const char *line = strncmp(text, BOM, strlen(BOM)) == 0 ? text + strlen(BOM) : text;
    while (*line && found->count < MAX_ADDRESSES) {
        found->count += line_has(line, name, &found->each[found->count]);
        line += strcspn(line, "\n");
        line += *line == '\n';
    }
}
