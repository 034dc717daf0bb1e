/* The flags that describe a sandbox, and those that describe a command. */
#ifndef MAYFLY_TOOLS_SETTINGS_H
#define MAYFLY_TOOLS_SETTINGS_H

#include "flags.h"
#include "mayfly.h"

#define DEFAULT_TIMEOUT_MS  30000
#define DEFAULT_JSON_OUTPUT (16u << 20)

#define UNSET        UINT64_MAX
#define MOST_ULIMITS 16

struct sandbox_settings {
    struct mayfly_options options;
    struct strings allowed;
    struct strings published; /* each as parse_publication() takes it */
};

struct command_settings {
    struct mayfly_command command;
    struct strings env;
    struct ulimits {
        struct mayfly_ulimit each[MOST_ULIMITS];
        size_t count;
    } ulimits;
    bool interactive;
    bool json;
};

#define SANDBOX_DEFAULTS ((struct sandbox_settings){.options.size = sizeof(struct mayfly_options)})
#define COMMAND_DEFAULTS                                                                           \
    ((struct command_settings){.command = {.size = sizeof(struct mayfly_command),                  \
                                           .timeout_ms = UNSET,                                    \
                                           .max_output_bytes = UNSET}})

/* Their fields are, in order: uint64_t, uint32_t twice, struct ulimits and enum mayfly_accel. */
flag_fn take_memory, take_positive, take_pids, take_ulimit, take_accel;

/* Their fields are an enum mayfly_tier and an enum mayfly_risk. */
flag_fn take_tier, take_risk;

extern const struct flag sandbox_flags[], command_flags[];

/* Fills in the rest of `settings->command`, once the flags are in. */
void command_settle(struct command_settings *settings, char **argv);

#endif
