/* Routes requests, one at a time. As in Firecracker, every fault is a 400 with a fault_message. */
#include "api.h"

#include <microhttpd.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>

#include "result_json.h"

#define BODY_LIMIT 51200 /* Firecracker's */

struct body {
    size_t size; /* may pass the limit; the excess is not kept */
    char data[BODY_LIMIT];
    bool started_it;
};

static sem_t started;

/* --- Routes --- */

static bool is_under(const char *path, const char *prefix)
{
    return strncmp(path, prefix, strlen(prefix)) == 0;
}

static json_t *describe(const struct instance *instance, const char *path)
{
    if (strcmp(path, "/") == 0)
        return json_pack("{s:o, s:s, s:s, s:s}", "id", json_text(instance->id), "state",
                         instance->running ? "Running" : "Not started", "vmm_version",
                         MAYFLY_VERSION, "app_name", "mayfly");
    if (strcmp(path, "/machine-config") == 0)
        return json_pack("{s:i, s:i, s:b, s:b, s:s}", "vcpu_count", instance->plan.cpus,
                         "mem_size_mib", instance->plan.memory_mib, "smt", false,
                         "track_dirty_pages", false, "huge_pages", "None");
    return NULL;
}

static int refuse_if_running(const struct instance *instance)
{
    if (instance->running)
        return fail(EBUSY, "The requested operation is not supported after starting the microVM.");
    return 0;
}

static int act(struct instance *instance, json_t *body)
{
    const char *action;
    int error = unpack_body(body, "{s:s}", "action_type", &action);
    if (error)
        return error;
    if (strcmp(action, "SendCtrlAltDel") == 0)
        return fail(ENOTSUP, "SendCtrlAltDel is not supported: mayfly's machine has no keyboard.");
    if (strcmp(action, "InstanceStart") != 0)
        return fail(ENOTSUP, "The only action_type is InstanceStart, not %.100s.", action);
    return (error = refuse_if_running(instance)) ? error : instance_start(instance);
}

static plan_fn *find_part(const char *path, const char **id)
{
    *id = strrchr(path, '/') ? strrchr(path, '/') + 1 : "";
    if (is_under(path, "/drives/") && **id && *id == path + strlen("/drives/"))
        return plan_drive;
    return strcmp(path, "/boot-source") == 0      ? plan_boot_source
           : strcmp(path, "/machine-config") == 0 ? plan_machine_config
           : strcmp(path, "/vsock") == 0          ? plan_vsock
                                                  : NULL;
}

/* Clients write an optional field that they have not set as null. */
static int parse(const struct body *body, json_t **fields)
{
    if (body->size > BODY_LIMIT)
        return fail(E2BIG, "The body is larger than the limit of %d bytes.", BODY_LIMIT);
    size_t mark = body->size >= 3 && memcmp(body->data, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    json_error_t error;
    *fields = json_loadb(body->data + mark, body->size - mark, JSON_REJECT_DUPLICATES, &error);
    if (!*fields)
        return fail(EINVAL, "The body is not valid JSON: %s.", error.text);
    const char *key;
    json_t *value;
    void *next;
    json_object_foreach_safe(*fields, next, key, value)
    {
        if (json_is_null(value))
            json_object_del(*fields, key);
    }
    return 0;
}

static int change(struct instance *instance, const char *method, const char *path,
                  const struct body *body)
{
    if (is_under(path, "/network-interfaces"))
        return fail(ENOTSUP, "Network interfaces are not supported: mayfly's machine has no "
                             "network device. Use vsock.");
    const char *id;
    plan_fn *part = find_part(path, &id);
    if (strcmp(method, "PUT") != 0 || (!part && strcmp(path, "/actions") != 0))
        return fail(ENOENT, "Invalid request method and/or path: %.20s %.200s.", method, path);

    json_t *fields = NULL;
    int error = parse(body, &fields);
    if (!error && !part)
        error = act(instance, fields);
    else if (!error && !(error = refuse_if_running(instance)))
        error = part(&instance->plan, fields, id);
    json_decref(fields);
    return error;
}

/* --- HTTP --- */

/* Takes `document`, which may be NULL. */
static enum MHD_Result answer(struct MHD_Connection *connection, unsigned status, json_t *document)
{
    char *text = document ? json_dumps(document, 0) : NULL;
    json_decref(document);
    struct MHD_Response *response =
        MHD_create_response_from_buffer(text ? strlen(text) : 0, text, MHD_RESPMEM_MUST_FREE);
    if (!response)
        return MHD_NO;
    if (text)
        MHD_add_response_header(response, "Content-Type", "application/json");
    enum MHD_Result queued = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return queued;
}

static enum MHD_Result on_request(void *argument, struct MHD_Connection *connection,
                                  const char *path, const char *method, const char *version,
                                  const char *data, size_t *size, void **context)
{
    (void)version;
    struct instance *instance = argument;
    struct body *body = *context;
    if (!body)
        return (*context = calloc(1, sizeof(*body))) ? MHD_YES : MHD_NO;
    if (*size > 0) {
        if (body->size + *size <= BODY_LIMIT)
            memcpy(body->data + body->size, data, *size);
        body->size += *size;
        *size = 0;
        return MHD_YES;
    }

    json_t *description = strcmp(method, "GET") == 0 ? describe(instance, path) : NULL;
    if (description)
        return answer(connection, MHD_HTTP_OK, description);
    if (change(instance, method, path, body))
        return answer(connection, MHD_HTTP_BAD_REQUEST,
                      json_pack("{s:o}", "fault_message", json_text(mayfly_error())));
    body->started_it = instance->running;
    return answer(connection, MHD_HTTP_NO_CONTENT, NULL);
}

/* Only now may the process end, however soon its guest did. */
static void on_completion(void *unused, struct MHD_Connection *connection, void **context,
                          enum MHD_RequestTerminationCode why)
{
    (void)unused, (void)connection, (void)why;
    struct body *body = *context;
    if (body && body->started_it)
        sem_post(&started);
    free(body);
}

bool api_serve_until_started(int listener, struct instance *instance)
{
    return sem_init(&started, 0, 0) == 0 &&
           MHD_start_daemon(MHD_USE_POLL_INTERNAL_THREAD, 0, NULL, NULL, on_request, instance,
                            MHD_OPTION_LISTEN_SOCKET, listener, MHD_OPTION_NOTIFY_COMPLETED,
                            on_completion, NULL, MHD_OPTION_END) &&
           TEMP_FAILURE_RETRY(sem_wait(&started)) == 0;
}
