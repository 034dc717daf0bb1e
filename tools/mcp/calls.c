/* The queue of tool calls. Its first is the one that is running. */
#include "calls.h"

#include <pthread.h>

#include "rpc.h"
#include "tools.h"

#define MOST_CALLS 64

static struct call {
    const struct tool *tool;
    json_t *request;
    atomic_bool cancelled;
} calls[MOST_CALLS];

static size_t first, count;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t added = PTHREAD_COND_INITIALIZER;

static void serve(struct call *call, const struct limits *limits)
{
    struct task task = {limits, rpc_parameter(call->request, "arguments"), &call->cancelled, NULL};
    json_t *result = call->cancelled ? NULL : tool_call(call->tool, task);
    if (call->cancelled)
        json_decref(result);
    else
        rpc_answer(call->request, result);
}

static void *work(void *limits)
{
    pthread_mutex_lock(&lock);
    for (;;) {
        while (count == 0)
            pthread_cond_wait(&added, &lock);
        struct call *call = &calls[first];
        pthread_mutex_unlock(&lock);
        serve(call, limits);
        pthread_mutex_lock(&lock);
        json_decref(call->request);
        first = (first + 1) % MOST_CALLS;
        count--;
    }
    return NULL;
}

int calls_start(const struct limits *limits)
{
    pthread_t thread;
    return pthread_create(&thread, NULL, work, (void *)limits);
}

static bool enqueue(const struct tool *tool, const json_t *request)
{
    pthread_mutex_lock(&lock);
    bool has_room = count < MOST_CALLS;
    if (has_room)
        calls[(first + count++) % MOST_CALLS] =
            (struct call){tool, json_incref((json_t *)request), false};
    pthread_cond_signal(&added);
    pthread_mutex_unlock(&lock);
    return has_room;
}

void calls_add(const json_t *request)
{
    const char *name = json_string_value(rpc_parameter(request, "name"));
    const struct tool *tool = name ? tool_find(name) : NULL;
    const json_t *arguments = rpc_parameter(request, "arguments");
    if (!tool)
        rpc_refuse(request, INVALID_PARAMS, "there is no such tool", NULL);
    else if (arguments && !json_is_null(arguments) && !json_is_object(arguments))
        rpc_refuse(request, INVALID_PARAMS, "the arguments must be an object", NULL);
    else if (!enqueue(tool, request))
        rpc_refuse(request, INTERNAL_ERROR, "too many calls are waiting", NULL);
}

void calls_cancel(const json_t *id)
{
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < count; i++) {
        struct call *call = &calls[(first + i) % MOST_CALLS];
        if (json_equal(json_object_get(call->request, "id"), id))
            call->cancelled = true;
    }
    pthread_mutex_unlock(&lock);
}
