/* A flag of each kind, for the parser's test and its fuzz target. */
#ifndef MAYFLY_TESTS_SAMPLE_FLAGS_H
#define MAYFLY_TESTS_SAMPLE_FLAGS_H

#include <stdint.h>
#include <stdlib.h>

#include "tools/common/flags.h"

static struct settings {
    bool interactive, terminal;
    const char *user;
    struct strings env;
    uint64_t memory, timeout;
    uint32_t cpus;
} settings;

/* Parses into `settings`, from nothing. */
static inline int parse_sample_flags(char ***argv)
{
    static const struct flag switches[] = {
        {'i', "interactive", NULL, take_switch, offsetof(struct settings, interactive), "stdin"},
        {'t', "tty", NULL, take_switch, offsetof(struct settings, terminal), NULL},
        {0},
    };
    static const struct flag values[] = {
        {'u', "user", "USER", take_string, offsetof(struct settings, user), "who"},
        {'e', "env", "KEY=VALUE", take_strings, offsetof(struct settings, env), "what"},
        {'m', "memory", "SIZE", take_size, offsetof(struct settings, memory), "how much"},
        {0, "timeout", "DURATION", take_duration, offsetof(struct settings, timeout), "how long"},
        {0, "cpus", "N", take_count, offsetof(struct settings, cpus), "how many"},
        {0},
    };
    free(settings.env.items);
    settings = (struct settings){0};
    return flags_parse(argv, "usage",
                       (struct flag_group[]){{switches, &settings}, {values, &settings}, {0}});
}

#endif
