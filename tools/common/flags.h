/*
 * Command-line flags, from tables. getopt_long() would accept abbreviations, and then a new flag
 * could break a script that had used one.
 */
#ifndef MAYFLY_TOOLS_FLAGS_H
#define MAYFLY_TOOLS_FLAGS_H

#include <stdbool.h>
#include <stddef.h>

/* Returns NULL, or what the value must be. */
typedef const char *flag_fn(const char *value, void *field);

struct flag {
    char letter;       /* 0 if it has none */
    const char *name;  /* NULL ends a table */
    const char *value; /* what the help calls it; NULL for a switch */
    flag_fn *take;
    size_t offset;    /* of its field */
    const char *help; /* NULL hides it */
};

/* A table, and the structure that its offsets are into. */
struct flag_group {
    const struct flag *flags;
    void *settings;
};

/* Strings that repeat, as a list that ends with NULL. It lasts as long as the program. */
struct strings {
    const char **items;
    size_t count;
};

void strings_add(struct strings *strings, const char *item);

/* Their fields are, in order: bool, const char *, struct strings, uint64_t twice, and uint32_t. */
flag_fn take_switch, take_string, take_strings, take_size, take_duration, take_count;

/*
 * Takes flags from `*argv`, up to "--" or the first word that is none. `groups` ends with an empty
 * one. Returns -1 to go on, or an exit status after printing the help or an error.
 */
int flags_parse(char ***argv, const char *usage, const struct flag_group *groups);

#endif
