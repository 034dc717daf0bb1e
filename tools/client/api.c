/* HTTP over the server's Unix socket, by libcurl. Each thread keeps a connection of its own. */
#include "api.h"

#include <curl/curl.h>
#include <stdlib.h>
#include <string.h>

#include "say.h"
#include "server_socket.h"

#define MOST_GROUPS 4

static char socket_path[SOCKET_PATH_SIZE];
static _Thread_local CURL *curl;

struct transfer {
    struct request *request;
    FILE *kept;
    int status; /* the receiver's */
};

const char *text_of(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static long response_code(void)
{
    long code = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &code);
    return code;
}

static size_t take_piece(char *data, size_t one, size_t size, void *context)
{
    struct transfer *transfer = context;
    struct request *request = transfer->request;
    if (!request->receive || response_code() >= 300)
        return fwrite(data, one, size, transfer->kept);
    transfer->status = request->receive(request->context, data, size);
    return transfer->status ? 0 : size;
}

static void set_url(const struct request *request)
{
    char *url;
    size_t size;
    FILE *out = open_memstream(&url, &size);
    if (!out)
        abort();
    fprintf(out, "http://localhost%s%s", request->base ? request->base : "", request->route);
    for (const char *const *pair = request->query; pair && *pair; pair += 2) {
        char *value = curl_easy_escape(curl, pair[1], 0);
        fprintf(out, "%c%s=%s", pair == request->query ? '?' : '&', pair[0], value);
        curl_free(value);
    }
    fclose(out);
    curl_easy_setopt(curl, CURLOPT_URL, url);
    free(url);
}

static size_t read_file(char *data, size_t one, size_t size, void *file)
{
    size = fread(data, one, size, file);
    return ferror(file) ? CURL_READFUNC_ABORT : size;
}

static void set_body(struct request *request)
{
    char *text = request->json ? json_dumps(request->json, JSON_COMPACT) : NULL;
    if (request->file) {
        curl_easy_setopt(curl, CURLOPT_UPLOAD, 1L);
        curl_easy_setopt(curl, CURLOPT_READFUNCTION, read_file);
        curl_easy_setopt(curl, CURLOPT_READDATA, request->file);
    } else if (text || request->data) {
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE, (long)(text ? strlen(text) : request->size));
        curl_easy_setopt(curl, CURLOPT_COPYPOSTFIELDS, text ? text : request->data);
    }
    free(text);
    json_decref(request->json);
}

static int judge(struct request *request, CURLcode outcome)
{
    const json_t *error = json_object_get(request->answer, "error");
    const char *excuse = request->excuse;
    if (outcome == CURLE_OK && response_code() < 300)
        return 0;
    if ((request->excused = excuse && (!*excuse || strcmp(excuse, text_of(error, "code")) == 0)))
        return 0;
    if (error)
        return say("%s", text_of(error, "message"));
    if (outcome == CURLE_COULDNT_CONNECT)
        return say("no server of yours is listening on %s; start one with `mayfly serve`",
                   socket_path);
    if (outcome == CURLE_ABORTED_BY_CALLBACK)
        return say("cannot read the file that is being copied");
    if (outcome != CURLE_OK)
        return say("the server on %s broke off: %s", socket_path, curl_easy_strerror(outcome));
    return say("the server on %s answered %ld", socket_path, response_code());
}

int api_send(struct request *request)
{
    char *body;
    size_t size;
    struct transfer transfer = {request, open_memstream(&body, &size), 0};
    if (!transfer.kept || (!curl && !(curl = curl_easy_init())))
        abort();
    curl_easy_reset(curl);
    curl_easy_setopt(curl, CURLOPT_UNIX_SOCKET_PATH, socket_path);
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request->method);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, take_piece);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &transfer);
    set_url(request);
    set_body(request);
    CURLcode outcome = curl_easy_perform(curl);
    fclose(transfer.kept);
    request->answer = json_loadb(body, size, JSON_ALLOW_NUL, NULL);
    free(body);
    return transfer.status ? transfer.status : judge(request, outcome);
}

int api_parse_flags(char ***argv, const char *usage, const struct flag_group *groups,
                    struct strings *words)
{
    static const struct flag flags[] = {
        {0, "socket", "PATH", take_string, 0, "The server's ($MAYFLY_SOCKET, or its default)"},
        {0}};
    const char *given = NULL;
    struct flag_group all[MOST_GROUPS + 2] = {{0}};
    size_t count = 0;
    for (; groups && groups[count].flags; count++)
        all[count] = groups[count];
    all[count] = (struct flag_group){flags, &given};

    int status = flags_parse(argv, usage, all);
    for (bool ended = false; words && status < 0 && **argv;) {
        ended |= strcmp((*argv)[-1], "--") == 0;
        strings_add(words, *(*argv)++);
        status = ended ? status : flags_parse(argv, usage, all);
    }
    if (status >= 0)
        return status;
    curl_global_init(CURL_GLOBAL_NOTHING);
    return (status = find_server_socket(given, socket_path)) ? status : -1;
}

/* Returns how many ids start so, and leaves the route of the last. */
static size_t match_prefix(const json_t *list, const char *prefix, char route[SANDBOX_ROUTE_SIZE])
{
    size_t matches = 0;
    for (size_t i = 0; *prefix && i < json_array_size(list); i++) {
        const char *id = text_of(json_array_get(list, i), "id");
        if (strncasecmp(id, prefix, strlen(prefix)) == 0) {
            snprintf(route, SANDBOX_ROUTE_SIZE, "/v1/sandboxes/%s", id);
            matches++;
        }
    }
    return matches;
}

bool can_be_a_name(const char *text)
{
    size_t length =
        strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-:");
    return length > 0 && length <= 100 && !text[length] && text[0] != '.';
}

int api_find_sandbox(const char *name, char route[SANDBOX_ROUTE_SIZE], bool *missing)
{
    if (!can_be_a_name(name))
        return say("\"%.100s\" is not the id or the name of a sandbox", name);
    struct request get = {"GET", "/v1/sandboxes/", name, .excuse = "no_such_sandbox"};
    struct request list = {"GET", NULL, "/v1/sandboxes", .query = NULL};
    int status = api_send(&get);
    snprintf(route, SANDBOX_ROUTE_SIZE, "/v1/sandboxes/%s", text_of(get.answer, "id"));
    if (!status && get.excused && !(status = api_send(&list))) {
        size_t matches = match_prefix(json_object_get(list.answer, "sandboxes"), name, route);
        if (matches > 1)
            status = say("%s is the start of %zu sandboxes' ids", name, matches);
        else if (matches == 0 && missing)
            *missing = true;
        else if (matches == 0)
            status = say("%s", text_of(json_object_get(get.answer, "error"), "message"));
    }
    json_decref(get.answer);
    json_decref(list.answer);
    return status;
}
