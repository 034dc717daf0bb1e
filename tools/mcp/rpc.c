/* Frames and checks messages. */
#include "rpc.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "excerpt.h"
#include "output.h"
#include "say.h"

#define LINE_LIMIT      (16u << 20)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

json_t *rpc_parameter(const json_t *request, const char *name)
{
    return json_object_get(json_object_get(request, "params"), name);
}

json_t *rpc_revision(const json_t *request)
{
    return json_object_get(rpc_parameter(request, "_meta"),
                           "io.modelcontextprotocol/protocolVersion");
}

json_t *rpc_identity(void)
{
    return json_pack("{s:s, s:s}", "name", "mayfly", "version", MAYFLY_VERSION);
}

/* --- Out --- */

static json_t *id_of(const json_t *request)
{
    json_t *id = json_object_get(request, "id");
    return json_is_string(id) || json_is_integer(id) ? id : NULL;
}

static void send_message(const json_t *request, const char *kind, json_t *body)
{
    static pthread_mutex_t sending = PTHREAD_MUTEX_INITIALIZER;
    json_t *message = json_pack("{s:s, s:o?, s:o}", "jsonrpc", "2.0", "id",
                                json_copy(id_of(request)), kind, body);
    char *line = must(json_dumps(message, JSON_COMPACT));
    size_t length = strlen(line);
    line[length++] = '\n';
    pthread_mutex_lock(&sending);
    if (write_output(STDOUT_FILENO, line, length))
        _exit(EXIT_MAYFLY_FAILED);
    pthread_mutex_unlock(&sending);
    free(line);
    json_decref(message);
}

void rpc_answer(const json_t *request, json_t *result)
{
    if (rpc_revision(request))
        json_object_update_new(result,
                               json_pack("{s:s, s:{s:o}}", "resultType", "complete", "_meta",
                                         "io.modelcontextprotocol/serverInfo", rpc_identity()));
    send_message(request, "result", result);
}

void rpc_refuse(const json_t *request, enum rpc_code code, const char *message, json_t *data)
{
    send_message(request, "error",
                 json_pack("{s:i, s:s, s:o*}", "code", code, "message", message, "data", data));
}

/* --- In --- */

/* `length` may come out above the limit, and the excess is then dropped. */
static bool read_line(char line[LINE_LIMIT], size_t *length)
{
    int byte;
    for (*length = 0; (byte = getchar_unlocked()) != EOF && byte != '\n'; ++*length) {
        if (*length < LINE_LIMIT)
            line[*length] = (char)byte;
    }
    return byte != EOF || *length > 0;
}

static json_t *parse(const char *line, size_t length)
{
    if (length > LINE_LIMIT) {
        rpc_refuse(NULL, INVALID_REQUEST, "a message may have 16 MiB at most", NULL);
        return NULL;
    }
    size_t mark = strlen(BYTE_ORDER_MARK);
    size_t start = length >= mark && memcmp(line, BYTE_ORDER_MARK, mark) == 0 ? mark : 0;
    while (start < length && (line[start] == ' ' || line[start] == '\t' || line[start] == '\r'))
        start++;
    json_t *message =
        json_loadb(line + start, length - start, JSON_ALLOW_NUL | JSON_DECODE_ANY, NULL);
    if (!message && start < length)
        rpc_refuse(NULL, PARSE_ERROR, "the line is not JSON", NULL);
    return message;
}

static bool is_well_formed(const json_t *message)
{
    const char *version = json_string_value(json_object_get(message, "jsonrpc"));
    const json_t *params = json_object_get(message, "params");
    return version && strcmp(version, "2.0") == 0 &&
           json_is_string(json_object_get(message, "method")) &&
           (id_of(message) || !json_object_get(message, "id")) &&
           (!params || json_is_null(params) || json_is_object(params));
}

/* A response is never answered, or two confused ends would talk for ever. */
json_t *rpc_receive(void)
{
    static char line[LINE_LIMIT];
    for (size_t length; read_line(line, &length);) {
        json_t *message = parse(line, length);
        if (is_well_formed(message))
            return message;
        if (message && !json_object_get(message, "result") && !json_object_get(message, "error"))
            rpc_refuse(message, INVALID_REQUEST, "the message is not one JSON-RPC request", NULL);
        json_decref(message);
    }
    return NULL;
}
