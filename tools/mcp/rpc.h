/* JSON-RPC on stdin and stdout, a message to a line. Any thread may answer. */
#ifndef MAYFLY_MCP_RPC_H
#define MAYFLY_MCP_RPC_H

#include <jansson.h>

enum rpc_code {
    PARSE_ERROR = -32700,
    INVALID_REQUEST = -32600,
    METHOD_NOT_FOUND = -32601,
    INVALID_PARAMS = -32602,
    INTERNAL_ERROR = -32603,
    UNSUPPORTED_VERSION = -32022,
};

/* The next well-formed request or notification, or NULL at the end. It refuses the others. */
json_t *rpc_receive(void);

/* These take `result` and `data`. The second may be NULL. */
void rpc_answer(const json_t *request, json_t *result);
void rpc_refuse(const json_t *request, enum rpc_code code, const char *message, json_t *data);

/* A member of the request's `params`, or NULL. */
json_t *rpc_parameter(const json_t *request, const char *name);

/* From revision 2026-07-28 on, each request names its revision. NULL if this one does not. */
json_t *rpc_revision(const json_t *request);

json_t *rpc_identity(void);

#endif
