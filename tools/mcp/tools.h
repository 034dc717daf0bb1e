/* The tools, as the protocol describes and calls them. */
#ifndef MAYFLY_MCP_TOOLS_H
#define MAYFLY_MCP_TOOLS_H

#include "actions.h"

struct tool;

/* NULL if there is none. */
const struct tool *tool_find(const char *name);

json_t *tools_describe(void);

/* What a model should know of its sandboxes. */
json_t *tools_instructions(const struct limits *limits);

/* Gives a CallToolResult, even for arguments that are wrong: those are the model's to mend. */
json_t *tool_call(const struct tool *tool, struct task task);

#endif
