/* What the tools do. One thread at a time may call them. */
#ifndef MAYFLY_MCP_ACTIONS_H
#define MAYFLY_MCP_ACTIONS_H

#include <jansson.h>
#include <stdatomic.h>
#include <stdio.h>

#include "settings.h"

/* All of it comes from flags. Nothing that a model sends can change it. */
struct limits {
    struct sandbox_settings sandbox;
    struct command_settings command;
    uint64_t output_bytes;
    uint32_t sandboxes;
};

struct task {
    const struct limits *limits;
    const json_t *arguments; /* already checked against the tool's parameters */
    const atomic_bool *cancelled;
    FILE *out; /* what the model will read; any bytes */
};

/* Returns false if the model should take it as a failure. */
typedef bool action_fn(const struct task *task);

action_fn run_command, run_code, read_file, write_file, fork_sandbox, reset_sandbox;

/* Prints the reason, and returns false. */
bool decline(const struct task *task, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#endif
