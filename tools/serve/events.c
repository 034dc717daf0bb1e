/* One reader at a time: an older one may be a connection that is dead, and holding the command up.
 */
#include "events.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "result_json.h"

/* Proxies end a connection that has been quiet for long. */
#define HEARTBEAT_MS 15000

struct reader {
    struct exec *exec;
    const struct client *client;
    uint64_t number; /* of its attachment */
    bool finished;
    char *line;
    size_t size, sent;
};

static json_t *output_event(const struct piece *piece)
{
    json_t *event = json_pack("{s:s, s:I}", "type", piece->is_stderr ? "stderr" : "stdout", "seq",
                              (json_int_t)piece->number);
    json_set_bytes(event, "data", piece->data, piece->size);
    return event;
}

static json_t *gap_event(struct exec *exec)
{
    json_t *event = json_pack("{s:s, s:I}", "type", "gap", "missed", (json_int_t)exec->missed);
    exec->missed = 0;
    return event;
}

static json_t *result_event(struct exec *exec)
{
    json_t *result = json_deep_copy(exec->result);
    json_object_del(result, "stdout");
    json_object_del(result, "stderr");
    exec->delivered_ms = now_ms();
    return json_pack("{s:s, s:o}", "type", "result", "result", result);
}

/* Holds the exec's lock. Returns NULL if the client has left. */
static json_t *await_event(struct reader *reader)
{
    struct exec *exec = reader->exec;
    for (int64_t until = now_ms() + HEARTBEAT_MS; now_ms() < until;) {
        if ((reader->finished = reader->number != exec->reader))
            return json_pack("{s:s}", "type", "replaced");
        if (exec->missed)
            return gap_event(exec);
        const struct piece *piece = backlog_read(&exec->backlog);
        if (piece) {
            pthread_cond_broadcast(&exec->changed);
            return output_event(piece);
        }
        if ((reader->finished = exec->ended))
            return result_event(exec);
        if (client_has_left(reader->client))
            return NULL;
        wait_briefly(&exec->changed, &exec->lock);
    }
    return json_pack("{s:s}", "type", "heartbeat");
}

static void set_line(struct reader *reader, json_t *event)
{
    free(reader->line);
    reader->line = json_line(event);
    reader->size = strlen(reader->line);
    reader->sent = 0;
}

static ssize_t read_events(void *state, char *data, size_t size)
{
    struct reader *reader = state;
    if (reader->sent == reader->size && !reader->finished) {
        pthread_mutex_lock(&reader->exec->lock);
        json_t *event = await_event(reader);
        pthread_mutex_unlock(&reader->exec->lock);
        if (!event)
            return -1;
        set_line(reader, event);
    }
    size = size < reader->size - reader->sent ? size : reader->size - reader->sent;
    memcpy(data, reader->line + reader->sent, size);
    reader->sent += size;
    return (ssize_t)size;
}

static void free_reader(void *state)
{
    struct reader *reader = state;
    struct exec *exec = reader->exec;
    pthread_mutex_lock(&exec->lock);
    if (reader->number == exec->reader)
        backlog_detach(&exec->backlog);
    pthread_cond_broadcast(&exec->changed);
    pthread_mutex_unlock(&exec->lock);
    exec_release(exec);
    free(reader->line);
    free(reader);
}

bool answer_events(struct call *call, struct exec *exec, uint64_t after)
{
    struct reader reader = {.exec = exec, .client = call->client};
    pthread_mutex_lock(&exec->lock);
    uint64_t count = exec->backlog.count;
    if (after <= count) {
        reader.number = ++exec->reader;
        exec->missed = backlog_attach(&exec->backlog, after);
        pthread_cond_broadcast(&exec->changed);
    }
    pthread_mutex_unlock(&exec->lock);
    if (after > count) {
        exec_release(exec);
        return refuse(&call->problem, INVALID_REQUEST, "after",
                      "after must be a seq that has been sent, and the last is %" PRIu64, count);
    }
    set_line(&reader, json_pack("{s:s, s:s}", "type", "attached", "exec", exec->id));
    void *state = memcpy(must(malloc(sizeof(reader))), &reader, sizeof(reader));
    return answer_stream(call, "application/x-ndjson",
                         (struct source){state, read_events, free_reader, .patient = true});
}
