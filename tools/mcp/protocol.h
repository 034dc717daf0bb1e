/* The Model Context Protocol's methods. */
#ifndef MAYFLY_MCP_PROTOCOL_H
#define MAYFLY_MCP_PROTOCOL_H

#include "actions.h"

/* Takes a request or a notification, and never waits for a sandbox. */
void protocol_handle(const json_t *message, const struct limits *limits);

#endif
