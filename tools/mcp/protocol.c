/* Speaks both the revisions that begin with `initialize` and the one that has no handshake. */
#include "protocol.h"

#include <string.h>

#include "calls.h"
#include "rpc.h"
#include "tools.h"

#define STATELESS_REVISION "2026-07-28"

/* The newest is first, and is what a client that asks for none of them is offered. */
static const char *const handshake_revisions[] = {"2025-11-25", "2025-06-18", "2025-03-26",
                                                  "2024-11-05", NULL};

static bool is(const json_t *value, const char *text)
{
    return json_string_length(value) == strlen(text) && strcmp(json_string_value(value), text) == 0;
}

static json_t *introduction(const struct limits *limits)
{
    return json_pack("{s:{s:{}}, s:o}", "capabilities", "tools", "instructions",
                     tools_instructions(limits));
}

static json_t *initialize(const json_t *request, const struct limits *limits)
{
    const char *const *revision = handshake_revisions;
    while (*revision && !is(rpc_parameter(request, "protocolVersion"), *revision))
        revision++;
    json_t *result = introduction(limits);
    json_object_update_new(result, json_pack("{s:s, s:o}", "protocolVersion",
                                             *revision ? *revision : handshake_revisions[0],
                                             "serverInfo", rpc_identity()));
    return result;
}

static json_t *uncached(const json_t *request, json_t *result)
{
    if (rpc_revision(request))
        json_object_update_new(result,
                               json_pack("{s:i, s:s}", "ttlMs", 0, "cacheScope", "private"));
    return result;
}

static json_t *discover(const struct limits *limits)
{
    json_t *result = introduction(limits);
    json_object_set_new(result, "supportedVersions", json_pack("[s]", STATELESS_REVISION));
    return result;
}

void protocol_handle(const json_t *message, const struct limits *limits)
{
    const json_t *method = json_object_get(message, "method");
    json_t *revision = rpc_revision(message);
    if (!json_object_get(message, "id")) {
        if (is(method, "notifications/cancelled"))
            calls_cancel(rpc_parameter(message, "requestId"));
    } else if (revision && !is(revision, STATELESS_REVISION)) {
        rpc_refuse(
            message, UNSUPPORTED_VERSION, "that protocol version is not supported",
            json_pack("{s:[s], s:O}", "supported", STATELESS_REVISION, "requested", revision));
    } else if (is(method, "initialize")) {
        rpc_answer(message, initialize(message, limits));
    } else if (is(method, "server/discover") && revision) {
        rpc_answer(message, uncached(message, discover(limits)));
    } else if (is(method, "ping")) {
        rpc_answer(message, json_object());
    } else if (is(method, "tools/list")) {
        rpc_answer(message, uncached(message, json_pack("{s:o}", "tools", tools_describe())));
    } else if (is(method, "tools/call")) {
        calls_add(message);
    } else {
        rpc_refuse(message, METHOD_NOT_FOUND, "there is no such method", NULL);
    }
}
