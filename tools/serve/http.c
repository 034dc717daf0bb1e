/* Takes a request through its stages: the headers, each piece of the body, and the answer. */
#include "http.h"

#include <microhttpd.h>
#include <nettle/memops.h>
#include <stdlib.h>
#include <string.h>

#include "boxes.h"
#include "document.h"
#include "metrics.h"
#include "routes.h"

#define CONNECTION_MEMORY (64u << 10) /* for the headers, and then for pieces of the body */
#define STREAM_BLOCK      (64u << 10)
#define LINGER_MS         5000

struct exchange {
    struct call call;
    struct match match;
    struct MHD_Connection *connection;
    FILE *collector; /* of a body that goes to no sink */
    char *body;
    size_t body_size;
};

static atomic_uint calls_open;

unsigned http_calls_open(void)
{
    return calls_open;
}

static const char *header(const struct exchange *exchange, const char *name)
{
    const char *value = MHD_lookup_connection_value(exchange->connection, MHD_HEADER_KIND, name);
    return value ? value : "";
}

/* --- Answers --- */

static ssize_t read_source(void *context, uint64_t position, char *data, size_t size)
{
    (void)position;
    struct call *call = context;
    client_may_wait(call->client);
    ssize_t filled = call->source.read(call->source.state, data, size);
    if (!call->source.patient || filled <= 0)
        client_must_move(call->client);
    return filled > 0    ? filled
           : filled == 0 ? MHD_CONTENT_READER_END_OF_STREAM
                         : MHD_CONTENT_READER_END_WITH_ERROR;
}

/* Even a whole text goes in pieces, so that a client's time starts again with each. */
static ssize_t read_text(void *context, uint64_t position, char *data, size_t size)
{
    struct call *call = context;
    size = strnlen(call->text + position, size);
    memcpy(data, call->text + position, size);
    client_must_move(call->client);
    return (ssize_t)size;
}

/* The one header that a problem may call for. */
static const char *advice(const struct exchange *exchange, const char **value)
{
    switch (exchange->call.problem.kind) {
    case UNAUTHORIZED:
        *value = "Bearer";
        return "WWW-Authenticate";
    case METHOD_NOT_ALLOWED:
        *value = exchange->match.methods;
        return "Allow";
    case BUSY:
    case DRAINING:
        *value = "1";
        return "Retry-After";
    default:
        return NULL;
    }
}

static void conclude(struct call *call)
{
    if (call->problem.kind != NO_PROBLEM)
        answer_json(call, problem_status(&call->problem), problem_to_json(&call->problem));
    box_release(call->box);
    call->box = NULL;
    metrics_count_response(call->status);
    client_must_move(call->client);
}

static struct MHD_Response *make_response(struct call *call)
{
    if (call->source.read)
        return MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, STREAM_BLOCK, read_source, call,
                                                 NULL);
    size_t size = call->text ? strlen(call->text) : 0;
    if (size > STREAM_BLOCK)
        return MHD_create_response_from_callback(size, STREAM_BLOCK, read_text, call, NULL);
    return MHD_create_response_from_buffer(size, call->text, MHD_RESPMEM_PERSISTENT);
}

static enum MHD_Result send_answer(struct exchange *exchange)
{
    struct call *call = &exchange->call;
    conclude(call);
    struct MHD_Response *response = must(make_response(call));
    const char *value, *name = advice(exchange, &value);
    if (name)
        MHD_add_response_header(response, name, value);
    if (call->content_type)
        MHD_add_response_header(response, "Content-Type", call->content_type);
    if (call->source.read)
        MHD_add_response_header(response, "X-Accel-Buffering", "no");
    enum MHD_Result queued = MHD_queue_response(exchange->connection, call->status, response);
    MHD_destroy_response(response);
    return queued;
}

/*
 * libmicrohttpd cannot answer in the middle of a body, so this does. Many clients read nothing
 * until they have sent everything, and would see only a reset if the rest were not taken.
 */
static enum MHD_Result refuse_midway(struct exchange *exchange)
{
    struct call *call = &exchange->call;
    conclude(call);
    int socket = call->client->socket;
    const char *value, *name = advice(exchange, &value);
    dprintf(socket,
            "HTTP/1.1 %u %s\r\nConnection: close\r\nContent-Type: %s\r\nContent-Length: %zu\r\n"
            "%s%s%s%s\r\n%s",
            call->status, MHD_get_reason_phrase_for(call->status), call->content_type,
            strlen(call->text), name ? name : "", name ? ": " : "", name ? value : "",
            name ? "\r\n" : "", call->text);
    shutdown(socket, SHUT_WR);

    char unwanted[16 << 10];
    for (int64_t until = now_ms() + LINGER_MS, left; (left = until - now_ms()) > 0;) {
        if (poll(&(struct pollfd){.fd = socket, .events = POLLIN}, 1, (int)left) <= 0 ||
            recv(socket, unwanted, sizeof(unwanted), 0) <= 0)
            break;
    }
    return MHD_NO;
}

/* --- Requests --- */

static bool is_authorized(struct exchange *exchange, const char *token)
{
    const char *given = header(exchange, "Authorization");
    size_t scheme = strcspn(given, " ");
    bool is_bearer = scheme == strlen("Bearer") && strncasecmp(given, "Bearer", scheme) == 0;
    given += scheme + strspn(given + scheme, " ");
    return (is_bearer && strlen(given) == strlen(token) &&
            memeql_sec(given, token, strlen(token))) ||
           refuse(&exchange->call.problem, UNAUTHORIZED, NULL,
                  "over TCP, a request needs the header \"Authorization: Bearer TOKEN\", with this "
                  "server's token");
}

static enum MHD_Result take_parameter(void *context, enum MHD_ValueKind kind, const char *key,
                                      size_t key_size, const char *value, size_t value_size)
{
    (void)kind;
    struct exchange *exchange = context;
    struct call *call = &exchange->call;
    if (key_size == 0)
        return MHD_YES;
    if (exchange->match.route->takes == JSON)
        refuse(&call->problem, INVALID_REQUEST, key,
               "this route has no query; put %.80s in the body", key);
    else if (json_object_get(call->fields, key))
        refuse(&call->problem, INVALID_REQUEST, key, "%.80s is given twice", key);
    else
        json_object_set_new_nocheck(call->fields, key,
                                    value ? json_stringn_nocheck(value, value_size) : json_true());
    return call->problem.kind == NO_PROBLEM ? MHD_YES : MHD_NO;
}

static bool handle(struct exchange *exchange)
{
    struct call *call = &exchange->call;
    call->item = exchange->match.item;
    if (*exchange->match.sandbox &&
        !(call->box = box_find(exchange->match.sandbox, &call->problem)))
        return false;
    return exchange->match.route->handle(call);
}

static bool take_headers(struct exchange *exchange, const char *method, const char *path,
                         const char *token)
{
    struct call *call = &exchange->call;
    if ((token && strcmp(path, "/healthz") != 0 && !is_authorized(exchange, token)) ||
        !route_match(routes, method, path, &exchange->match, &call->problem))
        return false;
    MHD_get_connection_values_n(exchange->connection, MHD_GET_ARGUMENT_KIND, take_parameter,
                                exchange);
    if (call->problem.kind != NO_PROBLEM)
        return false;
    if (exchange->match.route->takes == UPLOAD)
        return handle(exchange);
    if (strtoull(header(exchange, "Content-Length"), NULL, 10) <= DOCUMENT_MAX_BYTES)
        return true;
    document_refuse_size("", 0, &call->problem);
    return false;
}

static bool take_piece(struct exchange *exchange, const char *data, size_t size)
{
    struct call *call = &exchange->call;
    if (call->sink.write)
        return call->sink.write(call, data, size);
    if (exchange->match.route->takes != JSON)
        return true;
    if (!exchange->collector)
        exchange->collector = must(open_memstream(&exchange->body, &exchange->body_size));
    fwrite(data, 1, size, exchange->collector);
    if (fflush(exchange->collector) == 0 && exchange->body_size <= DOCUMENT_MAX_BYTES)
        return true;
    document_refuse_size(exchange->body, exchange->body_size, &call->problem);
    return false;
}

static void forget_body(struct exchange *exchange)
{
    if (exchange->collector)
        fclose(exchange->collector);
    free(exchange->body);
    exchange->collector = NULL;
    exchange->body = NULL;
}

static void take_end(struct exchange *exchange)
{
    struct call *call = &exchange->call;
    if (call->problem.kind != NO_PROBLEM || call->status)
        return;
    if (call->sink.finish) {
        call->sink.finish(call);
        return;
    }
    if (exchange->match.route->takes == JSON) {
        json_decref(call->fields);
        call->fields = document_parse(exchange->body, exchange->body_size, &call->problem);
        forget_body(exchange);
    }
    if (call->fields)
        handle(exchange);
}

static struct exchange *exchange_new(struct MHD_Connection *connection)
{
    struct exchange *exchange = must(calloc(1, sizeof(*exchange)));
    exchange->connection = connection;
    exchange->call.client =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    exchange->call.fields = json_object();
    calls_open++;
    return exchange;
}

static bool has_body(const struct exchange *exchange)
{
    return *header(exchange, "Transfer-Encoding") ||
           strtoull(header(exchange, "Content-Length"), NULL, 10) > 0;
}

static enum MHD_Result on_request(void *token, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *data,
                                  size_t *size, void **context)
{
    (void)version;
    bool is_new = !*context;
    struct exchange *exchange = *context = is_new ? exchange_new(connection) : *context;
    client_may_wait(exchange->call.client);
    if (!is_new && *size == 0) {
        take_end(exchange);
        return send_answer(exchange);
    }
    bool fine =
        is_new ? take_headers(exchange, method, path, token) : take_piece(exchange, data, *size);
    if (!fine && has_body(exchange))
        return refuse_midway(exchange);
    *size = 0;
    client_must_move(exchange->call.client);
    return MHD_YES;
}

static void on_completion(void *unused, struct MHD_Connection *connection, void **context,
                          enum MHD_RequestTerminationCode why)
{
    (void)unused, (void)connection, (void)why;
    struct exchange *exchange = *context;
    if (!exchange)
        return;
    struct call *call = &exchange->call;
    if (call->sink.free)
        call->sink.free(call->sink.state);
    if (call->source.free)
        call->source.free(call->source.state);
    box_release(call->box);
    client_must_move(call->client);
    json_decref(call->fields);
    scratch_free(&call->scratch);
    forget_body(exchange);
    free(call->text);
    free(exchange);
    *context = NULL;
    calls_open--;
}

static void on_connection(void *unused, struct MHD_Connection *connection, void **context,
                          enum MHD_ConnectionNotificationCode what)
{
    (void)unused;
    if (what == MHD_CONNECTION_NOTIFY_CLOSED)
        client_remove(*context);
    else
        *context = client_add(
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd);
}

bool http_serve(int listener, const char *token, unsigned max_connections)
{
    /* clang-format off */
    return MHD_start_daemon(
        MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC,
        0, NULL, NULL, on_request, (void *)token,
        MHD_OPTION_LISTEN_SOCKET, listener,
        MHD_OPTION_CONNECTION_LIMIT, max_connections,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_MEMORY,
        MHD_OPTION_THREAD_STACK_SIZE, (size_t)THREAD_STACK_SIZE,
        MHD_OPTION_NOTIFY_CONNECTION, on_connection, NULL,
        MHD_OPTION_NOTIFY_COMPLETED, on_completion, NULL,
        MHD_OPTION_END);
    /* clang-format on */
}
